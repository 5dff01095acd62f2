#!/usr/bin/env bats
# Who is evicted and who is only named, on a small filesystem. The kubelet never has to act.

load helpers
load eviction

# The culprit of the scenario `standing` crosses it, and then stays as it is.
STANDING_THRESHOLD='--eviction-hard=nodefs.inodesFree<80%'

setup_file() {
	scenario_cluster_up emptydir_slow 65536
}

teardown_file() {
	cluster_down
}

teardown() {
	if [[ ${WATCHED_NAMESPACE:-} ]]; then
		kubectl annotate namespace default nodetally/inode-limit- nodetally/bytes-limit-
		NAMESPACE=$WATCHED_NAMESPACE pods_delete
	fi
	eviction_teardown
}

# eviction_fails STATUS MESSAGE: for a new agent.
eviction_fails() {
	agent_stop
	audit_from_here
	agent_start --enforce=evict "$STANDING_THRESHOLD"
	scenario_begin
	wait_for has_event InodeEvictionFailed "^Pod/culprit: .*$2"
	wait_for prints 1 metric eviction_held reason=refused
	wait_for requests_number '> 0'
	prints "culprit $1" sort -u <(eviction_requests)
	quiet_pods_are_untouched
}

@test "a slow leak into an emptyDir: evicted, and the node is tainted for the transition period" {
	stage emptydir_slow --enforce=evict,taint --eviction-pressure-transition-period=2s \
		--taint-high= --taint-severe= # the machine may be busy
	wait_for prints nodetally/inode-pressure:PreferNoSchedule node_taints
	wait_for has_event InodePressure '^Node/node1: .*under the soft threshold'
	prints '' eviction_requests
	scenario_begin
	culprit_alone_goes_in_time hard
	wait_for has_event InodePressureCleared '^Node/node1: '
	wait_for prints '' node_taints
	holds "$(audit 'map(select(.verb == "patch" and .objectRef.resource == "nodes" and
		.responseStatus.code == 200)) | length') == 2"
	wait_for history_is 'map(select(.taint == "nodetally/inode-pressure") | [.action, .result]) ==
		[["taint", "added"], ["untaint", "removed"]]'
}

@test "the kernel wakes the agent for a crossing that is over before its next poll" {
	agent_start '--eviction-hard=nodefs.available<20%'
	wait_for dip_between_polls_is_seen 19
}

@test "a slow leak into the writable layer" {
	play layer_slow
	culprit_alone_goes_in_time hard
}

@test "a leaker of higher priority" {
	play priority
	culprit_alone_goes_in_time hard
}

@test "a leaker with an ephemeral-storage request" {
	play request
	culprit_alone_goes_in_time hard
}

@test "six replicas leak: a replica goes, and an idle pod of 55% stays" {
	play replicas
	replicas_alone_go 6
}

@test "a leak of unlinked but open files" {
	play unlinked
	culprit_alone_goes_in_time hard
}

@test "a leaker that ignores SIGTERM" {
	play sigterm
	culprit_alone_goes_in_time hard
	logged 'froze pod default/culprit'
}

@test "an agent restarted in the middle of an eviction makes no second one" {
	prepare standing
	agent_start --enforce=evict "$STANDING_THRESHOLD"
	cluster signal kubelet STOP
	scenario_begin
	wait_for requests_number '> 0'
	gate_wait 'done'
	agent_stop KILL
	agent_start --enforce=evict "$STANDING_THRESHOLD"

	scenario_fill
	wait_for prints "$(($(permille 70) + 1))" metric pod_inodes pod=large location=emptydir
	prints leaving reason_of culprit
	prints 1 metric eviction_held reason=reclaiming
	cluster signal kubelet CONT
	wait_for percent_free_is '> 80'
	prints 'culprit 201' eviction_requests
	quiet_pods_are_untouched
}

@test "a hostPath is named with the pod that fills it" {
	play host_path
	nobody_goes no_suspect 'volume /var/leak, .* written by default/culprit'
	wait_for has_event InodeEvictionHeld '^Pod/culprit: '
}

@test "with --evict-writers it is evicted before 5%" {
	play writer
	wait_for requests_number '> 0'
	culprit_alone_goes hard
	never_under_5_percent
}

@test "a leaker behind a budget is named, and goes once the budget does" {
	play budget
	nobody_goes budget 'pod default/culprit, which is kept by a disruption budget'
	wait_for requests_number '>= 2'
	prints 'culprit 429' sort -u <(eviction_requests)
	prints 1 grep -c ^Pod/culprit <(events InodeEvictionBlocked)

	api /apis/policy/v1/namespaces/default/poddisruptionbudgets -X DELETE >/dev/null
	wait_for pod_gone culprit
	prints $'culprit 201\nculprit 429' sort -u <(eviction_requests)
	history_is 'map(select(.result | IN("blocked", "evicted"))) | length == 2 and
		(.[0] | .count >= 2 and (.answer | contains("disruption budget"))) and .[1].result == "evicted"'
	history_is 'any(.action == "hold" and .result == "budget" and .count == 1)' default/culprit
	quiet_pods_are_untouched
}

@test "a DaemonSet pod is named" {
	play daemonset
	nobody_goes protected 'pod default/culprit-[a-z0-9]+, which belongs to a DaemonSet'
	wait_for has_event InodeEvictionHeld '^DaemonSet/culprit: '
	logged 'would contain pod default/culprit-.* would fail with EDQUOT'
	prints 1 metric decisions_total workload=culprit action=contain trigger=hard result=observed
	prints '' events InodeContained
}

@test "a host process is named" {
	play host_process
	nobody_goes no_suspect 'cgroup /[^ ]*, which is not a pod'
}

