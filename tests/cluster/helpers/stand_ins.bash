# shellcheck shell=bash
# More nodes for --cluster: n1, n2... behind the real API server, each with a real agent on a disk of
# its own. fleet/kubelet.py stands in for their kubelets' port-forward. It needs helpers/fleet.
#
#	cluster_up "${STAND_IN_CLUSTER[@]}"
#	stand_ins_create 1 2
#	chart_apply             # or any DaemonSet of the chart: its pods are what is found
#	stand_in_pods_run 2
#	stand_in_agent n1 && stand_in_agent n2
#	from_workstation "$NODETALLY" rank --cluster

# Nothing renews their Leases, so this controller would declare them dead.
# shellcheck disable=SC2034 # for the tests
STAND_IN_CLUSTER=(--arg 'controllers=--controllers=*,-node-lifecycle-controller')
AGENT_PODS='/api/v1/pods?labelSelector=app.kubernetes.io/component=agent'

# api_send_all METHOD CONTENT_TYPE: each {path, body} on standard input, over one connection.
api_send_all() {
	jq -r --arg method "$1" --arg type "$2" --arg ca "$CLUSTER_DIR/tls.crt" \
		--rawfile token "$CLUSTER_DIR/admin.token" '"next\nurl = https://127.0.0.1\(.path)
		cacert = \($ca | tojson)\noauth2-bearer = \($token)\nfail\noutput = /dev/null
		request = \($method)\nheader = \"Content-Type: \($type)\"\ndata = \(.body | tojson | tojson)"' |
		sed 1d | on_network curl -sS --fail-early --config -
}

# stand_ins_create FIRST LAST: their taint keeps off all but DaemonSets that tolerate everything.
stand_ins_create() {
	mkdir -p "$CLUSTER_DIR/stand-ins"
	daemon_running stand-ins ||
		daemon_start stand-ins python3 -B "$CHECKOUT/tests/cluster/fleet/kubelet.py" "$CLUSTER_DIR"
	jq -nc "range($1; $2 + 1)"' | {path: "/api/v1/nodes", body: {
		metadata: {name: "n\(.)", labels: {"kubernetes.io/os": "linux", "stand-in": "true"}},
		spec: {taints: [{key: "example.com/stand-in", effect: "NoSchedule"}]},
		status: {allocatable: {cpu: "100", memory: "100Gi", pods: "110"},
			addresses: [{type: "InternalIP", address: "127.1.\(. / 256 | floor).\(. % 256)"}],
			daemonEndpoints: {kubeletEndpoint: {Port: 10350}},
			conditions: [{type: "Ready", status: "True"}]}}}' | api_send_all POST application/json &&
		wait_for grep -q listening "$CLUSTER_DIR/log/stand-ins"
}

stand_in_pods() {
	api "$AGENT_PODS" | jq -c '.items[] | select(.spec.nodeName // "" | test("^n[0-9]+$"))'
}

stand_in_pods_are() {
	[[ $(stand_in_pods | wc -l) == "$1" ]]
}

# stand_in_pods_run COUNT: waits until that many agents' pods are bound to them, and says they run.
stand_in_pods_run() {
	wait_for stand_in_pods_are "$1" || return
	stand_in_pods | jq -c '{
		path: "/api/v1/namespaces/\(.metadata.namespace)/pods/\(.metadata.name)/status",
		body: {status: {phase: "Running", conditions: [{type: "Ready", status: "True"}],
			containerStatuses: [{name: "nodetally", ready: true, state: {running: {}}}]}}}' |
		api_send_all PATCH application/merge-patch+json
}

# stand_in_acts NODE [JSON]: see fleet/kubelet.py. With no JSON it relays as usual again.
stand_in_acts() {
	echo "${2:-"{}"}" >"$CLUSTER_DIR/stand-ins/$1"
}

# stand_in_disk NODE [INODES]: an ext4 in memory, on /var/nodes/NODE of the real node.
stand_in_disk() {
	# shellcheck disable=SC2016 # for the inner shell
	on_node bash -ec 'source "$0"; machine_disk ext4 "$2" "/var/nodes/$1" 1Gi
		mkdir -p "/var/nodes/$1"/{kubelet/pods,logs} "$(findmnt -fnt cgroup2 -o TARGET)/$1"' \
		"$TOOLS/cluster.d/machine.sh" "$1" "${2:-16384}"
}

# stand_in_agent NODE [FLAG...]: it observes, and serves as the chart's does. Makes a disk if need be.
stand_in_agent() {
	local root=/var/nodes/$1 cgroups
	# shellcheck disable=SC2034 # fleet_spawn reads it
	local FLEET_FLAGS=(--pin-dir none --remote-pages monitoring)
	[[ -d $NODE_ROOT$root ]] || stand_in_disk "$1" || return
	cgroups=$(on_node findmnt -fnt cgroup2 -o TARGET) || return
	fleet_start "$1" --kubelet-dir "$root/kubelet" --pod-log-dir "$root/logs" --imagefs "$root" \
		--cgroup-root "$cgroups/$1" "${@:2}"
}

# stand_in_pod NODE NAME [OPTION...]: creates a pod as `pod` would, of which nothing runs. Prints the
# path of its emptyDir on the real node, for: on_node "$WORKLOAD" leak "$path" --count 100 --exit
stand_in_pod() {
	local uid path
	pod "$2" --node "$1" "${@:3}" | api_send POST "/api/v1/namespaces/${NAMESPACE:-default}/pods" &&
		uid=$(pod_uid "$2") || return
	path=/var/nodes/$1/kubelet/pods/$uid/volumes/kubernetes.io~empty-dir/scratch
	mkdir -p "$NODE_ROOT$path" && echo "$path"
}

# from_workstation COMMAND...: with a route to the API server, and none of root's capabilities.
from_workstation() {
	on_network setpriv --bounding-set=-all --inh-caps=-all "$@"
}
