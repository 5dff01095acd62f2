# shellcheck shell=bash
# shellcheck disable=SC2120 # many of these take arguments that are optional
# Node objects n1, n2... with no kubelet, each with a real agent. They share one machine's CPUs, so
# what makes one hot is the requests of a pod that is bound to it.

FLEET_FLAGS=(--enforce taint --pin-dir none --taint-after 0s --taint-clear-after 0s
	--taint-high 'requests.cpu>50%' --taint-severe 'requests.cpu>80%' --max-tainted 25%)
LEASES=/apis/coordination.k8s.io/v1/namespaces/default/leases

# api_send METHOD PATH [CURL_OPTION...]: with the JSON on standard input. A PATCH is a JSON patch.
api_send() {
	local type=json
	[[ $1 != PATCH ]] || type=json-patch+json
	api "$2" -X "$1" -H "Content-Type: application/$type" --data-binary @- -o /dev/null "${@:3}"
}

# nodes_create FIRST LAST: each has 100 CPUs, and one taint so that there is a list to append to.
nodes_create() {
	jq -nc "range($1; $2 + 1)"' | {apiVersion: "v1", kind: "Node", metadata: {name: "n\(.)"},
		spec: {taints: [{key: "example.com/base", effect: "PreferNoSchedule"}]},
		status: {allocatable: {cpu: "100", memory: "100Gi", pods: "110"},
			conditions: [{type: "Ready", status: "True"}]}}' |
		kubectl create --validate=false -f - >/dev/null
}

# node_heat NODE PERCENT: requests that much more of its CPU.
node_heat() {
	pod "hot-$1-$2" --node "$1" --request "cpu=$2" --label "heats=$1" |
		api_send POST /api/v1/namespaces/default/pods
}

node_cool() {
	api "/api/v1/namespaces/default/pods?labelSelector=heats=$1&gracePeriodSeconds=0" \
		-X DELETE -o /dev/null
}

# taint_add NODE KEY [EFFECT]: appends it in one step, as a careful controller would.
taint_add() {
	api_send PATCH "/api/v1/nodes/$1" <<<"[{\"op\": \"add\", \"path\": \"/spec/taints/-\",
		\"value\": {\"key\": \"$2\", \"effect\": \"${3:-PreferNoSchedule}\"}}]"
}

# own_taints NODE: without their prefix and effect, on one line.
own_taints() {
	local taints
	taints=$(node_taints "$1") || return
	sed -n 's|^nodetally/\(.*\):PreferNoSchedule$|\1|p' <<<"$taints" | LC_ALL=C sort | xargs
}

# fleet_spawn NODE [FLAG...]
fleet_spawn() {
	daemon_start "agent-$1" "$NODETALLY" run --node-name "$1" "${FLEET_FLAGS[@]}" \
		--kubeconfig "$CLUSTER_DIR/agent.conf" --listen "127.0.0.1:$((9500 + ${1#n}))" "${@:2}"
}

# fleet_ask NODE COMMAND...: runs agent_get or metric against that node's agent.
fleet_ask() {
	AGENT_ADDRESS=127.0.0.1:$((9500 + ${1#n})) "${@:2}"
}

# fleet_start NODE [FLAG...]: returns once it is ready.
fleet_start() {
	fleet_spawn "$@" && wait_for fleet_ask "$1" agent_get /readyz -o /dev/null
}

tainted_nodes() {
	api /api/v1/nodes | jq -r '.items[] |
		select(any(.spec.taints[]?; .key | startswith("nodetally/over"))) | .metadata.name' | sort
}

# Of the fleet's slots.
lease_holders() {
	api "$LEASES?labelSelector=nodetally/slot" |
		jq -r '.items[] | select(.metadata.name | endswith("-claim") | not).spec.holderIdentity' | sort
}

# node_events REASON [NODE]: "NODE MESSAGE" for each.
node_events() {
	api "/api/v1/namespaces/default/events?fieldSelector=reason=$1${2:+,involvedObject.name=$2}" |
		jq -r '.items[] | "\(.involvedObject.name) \(.message)"'
}

capped_nodes() {
	node_events TaintCapped | cut -d ' ' -f 1 | sort -u | wc -l
}

# audit_mark, then audit_since: "VERB RESOURCE" for each request that the agents have begun since.
audit_mark() {
	AUDIT_MARK=$(wc -l <"$CLUSTER_DIR/log/audit")
}

audit_since() {
	tail -n "+$((AUDIT_MARK + 1))" "$CLUSTER_DIR/log/audit" | jq -Rr 'fromjson? |
		select(.verb != "watch" or .stage == "ResponseStarted") | "\(.verb) \(.objectRef.resource)"'
}

# history_start: records every state that every Node goes through, in the API server's order.
history_start() {
	wait_for history_records
}

# A busy API server may refuse the watch, or end it while it sends the first states.
history_records() {
	if ! daemon_running history; then
		: >"$CLUSTER_DIR/log/history"
		daemon_start history kubectl get --raw '/api/v1/nodes?watch=true'
	fi
	history_catch_up 10 || { daemon_stop history && false; }
}

# history_catch_up [SECONDS]
history_catch_up() {
	local node mark=mark-$RANDOM$RANDOM
	node=$(api '/api/v1/nodes?limit=1' | jq -r '.items[0].metadata.name')
	api_send PATCH "/api/v1/nodes/$node" \
		<<<"[{\"op\": \"add\", \"path\": \"/metadata/annotations\", \"value\": {\"mark\": \"$mark\"}}]"
	wait_for "$@" grep -q "$mark" "$CLUSTER_DIR/log/history"
}

# history_result: ends the recording, and prints
#   peak     the most nodes that had a load taint at one moment
#   changes  how often a node's own taints changed
#   erased   how often another writer's taint went away or was altered
history_result() {
	history_catch_up && daemon_stop history || return
	jq -nR 'def own: map(select(.key | startswith("nodetally/")));
		reduce (inputs | fromjson?) as $event ({peak: 0, changes: 0, erased: 0, nodes: {}};
			$event.object.metadata.name as $name | ($event.object.spec.taints // []) as $now |
			(.nodes[$name] // $now) as $before |
			.erased += ($before - ($before | own) - $now | length) |
			.changes += (if ($before | own) == ($now | own) then 0 else 1 end) |
			.nodes[$name] = (if $event.type == "DELETED" then null else $now end) |
			.peak = ([.peak, ([.nodes[] | select(any(.[]?; .key | startswith("nodetally/over")))] |
				length)] | max)) | del(.nodes)' "$CLUSTER_DIR/log/history"
}

# history_shows FILTER: of that result.
history_shows() {
	local result
	result=$(history_result) && holds "$result | $1"
}

# racer_start NODE...: another writer adds taints to them, one after another, until racer_stop.
racer_start() {
	rm -f "$CLUSTER_DIR/racer.stop"
	: >"$CLUSTER_DIR/racer.added"
	racer_run "$@" 3>&- &
	RACER_PID=$!
}

racer_run() {
	local node round=0
	while ((++round)); do
		for node; do
			[[ ! -e $CLUSTER_DIR/racer.stop ]] || return 0
			taint_add "$node" "example.com/racer-$BASHPID-$round" || return
			echo "$node" >>"$CLUSTER_DIR/racer.added"
		done
	done
}

racer_stop() {
	touch "$CLUSTER_DIR/racer.stop"
	[[ -z ${RACER_PID:-} ]] || wait "$RACER_PID" || return
	RACER_PID=
}
