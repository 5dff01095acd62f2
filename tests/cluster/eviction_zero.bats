#!/usr/bin/env bats
# The kubelet's inode eviction is off, and the agent comes too late to prevent anything.

load helpers
load eviction

setup_file() {
	scenario_cluster_up zero 65536
}

teardown_file() {
	cluster_down
}

teardown() {
	eviction_teardown
}

@test "at zero free inodes the agent starts, evicts the culprit, and the node recovers" {
	prepare zero
	scenario_fill
	scenario_begin
	wait_for prints 0 inodes_free

	agent_start --enforce=evict
	wait_for percent_free_is '> 80'
	culprit_alone_goes hard
	pod_start neighbour
}
