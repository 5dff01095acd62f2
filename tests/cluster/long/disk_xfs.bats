#!/usr/bin/env bats
# Pods that fill an XFS with bytes, with every threshold at its default, for `make test-disk`.

load ../helpers
load ../disk

setup_file() {
	scenario_cluster_up disk_xfs "$DISK_INODES"
}

teardown_file() {
	cluster_down
}

teardown() {
	disk_teardown
}

@test "100 MiB a second on XFS, which allocates ahead of the writer: the agent asks for that pod alone" {
	stage disk_xfs
	writer_is_chosen_after_a_leap
}

@test "XFS is 80% full of bytes, and a pod leaks empty files: it goes for the bytes of its inodes" {
	play disk_xfs_empty
	writer_alone_goes hard
	holds "$(inode_watch_result lowest_percent) > 50"
}
