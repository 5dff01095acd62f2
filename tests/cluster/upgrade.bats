#!/usr/bin/env bats
# This build takes over the pins of the release that tools/make/cluster.mk builds, and gives them
# back, while a pod and a host cgroup create and delete files without pause.
# shellcheck disable=SC2016 # quoted scripts are for other shells

load helpers
load helpers/walk

RELEASED=${RELEASED:-$CHECKOUT/build/released/build/nodetally}
PINS=/sys/fs/bpf/nodetally
COUNT_MAPS=(nt_inodes nt_owners nt_dirs nt_cgroups nt_cpus nt_control)
RECORD_MAPS=(nt_record nt_gauges nt_departures nt_backoffs)

# sh -c "$CHURN" WORKLOAD GATE ROUNDS DIR...: from GATE.go until GATE.stop. A round makes
# ROUND_INODES in each DIR, keeps one of them, and adds a line to the file ROUNDS.
ROUND_INODES=202
CHURN='gate=$1 rounds=$2
	shift 2
	until [ -e "$gate.go" ]; do sleep 0.1; done
	until [ -e "$gate.stop" ]; do
		for dir; do
			"$0" leak "$dir/brief" --count 200 --exit && "$0" leak "$dir" --count 1 --exit &&
				rm -r "$dir/brief" || exit
		done
		echo >>"$rounds"
	done
	exec "$0" idle --done "$rounds.done"'

setup_file() {
	[[ -x $RELEASED ]] || fail "$RELEASED is missing; 'make test-cluster' builds it"
	cluster_up --imagefs ext4
	CGROUPS=$(on_node findmnt -nt cgroup2 -o TARGET)
	export CGROUPS
}

teardown_file() {
	cluster_down
}

# Each test begins with pins that only the release has touched.
setup() {
	LOAD=load$BATS_TEST_NUMBER
	on_node "$NODETALLY" cleanup
	NODETALLY=$RELEASED agent_start
	MAP_IDS=$(map_ids "${COUNT_MAPS[@]}")
	RELEASED_PROGRAMS=$(program_ids | jq length)
}

teardown() {
	dump_on_failure
	gate_open "$LOAD.stop"
	daemon_stop churn
	agent_stop
}

map_ids() {
	local map
	for map; do
		on_node bpftool -j map show pinned "$PINS/$map" | jq -en input.id || return
	done
}

# program_ids [FIND_TEST...]: the programs behind the pinned links.
program_ids() {
	on_node find "$PINS" -name 'nt_link_*' "$@" -exec bpftool -j link show pinned {} \; |
		jq -cen '[inputs.prog_id] | select(length > 0)'
}

# The pod and the host cgroup are both named $LOAD.
load_prepare() {
	local gate=/gates/$LOAD dir=/var/$LOAD
	on_node mkdir -p "$dir"/{pod,host} "$CGROUPS/$LOAD"
	daemon_start churn sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$CGROUPS/$LOAD" \
		sh -c "$CHURN" "$WORKLOAD" "/run$gate" "/run$gate.host" "$dir/host"
	pod_start "$LOAD" --host-path "$dir/pod" -- \
		sh -c "$CHURN" workload "$gate" "$gate.pod" /scratch /tmp /host
	wait_for counts_match "$LOAD"
	POD_CREATED=$(metric pod_inodes_created_total "pod=$LOAD" fs=nodefs)
	touch "$NODE_ROOT/run$gate".{pod,host}
}

load_start() {
	gate_open "$LOAD.go"
	load_goes_on
}

load_stop() {
	gate_open "$LOAD.stop"
	gate_wait "$LOAD.pod.done"
	gate_wait "$LOAD.host.done"
}

# rounds pod|host
rounds() {
	wc -l <"$NODE_ROOT/run/gates/$LOAD.$1"
}

rounds_reach() {
	(($(rounds pod) >= $1 && $(rounds host) >= $2))
}

load_goes_on() {
	wait_for rounds_reach $(($(rounds pod) + 5)) $(($(rounds host) + 5))
}

# took_over PROGRAM_IDS: the agent has the first maps, and none of those programs. None is
# missing, though the release has none for bytes.
took_over() {
	prints "$MAP_IDS" map_ids "${COUNT_MAPS[@]}"
	not grep replacing "$CLUSTER_DIR/log/agent"
	holds "$(program_ids) | . - $1 == ."
	holds "$(program_ids -not -name '*_nt_size_*') | length >= $RELEASED_PROGRAMS"
}

