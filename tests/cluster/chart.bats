#!/usr/bin/env bats
# One release of the chart, from install to uninstall, with the built image on the real kubelet. Each
# test goes on from where the last one ended.

load helpers
load helpers/chart

OVERUTILIZED=nodetally/overutilized:PreferNoSchedule
FOREIGN=example.com/foreign:PreferNoSchedule
WRITTEN=8000

# Its CPU is requested to the last millicore, and it has no bpffs. The leak is as fast for this disk
# as that of eviction_fast.bats is for its own: 0.4 s from our threshold to the kubelet's. Beside the
# hog, the agent's 50m can leave it waiting for a CPU for more than 0.1 s.
setup_file() {
	local cpus
	cluster_up --inodes 65536
	image_load
	on_node umount /sys/fs/bpf
	kubectl taint node node1 "$FOREIGN"
	kubectl label node node1 canary=first
	kubectl create priorityclass spare --value -1
	cpus=$(api /api/v1/nodes/node1 | jq -r .status.allocatable.cpu)
	{
		pod hog --request "cpu=$((cpus * 1000 - 600))m" -- workload burn --gate /gates/hog
		pod leaker --request cpu=500m -- workload leak /scratch --rate 5000 --gate /gates/leaker
		pod writer --request cpu=50m --host-path /var/written -- \
			workload leak /host --count "$WRITTEN" --rate 1000 --gate /gates/writer --done /gates/written
		pod spare --request cpu=50m --priority-class spare --grace 1
	} | pods_start
}

teardown_file() {
	cluster_down
}

teardown() {
	[[ ${BATS_TEST_COMPLETED:-} ]] || kubectl -n nodetally logs -l app.kubernetes.io/name=nodetally --tail 40 || true
	dump_on_failure
}

has_taint() {
	node_taints | grep -qx "$1"
}

# as_agent METHOD PATH [BODY]: a dry run with the pod's own token. Prints the reply.
as_agent() {
	local type=json
	[[ $1 != PATCH ]] || type=merge-patch+json
	on_network curl -sS --cacert "$CLUSTER_DIR/tls.crt" -H "Authorization: Bearer $TOKEN" \
		-H "Content-Type: application/$type" -X "$1" ${3:+-d "$3"} "https://127.0.0.1$2?dryRun=All"
}

# refused WORDS METHOD PATH [BODY]
refused() {
	local reply
	reply=$(as_agent "${@:2}")
	jq -en --arg words "$1" 'input | .code == 403 and (.message | contains($words))' <<<"$reply" >/dev/null ||
		fail "not refused with '$1': ${*:2}: $reply"
}

allowed() {
	local reply
	reply=$(as_agent "$@")
	jq -en 'input | .kind != "Status" or .status == "Success"' <<<"$reply" >/dev/null ||
		fail "refused: $*: $reply"
}

# taint_patch NODE KEY EFFECT: adds that taint to those that the node has.
taint_patch() {
	api "/api/v1/nodes/$1" | jq -c --arg key "$2" --arg effect "$3" \
		'{spec: {taints: (.spec.taints + [{key: $key, effect: $effect}])}}'
}

# eviction_of POD [FILTER]: as the agent writes it, changed by that jq filter.
eviction_of() {
	jq -cn --arg name "$1" --arg uid "$(pod_uid "$1" 2>/dev/null)" '{apiVersion: "policy/v1",
		kind: "Eviction", metadata: {name: $name, labels: {"nodetally/confined": "true"}},
		deleteOptions: {preconditions: {uid: $uid}}} | '"${2:-.}"
}

# eviction_refused WORDS POD [FILTER]
eviction_refused() {
	refused "$1" POST "/api/v1/namespaces/default/pods/$2/eviction" "$(eviction_of "${@:2}")"
}

# status_of PATH: as another host gets it.
status_of() {
	agent_get "$1" --no-fail -o /dev/null -w '%{http_code}'
}

lease_for() {
	echo "{\"metadata\": {\"name\": \"$1\"}, \"spec\": {\"holderIdentity\": \"$2\"}}"
}

# finds QUERY: Prometheus has data for it at some time since $SCRAPED_SINCE. Not just now, since one
# scrape that overruns its second ends every series until the next.
finds() {
	on_network curl -fsS http://127.0.0.1:9090/api/v1/query_range --data-urlencode "query=$1" \
		-d "start=$SCRAPED_SINCE" -d "end=$EPOCHSECONDS" -d step=1 |
		jq -en 'input | any(.data.result[].values[]; .[1] != "NaN")' >/dev/null || fail "no data for: $1"
}

