#!/usr/bin/env bats
# Fast leaks on a real kubelet, with every threshold at its default.
# Runs alone: beside another test a leak would not reach its rate, and the kubelet would be too slow
# to replace the replicas twice before their room is back.

load helpers
load eviction

setup_file() {
	scenario_cluster_up emptydir_fast 262144
}

teardown_file() {
	cluster_down
}

teardown() {
	eviction_teardown
}

@test "a pod that leaks 20,000 files a second into an emptyDir is evicted, and no other" {
	play emptydir_fast
	culprit_alone_goes_in_time hard
	has_event InodeEviction '^Node/node1: .* in its emptydir, .*empty-dir/scratch'
}

@test "a pod that leaks 20,000 files a second into its writable layer is evicted, and no other" {
	play layer_fast
	culprit_alone_goes_in_time hard
	has_event InodeEviction '^Node/node1: .* in its layer, .*/snapshots/'
	has_event InodeEviction '^Pod/culprit: .* The growth is in main: /tmp, written by workload\. '
}

@test "three fast replicas go, and their replacements do not take the node under 5%" {
	play replicas_fast
	replicas_alone_go 3
}
