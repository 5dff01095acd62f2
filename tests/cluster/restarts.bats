#!/usr/bin/env bats
# The kubelet and containerd crash and come back under an agent that may evict.

load helpers
load helpers/walk

setup_file() {
	cluster_up --inodes 32768 --imagefs ext4
	pod_start quiet -- workload leak /scratch --count 2300 --done /gates/quiet # 7%
	gate_wait quiet
	agent_start --enforce=evict
}

teardown_file() {
	cluster_down
}

teardown() {
	dump_on_failure
}

@test "counts stay exact while the kubelet and containerd are down, and after" {
	pod_start steady -- sh -c '
		workload leak /scratch --count 1000 --gate /gates/steady --exit
		exec workload leak /tmp --count 600 --done /gates/steady-done'
	wait_for counts_match steady
	local layer
	layer=$(count_of steady imagefs layer)

	cluster stop kubelet
	cluster stop containerd
	gate_open steady
	gate_wait steady-done
	wait_for count_is 1001 steady nodefs emptydir
	wait_for count_is $((layer + 601)) steady imagefs layer # /tmp is copied up too

	cluster start containerd
	cluster start kubelet
	pod_start newcomer -- workload leak /tmp --count 100
	for name in quiet steady newcomer; do
		wait_for counts_match "$name"
		wait_for pod_untouched "$name"
	done
	pods_delete steady newcomer
}

# For as long as no kubelet ends the victim, the shortage stays and the next in rank is the quiet pod.
@test "an eviction that waits for the kubelet to return costs no second pod" {
	local count=$(($(inodes_free) - $(inodes_total) * 7 / 100))
	pod_start leaker -- workload leak /scratch --count "$count" --gate /gates/leak
	cluster stop kubelet
	gate_open leak
	wait_for pod_field leaker .metadata.deletionTimestamp
	wait_for prints 1 metric eviction_held fs=nodefs reason=reclaiming

	cluster restart containerd
	cluster start kubelet
	wait_for pod_gone leaker
	wait_for inodes_are_back
	pod_untouched quiet
	prints 1 metric evictions_total result=evicted
}

inodes_are_back() {
	(($(inodes_free) > $(inodes_total) / 2))
}
