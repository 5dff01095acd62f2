#!/usr/bin/env bats
# Logs, DaemonSets, a limit and a host service that fill a disk.

load helpers
load disk

setup_file() {
	scenario_cluster_up disk_layer "$DISK_INODES"
}

teardown_file() {
	cluster_down
}

teardown() {
	disk_teardown
}

@test "a container that logs 50 MB a second, faster than rotation, is evicted for its logs" {
	play disk_rotation
	wait_for compgen -G "$NODE_ROOT/var/log/pods/default_culprit_*/main/0.log.2*"
	writer_alone_goes hard
	has_event DiskEviction '^Node/node1: .* in its logs, /var/log/pods/default_culprit_'
}

@test "a DaemonSet's buffer in an emptyDir is named with its directory" {
	play disk_buffer
	writer_is_named protected 'default/culprit-.*empty-dir/scratch'
}

@test "with --evict-daemonsets that pod goes" {
	play disk_buffer --evict-daemonsets
	wait_for requests_number '> 0'
	rm "$NODE_ROOT/run/gates/go" # its replacement does not write
	writer_alone_goes hard
}

@test "with --evict-daemonsets one whose buffer is in a hostPath stays, since that would free nothing" {
	play disk_buffer_host --evict-daemonsets
	writer_is_named no_suspect 'volume /var/leak, .*/buffer.* written by default/culprit-'
}

@test "a pod over --pod-bytes-limit goes, and one under it stays" {
	play disk_limit
	writer_alone_goes limit
}

@test "a host service's old log is named with the service, and with the time that is left" {
	play disk_host_log
	wait_for 60 rank '.bytes | .trigger == "none" and .threshold_seconds.hard > 1 and
		.cause.cgroup == "/system.slice/chatty.service" and .cause.growing_in.host_path == "/var/leak/chatty.log"'
	writer_is_named no_suspect '/system.slice/chatty.service.*/var/leak/chatty.log'
}