# hand_over SIGNAL BINARY: with files made and deleted before, between and after the two agents.
hand_over() {
	local programs
	programs=$(program_ids)
	agent_stop "$1"
	load_goes_on
	NODETALLY=$2 agent_start
	took_over "$programs"
	load_goes_on
}

# cpu_matches CGROUP_DIR METRIC LABEL: the kernel's own account, to the millisecond.
cpu_matches() {
	local usec
	usec=$(awk '$1 == "usage_usec" { print $2 }' "$NODE_ROOT$1/cpu.stat")
	holds "$(metric "${@:2}") * 1e6 - $usec | fabs < 1000"
}

# made_under CGROUP_DIR: the live inodes of the cgroups there, by nt_cgroups.
made_under() {
	on_node bpftool map dump pinned "$PINS/nt_cgroups" |
		jq --argjson ids "$(on_node find "$1" -type d -printf '%i\n' | jq -s .)" \
			'map(select(.key | IN($ids[])).value.inodes_live[0]) | add'
}

# counts_are_exact [released]: the release does not read a pod's share of a volume, but counts on.
counts_are_exact() {
	local pod host pod_cgroup
	pod=$(rounds pod) host=$(rounds host)
	pod_cgroup=$(on_node find "$CGROUPS" -name "pod$(pod_uid "$LOAD")")

	# No walk could restore these.
	wait_for prints "$host" metric cgroup_inodes "cgroup=/$LOAD"
	prints $((host * ROUND_INODES)) metric cgroup_inodes_created_total "cgroup=/$LOAD"
	wait_for prints "$pod" made_under "$pod_cgroup"
	[[ ${1:-} == released ]] || wait_for count_is "$pod" "$LOAD" nodefs elsewhere
	prints $((POD_CREATED + 2 * pod * ROUND_INODES)) \
		metric pod_inodes_created_total "pod=$LOAD" fs=nodefs
	wait_for cpu_matches "$CGROUPS/$LOAD" cgroup_cpu_seconds_total "cgroup=/$LOAD"
	wait_for cpu_matches "$pod_cgroup" pod_cpu_seconds_total "pod=$LOAD"

	wait_for counts_match "$LOAD"
	prints 0 metric lost_events_total
	prints 0 metric degraded
}

# hoard_add NAME MIB: old data for the pod "hoarder", in its emptyDir and its layer. Once a file has
# 64 MiB, its size is kept in another way.
hoard_add() {
	kubectl exec hoarder -- sh -c 'for dir in /scratch /tmp; do
		workload write "$dir/$0" --fallocate --count "$1Mi" --exit &&
			workload write "$dir/$0-small" --file-size 8Ki --count 1Mi --exit || exit
	done' "$@"
}

# hoard_equals_du FS LOCATION DIR...
hoard_equals_du() {
	prints "$(on_node du -sxcB1 "${@:3}" | awk 'END { print $1 }')" \
		metric pod_bytes pod=hoarder "fs=$1" "location=$2"
}

# What it wrote under the release is counted. Its files date it, and it has stopped: no climb.
hoard_is_exact_and_no_climb() {
	local uid layers
	uid=$(pod_uid hoarder)
	mapfile -t layers < <(layer_dirs "$uid")
	on_node sync -f /var /var/lib/containerd
	wait_for hoard_equals_du nodefs emptydir "/var/lib/kubelet/pods/$uid/volumes/kubernetes.io~empty-dir/scratch"
	wait_for hoard_equals_du imagefs layer "${layers[@]}"
	agent_get /v1/rank | jq -en '[input.filesystems[].bytes.holders[] | select(.pod == "hoarder")] |
		., (length == 2 and all(.reclaimable > 64 * 1048576 and .climb == null and .blame == "quiet"))'
}

# steady_is FILTER: of that pod as a holder on nodefs.
steady_is() {
	agent_get /v1/rank | jq -en "input.filesystems[0].holders[] | select(.pod == \"steady\") | ., ($1)"
}

@test "an upgrade under load keeps the maps, every count, and the past of a steady leak" {
	local before
	pod_start steady -- workload leak /scratch --rate 100
	pod_start hoarder
	hoard_add first 100
	load_prepare
	wait_for count_at_least 2000 steady nodefs emptydir
	load_start
	before=$(count_of steady nodefs emptydir)
	hand_over TERM "$NODETALLY"
	load_stop
	counts_are_exact
	map_ids "${RECORD_MAPS[@]}"

	# The release kept no record, so the earlier files can only be dated by their birth times.
	wait_for steady_is ".climb.gain >= .inodes.emptydir - $before / 4"
	hoard_is_exact_and_no_climb
	pods_delete hoarder
}

