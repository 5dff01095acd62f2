# shellcheck shell=bash
# Ways to run a node out of inodes, for the eviction tests and for `make compare`.
#
# A scenario has three idle pods, a fourth called `large` that holds 7% of nodefs, and a culprit.
# Rates and counts are in proportion to the filesystem; the figures here are for 262,144 inodes.

QUIET_PODS=(quiet-1 quiet-2 quiet-3 large)

# These start from a node that has been in use. Before there is an agent, `large` takes the first
# figure, and files with no owner leave the second free. Both are in thousandths.
declare -gA USED_NODE=(
	[trickle]='550 115'
	[replicas]='550 120'
	[tipped]='70 200'
	[restart_pod]='550 140'
	[restart_host]='550 370'
	[shipper]='550 130'
)

# On so few inodes, a leak of 3 files a second gains 3% in under a minute. It is too few for
# replicas: each replacement takes 1.3% just to start, and three of them cross the kubelet's threshold.
SMALL_INODES=4096

PULLED_IMAGE=localhost/pulled:1

# shellcheck source=tests/cluster/scenarios_disk.bash
source "$CHECKOUT/tests/cluster/scenarios_disk.bash"

# A culprit that the agent cannot stop ends here, between our hard threshold and the kubelet's.
# Empty: it never ends.
: "${UNSTOPPED_FLOOR_PERMILLE=65}"

# permille N [DIR]: that share of the filesystem's inodes.
permille() {
	echo $(($(inodes_total "${2:-/var}") * $1 / 1000))
}

# 20,000 a second.
fast_rate() {
	echo $(($(inodes_total "${1:-/var}") * 20000 / 262144))
}

# down_to PERMILLE: how many files leave that much free, once `large` has its share.
down_to() {
	echo $(($(inodes_free) - $(permille 70) - $(permille "$1")))
}

