#!/usr/bin/env bats
# The container layers are on an XFS of their own, and only one of the two runs short.

load helpers
load eviction

setup_file() {
	scenario_cluster_up imagefs 65536 --imagefs xfs
}

teardown_file() {
	cluster_down
}

teardown() {
	eviction_teardown
}

@test "imagefs is short: the holder on imagefs goes" {
	play imagefs
	culprit_alone_goes_in_time hard
	has_event InodeEviction '^Pod/culprit: .*: imagefs has '
	pod_untouched neighbour
}

@test "nodefs is short: the holder on nodefs goes" {
	play nodefs
	culprit_alone_goes_in_time hard
	has_event InodeEviction '^Pod/culprit: .*: nodefs has '
	pod_untouched neighbour
}
