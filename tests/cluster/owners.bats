#!/usr/bin/env bats
# Whose inodes they are, under the real runtime and kubelet, where a wrong owner is a wrong eviction.
# shellcheck disable=SC2016 # quoted scripts are for other shells

load helpers
load helpers/chart
load helpers/walk
load eviction

setup_file() {
	cluster_up --inodes 262144
}

teardown_file() {
	cluster_down
}

setup() {
	audit_from_here
}

teardown() {
	dump_on_failure
	daemon_stop stall
	agent_stop
	agent_cleanup
	pods_delete
}

# The test image again as localhost/volume:1, with VOLUME /data.
image_with_volume_load() {
	local root=$CLUSTER_DIR/volume
	# shellcheck source=tools/cluster.d/images.sh
	source "$TOOLS/cluster.d/images.sh"
	install -D "$WORKLOAD" "$root/bin/workload"
	image_pack "$root" localhost/volume:1 /data
	cluster import "$root.tar"
}

@test "a pod that fills a VOLUME of its image goes, and the inodes come back" {
	local free
	image_with_volume_load
	agent_start --enforce=evict --pod-inode-limit=5000
	free=$(inodes_free)
	pod_start runner --grace 1 --edit '.spec.containers[0].image = "localhost/volume:1"' -- \
		workload leak /data --count 6000 --gate /gates/runner
	gate_open runner
	wait_for 30 pod_gone runner
	has_event InodeEviction '^Pod/runner: .* are in its layer, /var/lib/containerd/io.containerd.grpc.v1.cri/'
	wait_for inodes_free_exceed $((free - 100))
}

inodes_free_exceed() {
	(($(inodes_free) > $1))
}

@test "debug pods that have entered an app's root or its namespace are not charged its layer" {
	local app how name names=()
	pod_start app -- workload leak /tmp --count 3000 --done /gates/app
	gate_wait app
	app=$(on_node pgrep -f '^workload leak /tmp')
	# The order in which pods are found depends on their UIDs, so there are several.
	for name in 1 2 3 4 5 6; do
		how=(chroot "/proc/$app/root")
		((name % 2)) || how=(nsenter -t "$app" -m --)
		names+=("debug$name")
		pod "debug$name" --annotation nodetally/inode-limit=1000 --edit '.spec.hostPID = true |
			.spec.containers[0].securityContext.privileged = true' -- \
			"${how[@]}" /bin/workload idle --done "/gates/debug$name" >>"$BATS_TEST_TMPDIR/pods"
	done
	pods_start <"$BATS_TEST_TMPDIR/pods"
	for name in "${names[@]}"; do gate_wait "$name"; done

	agent_start --enforce=evict
	count_at_least 3000 app nodefs layer
	for name in "${names[@]}"; do
		not count_at_least 1000 "$name" nodefs layer
		pod_untouched "$name"
	done
	prints '' eviction_requests
}

# persistent_volume NAME RECLAIM_POLICY SOURCE [ANNOTATIONS]: it is /var/volumes/NAME, by default as a
# provisioner makes it.
persistent_volume() {
	on_node mkdir -p "/var/volumes/$1"
	kubectl create -f - >&2 <<END
apiVersion: v1
kind: PersistentVolume
metadata: {name: $1, annotations: {${4-pv.kubernetes.io/provisioned-by: example.com/path}}}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: $1
  persistentVolumeReclaimPolicy: $2
  $3: {path: /var/volumes/$1}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: kubernetes.io/os, operator: Exists}]
END
}

# claim_spec VOLUME
claim_spec() {
	echo "{accessModes: [\"ReadWriteOnce\"], storageClassName: \"$1\", resources: {requests: {storage: 1}}}"
}

# ephemeral_pod NAME ...: with the arguments of persistent_volume.
ephemeral_pod() {
	persistent_volume "$@"
	pod "$1" --grace 1 --edit ".spec.volumes[0] = {name: \"scratch\",
		ephemeral: {volumeClaimTemplate: {spec: $(claim_spec "$1")}}}" -- \
		workload leak /scratch --count 3000 --gate "/gates/${GATE:-volumes}" --done "/gates/$1"
}

@test "a generic ephemeral volume is reclaimable, unless it is retained or nothing would delete it" {
	local name
	agent_start --enforce=evict --pod-inode-limit=2900
	{
		ephemeral_pod path Delete hostPath
		ephemeral_pod local Delete local
		ephemeral_pod kept Retain hostPath
		ephemeral_pod handmade Delete local ''
	} | pods_start
	gate_open volumes
	wait_for 30 pod_gone path
	wait_for 30 pod_gone local
	has_event InodeEviction '^Pod/path: .* are in its emptydir, /var/volumes/path'
	for name in kept handmade; do
		gate_wait "$name"
		count_is 3000 "$name" nodefs elsewhere
		pod_untouched "$name"
	done
	on_node rm -r /var/volumes
}

