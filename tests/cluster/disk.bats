#!/usr/bin/env bats
# Pods and services that fill an ext4 with bytes, with every threshold at its default.

load helpers
load disk
load helpers/walk

setup_file() {
	scenario_cluster_up disk_layer "$DISK_INODES"
}

teardown_file() {
	cluster_down
}

teardown() {
	disk_teardown
}

# du_bytes DIR...: on the node.
du_bytes() {
	on_node du -scxB1 "$@" | awk 'END { print $1 }'
}

# bytes_match_du POD LOCATION DIR...
bytes_match_du() {
	prints "$(du_bytes "${@:3}")" metric pod_bytes fs=nodefs "pod=$1" "location=$2"
}

@test "a pod that writes 100 MiB a second into its layer is evicted, and no other" {
	play disk_layer
	writer_alone_goes hard
	has_event DiskEviction '^Node/node1: .* in its layer, .*/snapshots/'
}

@test "a pod that writes 100 MiB a second into an emptyDir is evicted, and no other" {
	play disk_emptydir
	writer_alone_goes hard
	has_event DiskEviction '^Node/node1: .* in its emptydir, .*empty-dir/scratch'
	has_event DiskEviction '^Pod/culprit: .* The growth is in main: /scratch/data, written by workload\. '
}

@test "a pod that writes 100 MiB a second into its log is evicted, and no other" {
	play disk_log
	writer_alone_goes hard
	has_event DiskEviction '^Node/node1: .* in its logs, /var/log/pods/default_culprit_'
}

@test "one temporary file that would take the disk to 96%: its pod goes before the kubelet's threshold" {
	play disk_temp
	writer_alone_goes hard
}

@test "100 MiB a second in small files, beside a slower writer of one file: the faster goes" {
	play disk_small_files
	writer_alone_goes hard
	pod_untouched neighbour
}

@test "a DaemonSet's buffer in a hostPath is named with its directory, and the node is tainted" {
	stage disk_buffer_host --enforce=evict,taint --eviction-pressure-transition-period=1s \
		--taint-high= --taint-severe= # the machine may be busy
	prints '' node_taints
	scenario_begin
	writer_is_named no_suspect 'volume /var/leak, .*/buffer.* written by default/culprit-'
	wait_for prints nodetally/disk-pressure:PreferNoSchedule node_taints
	has_event DiskSpacePressure '^Node/node1: '
	rm -r "$NODE_ROOT/var/leak/buffer"
	wait_for has_event DiskSpacePressureCleared '^Node/node1: '
	wait_for prints '' node_taints
}

@test "a DaemonSet that keeps 100 MiB a second of another pod's deleted files open is named, and that pod stays" {
	play disk_shipper
	writer_is_named no_suspect 'default/culprit-.*, which keeps .* open \(.*MiB\), of pod default/neighbour'
	pod_untouched neighbour
}

@test "a pod's bytes are what du gives, in each location" {
	local uid layers
	agent_start
	pod_start culprit --host-path /var/leak -- sh -c '
		workload write /tmp/data --count 30Mi --exit
		cp /bin/workload /tmp; truncate -s 1G /tmp/sparse
		workload write /scratch/files --count 20Mi --file-size 5000 --exit
		workload write /scratch/reserved --count 100Mi --fallocate --exit
		workload write /host/data --count 7Mi --exit
		exec workload write - --count 3Mi --done /gates/done'
	gate_wait 'done'
	uid=$(pod_uid culprit)
	mapfile -t layers < <(layer_dirs "$uid")
	sync -f "$NODE_ROOT/var"
	wait_for 30 bytes_match_du culprit layer "${layers[@]}"
	wait_for 30 bytes_match_du culprit emptydir "/var/lib/kubelet/pods/$uid/volumes/kubernetes.io~empty-dir/scratch"
	wait_for 30 bytes_match_du culprit logs "/var/log/pods/default_culprit_$uid"
	wait_for 30 bytes_match_du culprit elsewhere /var/leak/data
}

@test "a pod over the limit in its annotation goes, on a node with room" {
	play disk_annotation
	writer_alone_goes limit
}

@test "the same temporary file by one fallocate: the agent asks for that pod alone" {
	stage disk_fallocate
	writer_is_chosen_after_a_leap
}