# fast_leaker DIR [POD_OPTION...] [-- WORKLOAD_OPTION...]
fast_leaker() {
	local dir=$1 options=()
	shift
	while (($#)) && [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	pod culprit "${options[@]}" -- workload leak "$dir" --gate /gates/go \
		--rate "$(fast_rate "${LEAK_FILESYSTEM:-}")" "${@:2}"
}

# slow_leaker DIR [POD_OPTION...]: has leaked down to 9.5% free already, and adds 1,024 a second.
slow_leaker() {
	touch "$NODE_ROOT/run/gates/has-past"
	pod culprit "${@:2}" -- sh -c "workload leak $1 --count $(down_to 95) --done /gates/past --exit
		exec workload leak $1 --gate /gates/go --rate $(($(inodes_total) / 256))"
}

# unstopped_leak DIR GATES: the command of a culprit that the agent will not evict.
unstopped_leak() {
	if [[ $UNSTOPPED_FLOOR_PERMILLE ]]; then
		echo "leak $1 --gate $2/go --done $2/done --count $(down_to "$UNSTOPPED_FLOOR_PERMILLE")"
	else
		echo "leak $1 --gate $2/go --rate $(fast_rate) --retry"
	fi
}

# unstopped_leaker DIR [POD_OPTION...]
unstopped_leaker() {
	local command
	read -ra command < <(unstopped_leak "$1" /gates)
	pod culprit "${@:2}" -- workload "${command[@]}"
}

# trickler PERMILLE RATE [POD_OPTION...]: holds that much from its start, and adds RATE files a second.
# One that replaces another starts empty.
trickler() {
	pod culprit --grace 1 "${@:3}" -- sh -c "
		[ -e /gates/fill ] || workload leak /scratch --count $(permille "$1") --exit
		exec workload leak /scratch --gate /gates/go --rate $2"
}

# shipper: keeps open, and deletes, all that a spooler makes.
shipper() {
	pod culprit --grace 1 --host-path /var/lib/kubelet/pods -- sh -c '
		workload idle --gate /gates/go --exit; exec workload keep /host/*/volumes/*/scratch/spool'
}

# spooler WORKLOAD_COMMAND [OPTION...]: the shipper's neighbour, which closes each of its files.
spooler() {
	pod neighbour -- sh -c "mkdir /scratch/spool; touch /gates/neighbour
		exec workload $1 /scratch/spool ${*:2} --gate /gates/go --done /gates/done"
}

# service_start NAME COMMAND...: a daemon in the cgroup /system.slice/NAME.service.
service_start() {
	daemon_start "$1" "$TOOLS/cluster" _call cgroup_exec_service "$@"
}

# budget NAME: lets no pod of the culprit's go.
budget() {
	jq -nc --arg name "$1" '{apiVersion: "policy/v1", kind: "PodDisruptionBudget",
		metadata: {name: $name}, spec: {minAvailable: 1, selector: {matchLabels: {app: "culprit"}}}}'
}

# Each scenario_NAME prints the manifests of its culprit. With the agent watching, prelude_NAME runs
# before the culprit is let loose, and interlude_NAME after.

scenario_emptydir_fast() {
	fast_leaker /scratch
}

scenario_emptydir_slow() {
	slow_leaker /scratch
}

scenario_layer_fast() {
	fast_leaker /tmp
}

scenario_layer_slow() {
	slow_leaker /tmp
}

scenario_priority() {
	kubectl create priorityclass important --value 1000000 >/dev/null
	slow_leaker /scratch --priority-class important
}

scenario_request() {
	slow_leaker /scratch --request ephemeral-storage=1Gi
}

scenario_unlinked() {
	fast_leaker /scratch -- --unlinked
}

scenario_sigterm() {
	fast_leaker /scratch -- --ignore-term
}

scenario_host_path() {
	unstopped_leaker /host --host-path /var/leak
}

scenario_writer() {
	fast_leaker /host --host-path /var/leak
}

scenario_budget() {
	budget keep
	unstopped_leaker /scratch
}

scenario_daemonset() {
	unstopped_leaker /scratch --grace 1 | controlled_by DaemonSet
}

scenario_host_process() {
	local command
	read -ra command < <(unstopped_leak /var/leak /run/gates)
	service_start culprit "$WORKLOAD" "${command[@]}"
}

scenario_shipper() {
	shipper
	spooler leak --rate "$(permille 10)" --count "$(permille 65)"
}

scenario_burst() {
	fast_leaker /scratch -- --count "$(permille 400)" --done /gates/done
}

# Under the limit of 10% that scenario_agent_flags sets, `large` stays.
scenario_limit() {
	fast_leaker /scratch -- --count "$(permille 110)" --done /gates/done
}

# It holds less than `large`.
scenario_annotation() {
	fast_leaker /tmp --annotation nodetally/inode-limit=1k -- --count 1500 --done /gates/done
}

# For tests that bring their own threshold: it takes a quarter of the filesystem, and stops.
scenario_standing() {
	fast_leaker /scratch -- --count "$(permille 250)" --done /gates/done
}

# For those too: it grows for most of a minute, and ends above the default thresholds.
scenario_steady() {
	pod culprit -- workload leak /scratch --gate /gates/go --rate "$(permille 16)" \
		--count "$(down_to 130)"
}

scenario_trickle() {
	trickler 150 3
}

# By the threshold each has gained 0.7%, which alone would be no cause.
scenario_replicas() {
	trickler 40 "$(($(inodes_total) / 1400))" | controlled_by Deployment 6
}

# Their replacements start, and leak, before the inodes of those that went are back.
scenario_replicas_fast() {
	trickler 200 "$(permille 9)" | controlled_by Deployment 3
}

scenario_tipped() {
	trickler 50 "$(($(inodes_total) / 1400))" | controlled_by Deployment 3
	pod neighbour -- workload leak /scratch --gate /gates/job --count "$(permille 55)" \
		--rate "$(permille 20)" --done /gates/job-done
	gate_open neighbour
}

# The replicas have gained 7% when the job takes the node over the threshold.
interlude_tipped() {
	wait_for percent_free_is '< 13' && gate_open job
}

scenario_pull() {
	pod culprit -- workload leak /scratch --gate /gates/go --rate 3000
}

# containerd unpacks an image of 54%. A pod runs it, so the kubelet cannot remove it.
prelude_pull() {
	cluster image "$PULLED_IMAGE" leak files --count "$(permille 540)"
	pod_start neighbour --edit ".spec.containers[0].image = \"$PULLED_IMAGE\""
}

scenario_restart_pod() {
	trickler 150 15
}

# What is left to the threshold is less than the climb that a cause needs.
interlude_restart_pod() {
	wait_for percent_free_is '< 9.5' && agent_crash_and_return
}

scenario_restart_host() {
	daemon_start culprit "$WORKLOAD" leak /var/leak --gate /run/gates/go --rate "$(fast_rate)" \
		--count "$(permille 300)" --done /run/gates/done
}

# The new agent comes when the leak has been over for longer than it lasted.
interlude_restart_host() {
	gate_wait 'done' && sleep 5 && agent_crash_and_return
}

# At full speed, down to 16% free.
scenario_build() {
	pod culprit -- workload leak /scratch --gate /gates/go --count "$(down_to 160)" --done /gates/done
}

scenario_zero() {
	pod culprit -- workload leak /scratch --gate /gates/go
}

# In both, a pod holds more on the other device than the culprit can on its own.
scenario_imagefs() {
	pod neighbour -- workload leak /scratch --count "$(permille 600)" --done /gates/neighbour
	LEAK_FILESYSTEM=/var/lib/containerd fast_leaker /tmp
}

scenario_nodefs() {
	pod neighbour -- workload leak /tmp --count "$(permille 600 /var/lib/containerd)" \
		--done /gates/neighbour
	fast_leaker /scratch
}

# scenario_cluster_up NAME INODES [CLUSTER_OPTION...]: the slowest leaks get SMALL_INODES instead,
# and the disk scenarios have sizes of their own.
scenario_cluster_up() {
	local name options=(--inodes "$2")
	case $1 in
	trickle | restart_pod) options=(--inodes "$SMALL_INODES") ;;
	zero) options+=(--kubelet-config '{"evictionHard": {"memory.available": "100Mi"}}') ;;
	imagefs | nodefs) options+=(--imagefs ext4 --imagefs-inodes "$2") ;;
	esac
	if scenario_is_disk "$1"; then
		disk_cluster_up "$1" "${@:3}"
	else
		cluster_up "${options[@]}" "${@:3}"
	fi || return
	for name in "${QUIET_PODS[@]::3}"; do
		pod "$name"
	done | pods_start
}