# claim_user NAME CLAIM READ_ONLY COMMAND...
claim_user() {
	pod "$1" --grace 1 --edit ".spec.volumes[0] = {name: \"scratch\",
		persistentVolumeClaim: {claimName: \"$2\", readOnly: $3}}" -- "${@:4}"
}

@test "a pod is not evicted for what another writes to its ephemeral volume" {
	agent_start --enforce=evict --pod-inode-limit=2900
	{
		GATE=never ephemeral_pod lender Delete hostPath
		GATE=never ephemeral_pod visited Delete local
		GATE=watched ephemeral_pod watched Delete hostPath
	} | pods_start
	wait_for count_at_least 1 lender nodefs emptydir
	wait_for count_at_least 1 visited nodefs emptydir
	on_node ln -s visited /var/volumes/link
	{
		pod visitor --grace 1 --edit '.spec.volumes[0] = {name: "scratch", hostPath: {path: "/var/volumes/link"}}' -- \
			workload leak /scratch --rate 500 --count 4000 --done /gates/visitor
		claim_user borrower lender-scratch false workload leak /scratch --rate 2000 --count 20000 \
			--done /gates/borrower
		claim_user backup watched-scratch true workload idle
	} | pods_start
	gate_wait borrower
	gate_wait visitor

	# One that only reads it changes nothing.
	gate_open watched
	wait_for 30 pod_gone watched
	prints 'watched 201' eviction_requests
	count_at_least 2900 borrower nodefs elsewhere
	on_node rm -r /var/volumes
}

# volume_of PATH FILTER
volume_of() {
	rank ".volumes[] | select(.path == \"$1\") | $2"
}

@test "a local volume stays the cause when its writer is replaced, and a smaller climber stays" {
	local path=/var/volumes/orders named before
	named="main holder is volume $path \\(claim default/orders\\), "
	persistent_volume orders Retain local
	jq -n "{apiVersion: \"v1\", kind: \"PersistentVolumeClaim\", metadata: {name: \"orders\"},
		spec: $(claim_spec orders)}" | kubectl create -f -
	agent_start --enforce=evict "--eviction-hard=nodefs.inodesFree<$(($(inodes_free) - 34000))" --eviction-soft=
	{
		claim_user first orders false workload leak /scratch/a --rate 4000 --count 20000 \
			--gate /gates/first --done /gates/first-done
		claim_user second orders false workload leak /scratch/b --rate 4000 --count 8000 \
			--gate /gates/first-done --done /gates/second-done
		claim_user reader orders false workload idle
		pod cache -- workload leak /scratch --rate 1400 --count 11000 --gate /gates/first --done /gates/cache
	} | pods_start
	wait_for volume_of $path '.writers | length == 3'
	before=$(rank .unattributed)
	gate_open first
	gate_wait first-done
	kubectl delete pod first --wait=false
	gate_wait second-done
	gate_wait cache
	wait_for pod_gone first

	wait_for rank '.summary | test("written by default/second, and earlier by default/first")'
	rank .summary | grep -E "$named"
	prints 'hard no_suspect volume' rank '"\(.trigger) \(.held) \(.cause.kind)"'
	holds "$(rank .cause.climb.gain) > 22000"
	prints outgrown reason_of cache
	prints 28003 metric volume_inodes "path=$path" namespace=default claim=orders
	prints 20002 volume_of $path .unattributed
	holds "$(rank .unattributed) - $before | 19900 < . and . < 20100"
	rank '[.holders[] | select(.kind == "cgroup").elsewhere_growth] | max < 1000'
	has_event InodeEvictionHeld "^Pod/(first|second): .*$named"
	not has_event InodeEvictionHeld '^Pod/(reader|cache): '
	prints '' eviction_requests

	# The pins know it when no pod has it mounted.
	kubectl delete pod second reader
	agent_stop
	agent_start --enforce=evict "--eviction-hard=nodefs.inodesFree<$(($(inodes_free) + 5000))" --eviction-soft=
	wait_for rank '.cause.claim == "default/orders" and (.cause.former_writers | test("default/second"))'
	on_node "$NODETALLY" rank | grep -E "^ +- +volume $path +0 +28003 "
	prints '' eviction_requests
	on_node rm -r /var/volumes
}

