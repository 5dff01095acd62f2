# shellcheck shell=bash
# What the eviction tests share: running a scenario, and reading what the agent did about it.

# shellcheck source=tests/cluster/scenarios.bash
source "$CHECKOUT/tests/cluster/scenarios.bash"

# prepare SCENARIO: up to the point where only the agent is missing.
prepare() {
	api /api/v1/namespaces/default/events -X DELETE >/dev/null
	audit_from_here
	WATCHED=$(scenario_dir "$1")
	scenario_prepare "$1"
}

# stage SCENARIO [AGENT_FLAG...]: up to the point where the culprit is let loose.
stage() {
	local flags
	prepare "$1"
	mapfile -t flags < <(scenario_agent_flags "$1")
	agent_start --enforce=evict "${flags[@]}" "${@:2}"
	scenario_fill
	scenario_part prelude
	inode_watch_start "$WATCHED"
}

play() {
	stage "$@"
	scenario_begin
	scenario_part interlude
}

eviction_teardown() {
	dump_on_failure
	cluster signal apiserver CONT
	cluster signal kubelet CONT
	agent_stop
	agent_cleanup
	daemon_stop inode-watch
	scenario_clear
}

audit_from_here() {
	AUDIT_FROM=$(($(wc -l <"$CLUSTER_DIR/log/audit") + 1))
}

# The agent's requests in this test, as the API server saw them.
audit() {
	tail -n "+$AUDIT_FROM" "$CLUSTER_DIR/log/audit" | jq -rs "$1"
}

# "POD STATUS" for each request to evict.
eviction_requests() {
	audit '.[] | select(.objectRef.subresource == "eviction") |
		"\(.objectRef.name) \(.responseStatus.code)"'
}

# requests_number COMPARISON
requests_number() {
	holds "$(eviction_requests | wc -l) $1"
}

# has_event REASON PATTERN
has_event() {
	events "$1" | grep -E "$2" >/dev/null || fail "no $1 Event matches $2: $(events "$1")"
}

# rank FILTER: of the first filesystem. Fails if jq gives null or false.
rank() {
	agent_get /v1/rank | jq -enr "input.filesystems[0] | $1"
}

# reason_of POD: why it would go or stay.
reason_of() {
	rank ".holders[] | select(.pod == \"$1\").reason"
}

eviction_is_forbidden() {
	local body='{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "large"}}'
	[[ $(api '/api/v1/namespaces/default/pods/large/eviction?dryRun=All' --json "$body" 2>&1) == *403* ]]
}

# For the rest of the cluster's life.
forbid_evictions() {
	kubectl create -f - <<END
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-evictions}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  validations:
  - {expression: "false", reason: Forbidden, message: not today}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-evictions}
spec: {policyName: no-evictions, validationActions: [Deny]}
END
	wait_for eviction_is_forbidden
}

logged() {
	agent_log | grep -E "$1" >/dev/null || fail "the agent has not logged $1"
}

quiet_pods_are_untouched() {
	local name
	for name in "${QUIET_PODS[@]}"; do
		pod_untouched "$name" || return
	done
	prints '' events Evicted # the kubelet's
}

never_under_5_percent() {
	holds "$(inode_watch_result lowest_percent) >= 5"
}

# culprit_alone_goes TRIGGER_PATTERN
culprit_alone_goes() {
	wait_for requests_number '> 0'
	prints 'culprit 201' eviction_requests
	wait_for has_event InodeEviction "^Pod/culprit: Evicted pod default/culprit \(trigger ($1)[,)]"
	wait_for pod_gone culprit
	prints 'culprit 201' eviction_requests
	quiet_pods_are_untouched
}

# culprit_alone_goes_in_time TRIGGER_PATTERN [PERCENT_FREE]: and that holds until its inodes are back.
culprit_alone_goes_in_time() {
	culprit_alone_goes "$1"
	wait_for percent_free_is "> ${2:-80}" "$WATCHED"
	prints 'culprit 201' eviction_requests
	quiet_pods_are_untouched
	never_under_5_percent
}

# replicas_alone_go COUNT: the Deployment of so many is blamed, and loses pods until there is room.
replicas_alone_go() {
	local victim
	wait_for requests_number '> 0'
	read -r victim _ < <(eviction_requests)
	[[ $victim == culprit-* ]] || fail "$victim was evicted"
	wait_for has_event InodeEviction \
		"^Pod/$victim: .*\(trigger hard,.* Deployment default/culprit gained .* in $1 pods\."
	wait_for pod_gone "$victim"
	wait_for percent_free_is '> 8'
	not grep -Ev '^culprit-[a-z0-9-]+ 201$' <(eviction_requests)
	quiet_pods_are_untouched
	never_under_5_percent
}

# has_decided HELD_REASON: rightly or not, so that a wrong eviction fails a test at once.
has_decided() {
	prints 1 metric eviction_held fs=nodefs "reason=$1" || pod_field large .metadata.deletionTimestamp ||
		pod_gone large
}

# The node's cgroups that are set to be frozen.
frozen_cgroups() {
	find "$NODE_ROOT/sys/fs/cgroup/" -ignore_readdir_race -name cgroup.freeze \
		-exec grep -slx 1 {} + || true
}

# is_frozen POD: its tasks have stopped, by its containers' cgroups, and no other cgroup is frozen.
is_frozen() {
	local uid file files
	uid=$(pod_uid "$1") || return
	mapfile -t files < <(frozen_cgroups)
	((${#files[@]})) || fail "nothing is frozen" || return
	for file in "${files[@]}"; do
		[[ $file == */pod$uid/*/cgroup.freeze ]] || fail "frozen: $file" || return
		grep -qx 'frozen 1' "${file%/*}/cgroup.events" || fail "still running: $file" || return
	done
}

# culprit_runs_on: nothing is frozen, and it takes another 2%.
culprit_runs_on() {
	local free
	prints '' frozen_cgroups
	free=$(inodes_free)
	wait_for free_is_under $((free - $(permille 20)))
}

free_is_under() {
	(($(inodes_free) < $1))
}

# nobody_goes HELD_REASON CAUSE_PATTERN: under the hard threshold, the cause is named instead.
nobody_goes() {
	gate_wait 'done'
	percent_free_is '< 8'
	wait_for has_decided "$1"
	quiet_pods_are_untouched
	wait_for has_event InodeEvictionHeld "^Node/node1: .*Nobody is evicted.* main holder is $2"
	logged "Nobody is evicted.* main holder is $2"
	agent_get /v1/rank | grep -E "main holder is $2" >/dev/null
	prints '' audit '.[] | select(.objectRef.subresource == "eviction" and
		.responseStatus.code < 300) | .objectRef.name'
	quiet_pods_are_untouched
}
