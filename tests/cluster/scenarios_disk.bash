# shellcheck shell=bash
# Ways to run a node out of bytes. They are played by scenarios.bash, and their names start `disk_`.
#
# The disk has 8 GiB, so the agent's threshold (17% free) is 160 MiB from the kubelet's (15%).
# `large` holds 40% and runs an image of its own. Another image is unused.

DISK_BYTES=8Gi
DISK_INODES=524288
XFS_BYTES=4Gi # on more, empty files would take too long to fill 3%
FAST_BYTES=100Mi # a second

USED_IMAGE=localhost/used:1
UNUSED_IMAGE=localhost/unused:1

# In thousandths: what `large` holds, and what is free when the culprit starts. Files with no owner
# take the rest.
USUAL_DISK='400 270'
declare -gA USED_DISK=(
	[disk_rotation]='400 330'
	[disk_buffer_host]='400 220'
	[disk_buffer]='400 220'
	[disk_shipper]='400 220'
	[disk_host_log]='400 240'
	[disk_xfs_empty]='400 200'
	[disk_limit]='50 600'
)

scenario_is_disk() {
	[[ ${1:-${SCENARIO:-}} == disk_* ]]
}

# bytes_permille N: that share of the disk.
bytes_permille() {
	echo $(($(bytes_total) * $1 / 1000))
}

# bytes_down_to PERMILLE: how much the culprit has to write to leave that much free.
bytes_down_to() {
	local free
	read -r _ free <<<"${USED_DISK[$SCENARIO]:-$USUAL_DISK}"
	bytes_permille $((free - $1))
}

# writer FILE [WORKLOAD_OPTION...]
writer() {
	pod culprit -- workload write "$@" --gate /gates/go
}

scenario_disk_layer() {
	writer /tmp/data --rate "$FAST_BYTES"
}

scenario_disk_emptydir() {
	writer /scratch/data --rate "$FAST_BYTES"
}

scenario_disk_log() {
	writer - --rate "$FAST_BYTES"
}

# It takes 26 s to the threshold, in which the kubelet rotates the log twice and compresses it.
scenario_disk_rotation() {
	writer - --rate 50000000
}

# At full speed, until the disk is 96% full.
scenario_disk_temp() {
	writer /tmp/spill --count "$(bytes_down_to 40)" --done /gates/done
}

# A pod that took 40% in the same second as the culprit would be no quiet one.
prelude_disk_temp() {
	sleep 2
}

# The same in one system call.
scenario_disk_fallocate() {
	writer /tmp/spill --count "$(bytes_down_to 40)" --done /gates/done --fallocate
}

prelude_disk_fallocate() {
	prelude_disk_temp
}

# Until writeback, the cheap hooks see all of the neighbour's one file and little of the culprit's.
scenario_disk_small_files() {
	writer /scratch/files --rate "$FAST_BYTES" --file-size 16Ki
	pod neighbour -- workload write /scratch/data --gate /gates/go --rate 30Mi \
		--count "$(bytes_permille 40)"
	gate_open neighbour
}

# XFS allocates ahead of an appending writer, in steps that double the file. One of 256 MiB is
# 6% of this disk, and has ended at 14.3% and at 15.0% free.
scenario_disk_xfs() {
	scenario_disk_emptydir
}

# The files have no blocks, but each inode takes 512 bytes.
scenario_disk_xfs_empty() {
	pod culprit -- workload leak /scratch --gate /gates/go --rate 20000
}

# buffering_daemonset DIR [POD_OPTION...]: it stops between our threshold and the kubelet's.
buffering_daemonset() {
	pod culprit --grace 1 "${@:2}" -- workload write "$1" --file-size 2Mi --rate "$FAST_BYTES" \
		--count "$(bytes_down_to 160)" --gate /gates/go --done /gates/done | controlled_by DaemonSet
}

scenario_disk_buffer_host() {
	buffering_daemonset /host/buffer --host-path /var/leak
}

scenario_disk_buffer() {
	buffering_daemonset /scratch/buffer
}

scenario_disk_shipper() {
	shipper | controlled_by DaemonSet
	spooler write --file-size 2Mi --fallocate --rate "$FAST_BYTES" --count "$(bytes_down_to 160)"
}

# The file is older than the agent, and the service did not make it.
scenario_disk_host_log() {
	mkdir "$NODE_ROOT/var/leak"
	"$WORKLOAD" write "$NODE_ROOT/var/leak/chatty.log" --fallocate --count 500Mi --exit
	# shellcheck disable=SC2016 # for the inner shell
	daemon_start culprit sh -c 'cd "$(findmnt -nt cgroup2 -o TARGET)" && mkdir -p "$0" &&
		echo $$ >"$0/cgroup.procs" && exec "$@"' system.slice/chatty.service \
		"$WORKLOAD" write /var/leak/chatty.log --rate 50Mi --count "$(bytes_down_to 160)" \
		--gate /run/gates/go --done /run/gates/done
}

# Under the limit of 500Mi that scenario_agent_flags sets, `large` stays.
scenario_disk_limit() {
	writer /scratch/data --count 510Mi
}

# It holds less than `large`.
scenario_disk_annotation() {
	pod culprit --annotation nodetally/bytes-limit=100Mi -- workload write /tmp/data --count 110Mi \
		--gate /gates/go
}

# disk_cluster_up NAME [CLUSTER_OPTION...]
disk_cluster_up() {
	local options=(--bytes "$DISK_BYTES" --inodes "$DISK_INODES")
	[[ $1 != disk_xfs* ]] || options=(--fs xfs --bytes "$XFS_BYTES" --inodes 2097152) # 25%
	cluster_up "${options[@]}" "${@:2}" &&
		cluster image "$USED_IMAGE" write files --count 30Mi --file-size 64Ki &&
		cluster image "$UNUSED_IMAGE" write files --count 60Mi --file-size 64Ki &&
		FREE_AT_START=$(bytes_free) && export FREE_AT_START
}

disk_large_pod() {
	local large
	read -r large _ <<<"${USED_DISK[$SCENARIO]:-$USUAL_DISK}"
	pod large --edit ".spec.containers[0].image = \"$USED_IMAGE\"" -- workload write /scratch/data \
		--fallocate --count "$(bytes_permille "$large")" --gate /gates/fill --done /gates/large
}

# Takes all but the room of `large` and the culprit.
disk_use_up() {
	local large free
	read -r large free <<<"${USED_DISK[$SCENARIO]:-$USUAL_DISK}"
	"$WORKLOAD" write "$NODE_ROOT/var/used" --fallocate --exit \
		--count $(($(bytes_free) - $(bytes_permille $((large + free)))))
}

# bytes_free_percent_is COMPARISON
bytes_free_percent_is() {
	holds "$(bytes_free) * 100 / $(bytes_total) $1"
}

disk_is_nearly_empty() {
	holds "$(bytes_free) > $FREE_AT_START - $(bytes_permille 3)"
}

# A log that the kubelet was rotating outlives its pod until the next clean-up, by up to a minute.
disk_clear() {
	rm -rf "$NODE_ROOT"/var/log/pods/default_culprit*
	wait_for disk_is_nearly_empty
}