@test "a hostPath that was filling before the agent came is named with its writer and its whole climb" {
	pod_start early --grace 1 --host-path /var/spool/early -- \
		workload leak /host --rate 1500 --count 60000
	wait_for 30 on_node sh -c '[ "$(ls -U /var/spool/early | wc -l)" -gt 9000 ]'
	agent_start --enforce=evict
	wait_for 20 rank '.cause | .path == "/var/spool/early" and .claim == null and
		.writers[0].pod == "early" and .climb.gain > .writers[0].inodes + 6000'
	rank .summary | grep -E 'main holder is volume /var/spool/early, .* written by default/early'
	kubectl delete pod early
	on_node rm -r /var/spool/early
}

# map_fills ROUND: the map has room for a third of what two pods make until the threshold.
map_fills() {
	agent_start --enforce=evict --max-inodes=16k "--eviction-hard=nodefs.inodesFree<$(($(inodes_free) - 48000))" \
		--eviction-soft=
	{
		pod leaker --grace 1 -- workload leak /scratch --rate 4000 --gate "/gates/leaker$1"
		pod build --grace 1 -- workload leak /scratch --rate 1200 --gate "/gates/leaker$1"
	} | pods_start
	gate_open "leaker$1"
}

@test "a leaker that outgrows the map still goes, and a smaller climber stays" {
	map_fills 1
	wait_for 60 requests_number '> 0'
	prints 'leaker 201' eviction_requests
	holds "$(metric lost_events_total reason=inodes_full) > 20000"
}

@test "a third pod's deletions, which a full map cannot place, do not move the blame" {
	pod_start churner --grace 1 -- sh -c 'until [ -e /gates/leaker2 ]; do sleep 0.1; done
		while workload leak /scratch/d --count 3000 --exit; do rm /scratch/d/*; done'
	map_fills 2
	wait_for 60 rank '.trigger == "hard"'
	wait_for 20 eval 'requests_number "> 0" || prints 1 metric eviction_held reason=map_full'
	not grep -v '^leaker ' <(eviction_requests)
	requests_number '> 0' || prints leaker rank .cause.pod
}

# The limit of descriptors at which the agent can open four more.
agent_descriptor_limit() {
	local fd spare=4
	for ((fd = 0; spare > 0; fd++)); do
		[[ -L $NODE_ROOT/proc/$(daemon_pid agent)/fd/$fd ]] || spare=$((spare - 1))
	done
	echo "$fd"
}

@test "a filesystem whose programs could not be attached once is counted in the end" {
	on_node sh -ec 'mkdir /var/disk; truncate -s 300M /run/disk; mkfs.xfs -q /run/disk'
	agent_start --nodefs=/var/disk
	on_node prlimit --pid "$(daemon_pid agent)" "--nofile=$(agent_descriptor_limit):"
	on_node mount -o loop /run/disk /var/disk
	wait_for 30 grep -q 'Too many open files' "$CLUSTER_DIR/log/agent"
	on_node prlimit --pid "$(daemon_pid agent)" --nofile=1024:
	wait_for 40 prints 1 metric fs_counted fs=nodefs type=xfs
	on_node sh -ec 'umount --lazy /var/disk; rm /run/disk'
}

@test "decisions and scrapes go on while a directory that the agent reads does not answer" {
	on_node mkdir -p /run/logs/pods
	agent_start --enforce=evict --pod-inode-limit=2000 --pod-log-dir=/run/logs/pods
	pod_start greedy --grace 1 -- workload leak /scratch --count 3000 --gate /gates/greedy
	wait_for count_at_least 1 greedy nodefs emptydir

	# FUSE with no server behind it: every call waits until this descriptor is closed.
	daemon_start stall sh -c 'exec 7<>/dev/fuse &&
		mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 stalled /run/logs && exec sleep 600'
	wait_for 30 grep -qE 'fuse|request_wait' "$NODE_ROOT/proc/$(daemon_pid agent)"/task/*/wchan
	agent_get /metrics --max-time 10 >/dev/null
	gate_open greedy
	wait_for 30 pod_gone greedy
	prints 1 metric evictions_total trigger=limit result=evicted
	agent_stop
	prints 0 daemon_status agent
}

@test "a first walk does not take the chart's pod to its memory limit, where the map could not grow" {
	local cgroup
	image_load
	pod_start holder --grace 1 -- workload leak /scratch --count 120000 --done /gates/holder
	gate_wait holder
	sync -f "$NODE_ROOT/var"
	cgroup_reclaim "$(pod_memory_cgroup "$(pod_uid holder)")"

	chart_apply --set resources.limits.memory=128Mi
	wait_for agent_pod_serves
	count_is 120001 holder nodefs emptydir
	cgroup=$(pod_memory_cgroup "$(agent_pod .metadata.uid)")
	holds "$(memory_reading "$cgroup" peak max_usage_in_bytes) / 1048576 | 40 < . and . < 120"
	helm uninstall nodetally -n nodetally --no-hooks --wait
	wait_for not agent_pod .
}