@test "a log shipper that keeps another pod's deleted files open is named, and goes only with --evict-writers" {
	local named='pod default/culprit, which keeps [0-9]+ deleted files open, of pod default/neighbour'
	play shipper
	nobody_goes no_suspect "$named"
	agent_crash_and_return
	wait_for logged "Nobody is evicted.* main holder is $named"
	prints neighbour rank .cause.kept_open.maker.pod
	prints '' eviction_requests

	agent_stop
	agent_start --enforce=evict --evict-writers
	culprit_alone_goes_in_time hard 12
	pod_untouched neighbour
}

@test "a large burst that ends above the thresholds is left alone" {
	play burst
	gate_wait 'done'
	wait_for prints "$(($(permille 400) + 1))" metric pod_inodes pod=culprit location=emptydir
	prints '' eviction_requests
	pod_untouched culprit
	quiet_pods_are_untouched
}

@test "a pod over --pod-inode-limit goes from a node with room" {
	play limit
	culprit_alone_goes limit
	prints '' events InodePressure
}

@test "a pod over its annotation goes, though another holds more" {
	play annotation
	culprit_alone_goes limit
}

@test "a Namespace's limit: a warning at 80%, then its pod goes; outside --enforce-namespaces two are observed" {
	WATCHED_NAMESPACE=kube-public
	local name
	api /api/v1/namespaces/default/events -X DELETE >/dev/null # the last test's culprit was warned too
	audit_from_here
	pod_start culprit -- sh -c 'workload leak /scratch --count 850 --exit &&
		exec workload leak /tmp --count 500 --gate /gates/go'
	for name in one two; do
		NAMESPACE=kube-public pod "$name" -- workload leak /scratch --count 2000
	done | NAMESPACE=kube-public pods_start
	kubectl annotate namespace kube-public nodetally/inode-limit=1500
	agent_start --enforce=evict --enforce-namespaces=default
	for name in one two; do
		wait_for logged "would evict pod kube-public/$name .*limit of 1500, set by its Namespace"
	done
	prints 'one two' rank '[.observed[].pod] | sort | join(" ")'
	on_node "$NODETALLY" rank | grep 'its namespace is not in --enforce-namespaces'

	kubectl annotate namespace default nodetally/inode-limit=1100 nodetally/bytes-limit=1GB
	wait_for has_event BytesLimitInvalid '^Namespace/default: .* is ignored: "1GB" is not'
	wait_for has_event InodeLimitNear '^Pod/culprit: .* 8.% of its limit of 1100, set by its Namespace'
	gate_open go
	wait_for has_event InodeEviction '^Pod/culprit: .*limit of 1100, set by its Namespace'
	wait_for pod_gone culprit
	prints 'culprit 201' eviction_requests
	prints 1 grep -c . <(events InodeLimitNear)
	prints 2 metric evictions_total trigger=limit result=observed
}

@test "without --enforce the agent says whom it would evict; with it, a soft threshold caps the grace" {
	local soft=(--eviction-soft='nodefs.inodesFree<90%' --eviction-max-pod-grace-period=7
		--eviction-soft-grace-period=nodefs.inodesFree=1s)
	prepare steady
	agent_start "${soft[@]}" --eviction-hard='nodefs.inodesFree<5%,memory.available<100Mi'
	scenario_begin
	wait_for logged 'would evict pod default/culprit \(trigger soft\)'
	prints 1 metric evictions_total trigger=soft result=observed
	logged 'signal memory.available is ignored'
	logged "hard threshold of nodefs .* is not above the kubelet's"
	prints '' audit '.[] | select(.verb | IN("get", "list", "watch") | not) | .requestURI'
	pod_untouched culprit

	agent_stop
	agent_start "${soft[@]}" --enforce=evict
	culprit_alone_goes 'soft, grace 7s'
	not logged "is not above the kubelet's"
}

@test "observing, two pods over their limit are both reported, and each counts once" {
	local flags=(--pod-inode-limit=1000 --log-format=json) name
	{
		pod one -- workload leak /scratch --count 1500 --done /gates/one
		pod two -- workload leak /scratch --count 1200 --done /gates/two
	} | pods_start
	gate_wait one
	gate_wait two
	for _ in first restarted; do
		agent_stop KILL
		agent_start "${flags[@]}"
		wait_for logged '"pod":"one"'
		wait_for logged '"pod":"two"'
		agent_log | jq -en '[inputs | select(.action == "evict")] | ., (map(.pod) | sort == ["one", "two"]) and
			all(.result == "observed" and .trigger == "limit" and .namespace == "default" and
				.workload == .pod and .limit == 1000 and .amount > 1200 and (.message | contains("would evict")))'
		prints 2 metric evictions_total trigger=limit result=observed
		for name in one two; do
			prints 1 metric decisions_total "workload=$name" action=evict result=observed
			history_is 'length == 1 and .[0].count == 1' "default/$name"
		done
	done
	on_node "$NODETALLY" history --summary --since 1h |
		grep -x 'Enforcing would have evicted 2 pods of 2 workloads, on 1 node.'

	agent_stop
	agent_cleanup
	agent_start "${flags[@]}" --pin-dir=none
	wait_for history_is 'map(select(.result == "observed")) | length == 2'
	not on_node test -e /sys/fs/bpf/nodetally/nt_history
	pods_delete one two
}

@test "a 500 for two budgets and a 403 from admission are reported, and nobody else goes" {
	prepare standing
	{ budget one && budget two; } | kubectl create -f -
	eviction_fails 500 'more than one PodDisruptionBudget'

	forbid_evictions
	api /apis/policy/v1/namespaces/default/poddisruptionbudgets -X DELETE >/dev/null
	eviction_fails 403 'not today'
}