@test "by default the pod starts on a full node, counts, and may write nothing" {
	chart_apply
	wait_for agent_pod_serves
	pod_gone spare
	pod_untouched hog
	prints "$(metric node_allocatable resource=cpu)" metric node_requested resource=cpu
	holds "$(metric pod_inodes pod=leaker location=layer) > 0"
	prints 0 metric enforcing
	agent_pod_exec rank | grep default/leaker
	agent_pod_exec rank | grep "The kubelet's, by its /configz: hard 5.0%"
	agent_pod_exec doctor

	TOKEN=$(agent_pod_token)
	refused 'cannot patch' PATCH /api/v1/nodes/node1 '{}'
	eviction_refused 'cannot create' hog
	refused 'cannot create' POST /api/v1/namespaces/default/events '{}'
}

@test "the network gets the metrics and the probes, and the ranking only through kubectl" {
	local page
	wait_for agent_pod_serves
	for page in metrics=200 healthz=200 readyz=200 v1/rank=403 v1/%72ank=403 =403; do
		prints "${page#*=}" status_of "/${page%=*}"
	done
	agent_get /v1/rank --no-fail -H 'X-Forwarded-For: 127.0.0.1' | grep 'kubectl port-forward'
	run on_network "$NODETALLY" rank --agent "$AGENT_ADDRESS"
	[[ $status == 2 && $output == *'kubectl port-forward'* ]]

	agent_pod_exec top | grep default/leaker
	daemon_start forward kubectl --kubeconfig "$KUBECONFIG" -n nodetally port-forward daemonset/nodetally 9000:9478
	wait_for on_network "$NODETALLY" rank --agent 127.0.0.1:9000
	daemon_stop forward
	kubectl -n nodetally get networkpolicy nodetally
}

@test "with both switches on, it taints the busy node and evicts the leaker alone" {
	local old limit
	old=$(agent_pod .metadata.uid)
	chart_apply --set enforce.evict=true,enforce.taint=true \
		--set config.taint-after=1s,config.taint-clear-after=1h,config.taint-severe= \
		--set 'config.taint-high=cpu.usage>50%'
	wait_for agent_pod_serves "$old"
	gate_open hog
	wait_for has_taint "$OVERUTILIZED"

	inode_watch_start
	gate_open leaker
	wait_for pod_gone leaker
	holds "$(inode_watch_result lowest_percent) >= 5"
	kubectl -n nodetally logs daemonset/nodetally | grep 'froze pod default/leaker'
	pod_untouched hog
	pod_untouched writer
	pods_delete hog
	kubectl get events -o json | jq -en 'input | any(.items[];
		.involvedObject.name == "leaker" and .source.component == "nodetally")'

	prints 0 agent_pod '.status.containerStatuses[0].restartCount'
	limit=$(agent_pod '.spec.containers[0].resources.limits.memory' | numfmt --from=auto)
	cat "$(pod_memory_cgroup "$(agent_pod .metadata.uid)")"/memory.{max,limit_in_bytes} 2>/dev/null |
		grep -x "$limit"
}