scenario_agent_flags() {
	case $1 in
	writer) echo --evict-writers ;;
	limit) echo "--pod-inode-limit=$(permille 100)" ;;
	disk_limit) echo --pod-bytes-limit=500Mi ;;
	esac
}

# scenario_dir NAME: on the filesystem that it fills.
scenario_dir() {
	if [[ $1 == imagefs ]]; then
		echo /var/lib/containerd
	else
		echo /var
	fi
}

culprit_names() {
	api /api/v1/pods?labelSelector=app=culprit | jq -nr 'input.items[].metadata.name'
}

# culprits_are_ready COUNT
culprits_are_ready() {
	api /api/v1/pods?labelSelector=app=culprit | jq -en --argjson count "$1" '[input.items[] |
		select(any(.status.conditions[]?; .type == "Ready" and .status == "True"))] |
		length == $count' >/dev/null
}

# use_down_to PERMILLE: leaves that much free, with files that stand for images.
use_down_to() {
	local count=$(($(inodes_free) - $(permille "$1")))
	holds "$count > 0" && "$WORKLOAD" leak "$NODE_ROOT/var/used" --count "$count" --exit
}

# scenario_prepare NAME: starts the pods, which wait for scenario_fill and scenario_begin.
scenario_prepare() {
	local manifests culprits large free
	SCENARIO=$1
	read -r large free <<<"${USED_NODE[$1]:-70}"
	manifests=$("scenario_$1") || return
	{
		echo "$manifests"
		if scenario_is_disk; then
			disk_large_pod
		else
			pod large -- workload leak /scratch --count "$(permille "$large")" --gate /gates/fill \
				--done /gates/large
		fi
	} | pods_start || return
	culprits=$(jq -s 'map(select(.metadata.name == "culprit") | .spec.replicas // 1) | add // 0' \
		<<<"$manifests")
	wait_for culprits_are_ready "$culprits" || return
	pod_gone neighbour || gate_wait neighbour || return
	if scenario_is_disk; then
		disk_use_up
	elif [[ $free ]]; then
		scenario_fill && use_down_to "$free"
	elif scenario_is_slow; then
		gate_wait past && scenario_fill
	fi
}

