#!/usr/bin/env bats
# Pods that fill an XFS with bytes, with every threshold at its default.

load helpers
load disk

setup_file() {
	scenario_cluster_up disk_xfs "$DISK_INODES"
}

teardown_file() {
	cluster_down
}

teardown() {
	disk_teardown
}

@test "100 MiB a second on XFS, which allocates ahead of the writer: that pod alone goes, and its spare blocks at once" {
	stage disk_xfs
	cluster signal kubelet STOP # so the pod keeps its file
	scenario_begin
	wait_for 30 has_event DiskEviction '^Pod/culprit: Evicted pod .* \(trigger hard'
	wait_for 10 bytes_free_percent_is '> 15'
	holds "$(inode_watch_result bytes.lowest_percent) < 15"
	prints 'culprit 201' eviction_requests
	cluster signal kubelet CONT
	wait_for pod_gone culprit
	quiet_pods_are_untouched
	prints '' events NodeHasDiskPressure
}

@test "XFS is 80% full of bytes, and a pod leaks empty files: it goes for the bytes of its inodes" {
	play disk_xfs_empty
	writer_alone_goes hard
	holds "$(inode_watch_result lowest_percent) > 50"
}