@test "the policies hold that token to its own node, its keys and PreferNoSchedule" {
	local own=/api/v1/nodes/node1 leases=/apis/coordination.k8s.io/v1/namespaces/nodetally/leases
	local key=nodetally/overutilized-severe heat='{"metadata": {"annotations": {"nodetally/heat": "99"}}}'
	TOKEN=$(agent_pod_token)
	kubectl create -f - <<<'{"apiVersion": "v1", "kind": "Node",
		"metadata": {"name": "node2", "labels": {"kubernetes.io/os": "other"}}}'
	pod distant --node node2 | kubectl create -f -

	allowed PATCH $own "$(taint_patch node1 $key PreferNoSchedule)"
	wait_for refused 'only the Node that it runs on' PATCH /api/v1/nodes/node2 \
		"$(taint_patch node2 $key PreferNoSchedule)"
	refused 'only its own' PATCH $own "$(taint_patch node1 $key NoSchedule)"
	refused 'only its own' PATCH $own "$(taint_patch node1 example.com/other PreferNoSchedule)"
	refused 'only its own' PATCH $own '{"spec": {"taints": null}}'
	refused 'nothing else in its spec' PATCH $own '{"spec": {"unschedulable": true}}'
	refused 'nothing else in its metadata' PATCH $own '{"metadata": {"labels": {"a": "b"}}}'

	allowed POST $leases "$(lease_for nodetally-taint-7 node1)"
	refused 'only the Leases of the Node' POST $leases "$(lease_for nodetally-taint-7 node2)"
	refused 'only Leases named' POST $leases "$(lease_for leader node1)"

	for name in nodetally-taint-7{,-claim}; do
		lease_for "$name" node2 | api "$leases" --json @- -o /dev/null
		refused 'only the Leases of the Node' PATCH "$leases/$name" "$heat"
		refused 'only the Leases of the Node' PATCH "$leases/$name" '{"spec": {"holderIdentity": "node1"}}'
	done
	refused 'only the Leases of the Node' DELETE $leases/nodetally-taint-7
	allowed DELETE $leases/nodetally-taint-7-claim
	lease_for nodetally-taint-8 node1 | api "$leases" --json @- -o /dev/null
	allowed PATCH $leases/nodetally-taint-8 "$heat"
	refused 'only the Leases of the Node' PATCH $leases/nodetally-taint-8 '{"spec": {"holderIdentity": "node2"}}'
	kubectl -n nodetally delete lease nodetally-taint-{7,7-claim,8}
}

@test "and to evicting the pods of its own node, while others evict as before" {
	local pods=/api/v1/namespaces/default/pods unlabelled='del(.metadata.labels)'
	TOKEN=$(agent_pod_token)
	allowed POST $pods/writer/eviction "$(eviction_of writer)"
	wait_for 30 eviction_refused 'only pods of the node' distant
	eviction_refused 'need the label' distant "$unlabelled"
	eviction_refused 'need the label' distant '.metadata.labels = {other: "label"}'
	eviction_refused 'by its UID' writer 'del(.deleteOptions)'
	eviction_refused 'by its UID' writer '.deleteOptions.preconditions.uid = "of-a-namesake"'
	as_agent POST $pods/absent/eviction "$(eviction_of absent)" | jq -en 'input.code == 404'

	TOKEN=$(kubectl -n nodetally create token nodetally)
	eviction_refused 'nodetally may' writer # both policies refuse it
	eviction_refused 'names no node' absent

	TOKEN=$(<"$CLUSTER_DIR/admin.token")
	allowed POST $pods/distant/eviction "$(eviction_of distant "$unlabelled")"
	allowed POST $pods/distant/eviction "$(eviction_of distant)"
	kubectl delete --force pod/distant node/node2
}

@test "Prometheus scrapes the pod, and every query of the dashboard and the alerts has data" {
	local config=$CLUSTER_DIR/prometheus.yaml rules=$CLUSTER_DIR/alerts.yaml query queries
	wait_for agent_pod_serves
	daemon_start files "$WORKLOAD" leak /var/tmp/files --rate 30
	daemon_start bytes "$WORKLOAD" write /var/tmp/bytes --rate 2Mi
	sed 's/interval: .*/interval: 1s/' "$CHART/files/alerts.yaml" >"$rules"
	# Debian builds Prometheus without Kubernetes discovery, so the target is given to it.
	sed "s|- helm/.*|- $rules|; s|15s|1s|; /kubernetes_sd_configs/,/ label: /c\\
    static_configs: [{targets: ['$AGENT_ADDRESS'], labels: {__meta_kubernetes_pod_node_name: node1}}]" \
		"$CHECKOUT/deploy/prometheus.yaml" >"$config"
	SCRAPED_SINCE=$EPOCHSECONDS
	daemon_start prometheus prometheus --config.file "$config" --storage.tsdb.path /run/prometheus \
		--web.listen-address 127.0.0.1:9090
	wait_for finds 'rate(nodetally_pod_cpu_seconds_total{instance="node1",namespace="default",pod="writer"}[1m])'
	finds 'up{job="nodetally"} == 1'

	mapfile -t queries < <(jq -r '.panels[].targets[]?.expr |
		gsub("\\$instance"; "node1") | gsub("\\$__rate_interval"; "1m")' "$CHART/files/dashboard.json"
		grep -oP '(?<=[ (])nodetally_\w+(\{[^}]*\})?' "$rules" |
			sed '/last_decision/s/,result="failed"//') # no request has failed here
	holds "${#queries[@]} > 30"
	wait_for finds 'workload:nodetally_pod_inodes:top and workload:nodetally_pod_bytes:top'
	wait_for finds 'count(count by (resource) (nodetally_climb_rate)) == 2'
	for query in "${queries[@]}"; do
		# Nothing is contained on this node. tests/deploy/timelines.py finds these series.
		[[ ! $query =~ _contained|_creates_refused|_last_refusal|containment_available ]] ||
			query="absent($query)"
		finds "$query"
	done
	daemon_stop files
	daemon_stop bytes
	on_node rm -r /var/tmp/files /var/tmp/bytes
	daemon_stop prometheus KILL
}