@test "an upgrade from a release that was killed keeps the maps and every count" {
	load_prepare
	load_start
	hand_over KILL "$NODETALLY"
	load_stop
	counts_are_exact
	wait_for dip_between_polls_is_seen 11
}

@test "a rollback keeps them too, and so does the next upgrade" {
	local programs
	pod_start greedy --annotation nodetally/inode-limit=100 -- workload leak /scratch --count 200
	pod_start hoarder
	hoard_add first 100
	load_prepare
	load_start
	hand_over TERM "$NODETALLY"
	hoard_is_exact_and_no_climb
	wait_for history_is 'any(.result == "observed")' default/greedy
	pods_delete greedy
	hand_over TERM "$RELEASED"
	# The sizes that were pinned go stale.
	kubectl exec hoarder -- rm -r /scratch/first /tmp/first-small
	hoard_add second 200
	load_stop
	counts_are_exact released

	programs=$(program_ids)
	agent_stop
	agent_start
	took_over "$programs"
	counts_are_exact
	history_is 'map(select(.result == "observed" and .limit == 100).count) == [1]' default/greedy
	prints 1 metric evictions_total trigger=limit result=observed
	hoard_is_exact_and_no_climb
	pods_delete hoarder
}

@test "the release's map is extended as it is, and a release that cannot read that starts anew" {
	local id
	agent_stop
	pods_delete
	NODETALLY=$RELEASED agent_start --max-inodes=8k
	MAP_IDS=$(map_ids "${COUNT_MAPS[@]}")
	load_prepare
	load_start
	hand_over TERM "$NODETALLY"
	pod_start grower -- workload leak /scratch --count 12000 --rate 1500 --done /gates/grown
	gate_wait grown
	load_stop
	grep 'made room for' "$CLUSTER_DIR/log/agent"
	counts_are_exact
	count_is 12001 grower nodefs emptydir
	id=$(on_node bpftool -j map lookup pinned "$PINS/nt_extensions" key 0 0 0 0 | jq -r '.value | reverse | map(.[2:]) | add')
	bpftool map dump id "0x$id" | jq -en 'input[0].value.owner | length == 64'

	agent_stop
	NODETALLY=$RELEASED agent_start --max-inodes=8k
	grep 'replacing .* another ABI version' "$CLUSTER_DIR/log/agent"
	pods_delete grower
}

@test "the release keeps the maps that this build has made, but only if it is given their size" {
	agent_stop
	agent_cleanup
	agent_start
	MAP_IDS=$(map_ids "${COUNT_MAPS[@]}" "${RECORD_MAPS[@]}")
	agent_stop
	NODETALLY=$RELEASED agent_start --max-inodes=8Mi
	prints "$MAP_IDS" map_ids "${COUNT_MAPS[@]}" "${RECORD_MAPS[@]}"
	agent_stop
	NODETALLY=$RELEASED agent_start
	grep 'replacing .* another --max-inodes' "$CLUSTER_DIR/log/agent"
}

@test "an upgrade of the chart that reuses the release's values confines the token and the port" {
	local values upgrade=(helm upgrade nodetally "$CHECKOUT/deploy/helm/nodetally" -n nodetally)
	local guards=(kubectl get -n nodetally -o name 'networkpolicies,validatingadmissionpolicybindings')
	helm install nodetally "${RELEASED%/build/*}/deploy/helm/nodetally" -n nodetally --create-namespace \
		--set enforce.evict=true,nodeSelector.on=no-node
	prints '' "${guards[@]}"

	for values in port=9478 'networkPolicy.namespaces={mine}'; do
		"${upgrade[@]}" --reuse-values --set "$values"
		prints $'nodetally\nnodetally-evict\nnodetally-evict-label' cut -d / -f 2 <("${guards[@]}")
	done
	kubectl get -n nodetally networkpolicy nodetally -o json |
		jq -en 'input | [.. | strings] | index("monitoring") and index("mine")'
	kubectl get -n nodetally daemonset nodetally -o yaml | grep 'remote-pages: monitoring'
	kubectl get -n nodetally daemonset nodetally -o yaml | grep '^ *memory: 2Gi'
	not kubectl get clusterrole nodetally-contain
	"${upgrade[@]}" --reuse-values --set enforce.contain=true | grep '^Containment is on'
	kubectl get clusterrole nodetally-contain

	"${upgrade[@]}" --reset-then-reuse-values --set admissionPolicy.evict=false | grep 'any pod of the cluster'
	prints nodetally cut -d / -f 2 <("${guards[@]}")
}