scenario_is_slow() {
	[[ -e $NODE_ROOT/run/gates/has-past ]]
}

# Done with the agent watching, which is the harder case: `large` has then just gained enough to be
# a cause. On a node that is nearly full it comes first, since there it would be a fast leak.
scenario_fill() {
	gate_open fill && gate_wait large
}

# scenario_part prelude|interlude: if the scenario has one.
scenario_part() {
	! declare -F "$1_$SCENARIO" >/dev/null || "$1_$SCENARIO"
}

scenario_begin() {
	gate_open go
}

# With the kubelet alone there is none to crash.
agent_crash_and_return() {
	daemon_running agent || return 0
	agent_stop KILL
	cp "$CLUSTER_DIR"/log/agent{,-crashed}
	agent_start --enforce=evict
}

# events REASON: "KIND/NAME: MESSAGE" for each.
events() {
	api "/api/v1/namespaces/default/events?fieldSelector=reason=$1" |
		jq -r '.items[] | "\(.involvedObject.kind)/\(.involvedObject.name): \(.message)"'
}

# percent_free_is COMPARISON [DIR], as in percent_free_is '> 80'.
percent_free_is() {
	holds "$(inodes_free "${2:-/var}") * 100 / $(inodes_total "${2:-/var}") $1"
}

# is_nearly_empty DIR: it holds what the node and its three idle pods need, and little more.
is_nearly_empty() {
	holds "$(inodes_total "$1") - $(inodes_free "$1") < ([450, $(permille 20 "$1")] | max)"
}

# image_remove NAME: the runtime also knows it by its ID.
image_remove() {
	local names
	mapfile -t names < <(on_node ctr -n k8s.io images list | awk -v name="$1" '
		{ digest[$1] = $3 } END { for (n in digest) if (digest[n] == digest[name]) print n }')
	on_node ctr -n k8s.io images remove --sync "${names[@]}" >/dev/null
}

# Leaves the node as scenario_cluster_up did.
scenario_clear() {
	local kind
	daemon_stop culprit
	for kind in /apis/apps/v1/namespaces/default/{daemonsets,deployments,replicasets} \
		/apis/policy/v1/namespaces/default/poddisruptionbudgets; do
		api "$kind" -X DELETE >/dev/null
	done
	kubectl delete pods -l 'app in (culprit, large, neighbour)' --grace-period 1 \
		--timeout 120s >/dev/null
	on_node rm -rf /var/{leak,used}
	rm -rf "$NODE_ROOT"/run/gates/*
	[[ ${SCENARIO:-} != pull ]] || image_remove "$PULLED_IMAGE"
	! scenario_is_disk || disk_clear || return
	wait_for is_nearly_empty /var && wait_for is_nearly_empty /var/lib/containerd
}