@test "a rolling update loses no count, and leaves the taints and the Lease as they are" {
	local old maps taints lease version
	old=$(agent_pod .metadata.uid)
	maps=$(pinned_objects | grep ^map)
	taints=$(node_taints)
	lease=$(cap_leases | grep .)
	version=$(api /api/v1/nodes | jq -r .metadata.resourceVersion)

	# No walk could give these back to their pod: they are in a hostPath.
	gate_open writer
	chart_apply --set nodeSelector.canary=first --set 'config.taint-high=requests.cpu>1%'
	wait_for agent_pod_serves "$old"
	gate_wait written
	prints "$WRITTEN" metric pod_inodes pod=writer location=elsewhere
	[[ $(pinned_objects | grep ^map) == "$maps" ]]

	prints "$taints" node_taints
	prints "$lease" cap_leases
	kubectl label node node1 history=ends
	api "/api/v1/nodes?watch=1&timeoutSeconds=1&resourceVersion=$version" | jq -es --arg taints "$taints" \
		'map([.object.spec.taints[] | "\(.key):\(.effect)"] | sort | join("\n")) | unique == [$taints]'
}

@test "a node that the DaemonSet leaves is left clean" {
	local objects
	objects=$(pinned_objects | grep .)
	kubectl label node node1 canary-
	wait_for objects_gone "$objects"
	prints "$FOREIGN" node_taints
	prints '' cap_leases
	kubectl label node node1 canary=first
}

@test "turning taints off takes them away, and a new prefix is refused until then" {
	wait_for has_taint "$OVERUTILIZED"
	run chart_apply --set config.taint-prefix=example.com/
	[[ $status != 0 && $output == *'would strand the taints under nodetally/'* ]]

	chart_apply --set enforce.taint=false
	prints "$FOREIGN" node_taints
	prints '' cap_leases
}

@test "so does a rollback to the revision that only observed" {
	chart_apply --set enforce.taint=true
	wait_for has_taint "$OVERUTILIZED"
	helm rollback nodetally 1 -n nodetally
	prints "$FOREIGN" node_taints
	prints '' cap_leases
}

@test "an uninstall leaves no taint, Lease, pin, program or object" {
	local objects kinds=pods,jobs,daemonsets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings
	chart_apply --set enforce.taint=true,config.taint-after=1s --set 'config.taint-high=requests.cpu>1%'
	wait_for has_taint "$OVERUTILIZED"
	objects=$(pinned_objects)
	grep -q ^prog <<<"$objects"

	helm uninstall nodetally -n nodetally
	prints "$FOREIGN" node_taints
	prints '' cap_leases
	wait_for objects_gone "$objects"
	[[ ! -e $NODE_ROOT$PIN_DIR ]]
	wait_for prints '' kubectl get -A -l app.kubernetes.io/name=nodetally -o name \
		"$kinds,networkpolicies,validatingadmissionpolicies,validatingadmissionpolicybindings"
}

@test "the plain manifest runs, and deleting its namespace leaves no program" {
	local objects
	kubectl apply -f "$CHECKOUT/deploy/nodetally.yaml"
	wait_for agent_pod_serves
	objects=$(pinned_objects | grep .)
	kubectl delete --wait=false namespace nodetally
	wait_for objects_gone "$objects"
}

@test "an agent that cannot ask about its DaemonSet keeps its pins" {
	agent_start --daemonset absent
	cluster stop apiserver
	agent_stop
	prints 0 daemon_status agent
	agent_log | grep 'cannot read the DaemonSet absent, so pins and taints stay'
	pinned_objects | grep ^prog
}
