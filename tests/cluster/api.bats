#!/usr/bin/env bats
# The agent's picture of its node, through resizes and through faults of the real API server.
# It runs as a service account with only the rights that docs/api.md lists as needed.

load helpers
load helpers/fleet

FLAGS=(--log-level debug --taint-after 0s --taint-clear-after 0s --taint-severe ''
	--taint-high 'requests.pods>0%')

setup_file() {
	cluster_up
	kubectl create -f - <<END
{"apiVersion": "v1", "kind": "List", "items": [
 {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "agent"}},
 {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "agent"},
  "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]},
   {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch", "get", "patch"]},
   {"apiGroups": [""], "resources": ["events", "pods/eviction"], "verbs": ["create"]},
   {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["list", "create", "patch", "delete"]}]}]}
END
	kubectl create clusterrolebinding agent --clusterrole agent --serviceaccount default:agent
	token_issue first
}

teardown_file() {
	cluster_down
}

setup() {
	kubeconfig '{}' '{tokenFile: "token"}'
}

teardown() {
	dump_on_failure
	cluster signal apiserver CONT || cluster start apiserver
	agent_stop
	agent_cleanup
	api '/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName=n1&gracePeriodSeconds=0' \
		-X DELETE -o /dev/null
	kubectl delete node n1 --ignore-not-found
	pods_delete
	not grep -F -f "$CLUSTER_DIR/tokens-issued" "$CLUSTER_DIR/log/agent"
}

# token_issue SECRET: replaces the token file, as the kubelet does. Deleting SECRET revokes it.
token_issue() {
	kubectl create secret generic "$1"
	kubectl create token agent --bound-object-kind Secret --bound-object-name "$1" \
		>"$CLUSTER_DIR/token.new"
	cut -d . -f 3 "$CLUSTER_DIR/token.new" >>"$CLUSTER_DIR/tokens-issued"
	mv "$CLUSTER_DIR/token.new" "$CLUSTER_DIR/token"
}

# kubeconfig CLUSTER USER: each a jq object.
kubeconfig() {
	jq -n '{"current-context": "c", contexts: [{name: "c", context: {cluster: "c", user: "u"}}],
		clusters: [{name: "c", cluster: ({server: "https://127.0.0.1",
			"certificate-authority": "tls.crt"} + '"$1"')}],
		users: [{name: "u", user: '"$2"'}]}' >"$CLUSTER_DIR/agent.conf"
}

start() {
	agent_start "${FLAGS[@]}" "$@"
}

logged() {
	agent_log | grep -F -- "$1"
}

# start_capped MIB: for the node n1, with that much more memory than it has before it sees any pod.
start_capped() {
	local pid kib
	cluster signal apiserver STOP
	agent_spawn "${FLAGS[@]}" --node-name n1
	wait_for agent_get /healthz
	pid=$(daemon_pid agent)
	kib=$(awk '$1 == "VmData:" { print $2 }' "$NODE_ROOT/proc/$pid/status")
	on_node prlimit --pid "$pid" --data=$(((kib << 10) + ($1 << 20)))
	cluster signal apiserver CONT
}

cpu_requested() {
	metric node_requested resource=cpu
}

# Its image does not exist, so it costs the node nothing.
pod_bind() {
	pod "$@" --edit '.spec.containers[0].image = "absent"' |
		api_send POST /api/v1/namespaces/default/pods
}

# bulky_bind NAME...: each would take 1 MB of the agent's memory if it were kept whole.
#
# The bulk is one long string. Labels are too slow: each is an entry of managedFields, and with 25,000
# every write of the pod takes the API server seconds. A kubelet's status updates are such writes, so
# large pods go to n1, which has no kubelet.
bulky_bind() {
	local name
	pod NAME --node n1 --request cpu=1m --edit '.spec.volumes +=
		[{name: "bulk", persistentVolumeClaim: {claimName: ("x" * 1000000)}}]' >"$BATS_TEST_TMPDIR/bulky"
	for name; do
		sed "s/NAME/$name/g" "$BATS_TEST_TMPDIR/bulky" | api_send POST /api/v1/namespaces/default/pods
	done
}

pod_remove() {
	api "/api/v1/namespaces/default/pods/$1?gracePeriodSeconds=0" -X DELETE -o /dev/null
}

resize() {
	api_send PATCH /api/v1/namespaces/default/pods/app/resize <<<"[{\"op\": \"replace\",
		\"path\": \"/spec/containers/0/resources/requests/cpu\", \"value\": \"$1\"}]"
}

resized_to() {
	prints "$1" pod_field app '.status.containerStatuses[0].resources.requests.cpu'
}

# pod_verbs VERBS: what the agent may do with pods.
pod_verbs() {
	api_send PATCH /apis/rbac.authorization.k8s.io/v1/clusterroles/agent \
		<<<"[{\"op\": \"replace\", \"path\": \"/rules/0/verbs\", \"value\": $1}]"
}

limit_of() {
	agent_get /v1/rank | jq ".filesystems[0].holders[] | select(.pod == \"$1\").limit"
}

holds_inodes() {
	holds "$(metric pod_inodes "pod=$1" location=emptydir) >= $2"
}

# reply_has TEXT: in the headers of a reply to the agent's account.
reply_has() {
	on_network curl -s -D - -o /dev/null --cacert "$CLUSTER_DIR/tls.crt" \
		--oauth2-bearer "$(<"$CLUSTER_DIR/token")" https://127.0.0.1/api/v1/nodes | grep -i "$1"
}

# Asked as the administrator, whose requests take no seat there.
requests_in_jail() {
	api /metrics | awk '/^apiserver_flowcontrol_current_executing_requests.*level="jail"/ { print $2 }'
}

# A priority level with no seats still runs one request at a time. An upload that stalls is that one.
# Nothing else may use the account until it is in. If it were refused it would hang all the same,
# with no seat, since the server reads the rest of the body before it sends the 429.
fill_jail() {
	wait_for prints 0 requests_in_jail
	daemon_start upload curl -s --http1.1 --noproxy '*' \
		--cacert "$CLUSTER_DIR/tls.crt" --oauth2-bearer "$(<"$CLUSTER_DIR/token")" \
		-H 'Content-Length: 9' --json '{' https://127.0.0.1/api/v1/namespaces/default/events
	wait_for prints 1 requests_in_jail
}

# Has the API server put every eviction to api/webhook.py.
webhook_start() {
	daemon_start webhook python3 "$BATS_TEST_DIRNAME/api/webhook.py" "$CLUSTER_DIR" 8443
	kubectl create -f - <<END
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
 "metadata": {"name": "evictions"}, "webhooks": [{"name": "evictions.example.com",
  "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
  "clientConfig": {"url": "https://127.0.0.1:8443", "caBundle": "$(base64 -w 0 "$CLUSTER_DIR/tls.crt")"},
  "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
   "resources": ["pods/eviction"]}]}]}
END
	echo 400 >"$CLUSTER_DIR/answer-1"
	wait_for webhook_is_asked
}

webhook_is_asked() {
	api /api/v1/namespaces/default/pods/absent/eviction --json \
		'{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "absent"}}' || true
	[[ -e $CLUSTER_DIR/asked-1 ]]
}

# false_mirror NAME HASH: as the kubelet would write it. Without the finalizer the kubelet deletes it.
false_mirror() {
	pod "$1" --annotation kubernetes.io/config.source=file --annotation "kubernetes.io/config.hash=$2" \
		--annotation "kubernetes.io/config.mirror=$2" --annotation nodetally/inode-limit=1 \
		--edit ".metadata += {finalizers: [\"example.com/stay\"], ownerReferences: [{apiVersion: \"v1\",
			kind: \"Node\", name: \"node1\", uid: $(api /api/v1/nodes/node1 | jq .metadata.uid),
			controller: true}]}" | kubectl create -f -
}

# obstacle_of POD
obstacle_of() {
	agent_get /v1/rank | jq -ern --arg pod "$1" \
		'input.filesystems[0].holders[] | select(.pod == $pod) | .obstacle // "none"'
}

@test "a resize up, a resize down, one that cannot be granted and a delete keep the total right" {
	start
	pod_start app --request cpu=100m --request memory=10Mi
	wait_for prints 0.1 cpu_requested
	resize 300m
	wait_for resized_to 300m
	wait_for prints 0.3 cpu_requested
	resize 200m
	wait_for resized_to 200m
	wait_for prints 0.2 cpu_requested

	resize 9000
	wait_for pod_field app 'any(.status.conditions[]; .reason == "Infeasible")'
	pod_bind marker --request cpu=1m # once this shows, so does all that came before
	wait_for prints 0.201 cpu_requested
	prints 0.2 metric pod_requested pod=app resource=cpu

	pods_delete
	wait_for prints 0 cpu_requested
	prints 0 metric node_requested resource=memory
}

@test "a pod that is too large hides neither itself nor another, in a list or in a watch, under a memory cap" {
	huge='.metadata.labels = ([range(51000) | {key: "k\(.)", value: ""}] | from_entries)'
	nodes_create 1 1
	pod_bind a-before --node n1 --request cpu=1m
	pod_bind huge --node n1 --request cpu=2m --edit "$huge"
	pod_bind z-after --node n1 --request cpu=4m
	start_capped 24
	wait_for 60 prints 0.007 cpu_requested
	wait_for logged 'default/huge is too large to keep whole'
	skipped=$(metric api_skipped_objects_total)

	pod_remove huge
	# 6 MB as JSON, but in a part that the agent does not keep.
	pod_bind wordy --node n1 --request cpu=16m \
		--edit '.spec.containers[0].env = [{name: "TEXT", value: ("<" * 1000000)}]'
	wait_for prints 0.021 cpu_requested
	holds "$(metric api_skipped_objects_total) > $skipped"
	prints 1 metric api_healthy

	pod_remove wordy
	wait_for prints 0.005 cpu_requested
	skipped=$(metric api_skipped_objects_total)
	agent_stop KILL
	start
	prints "$skipped" metric api_skipped_objects_total
}

@test "bulky pods that together exceed the memory cap are all counted, from a list and from a watch" {
	nodes_create 1 1
	bulky_bind listed-{1..20}
	start_capped 24
	wait_for 60 prints 0.02 cpu_requested
	bulky_bind watched-{1..20}
	pod_bind small --node n1 --request cpu=100m
	wait_for 60 prints 0.14 cpu_requested
	wait_for logged 'is too large to keep whole'
	not logged default/small
	prints 1 metric api_healthy
}

@test "after a restart of the API server, a revoked token and a 410, it catches up by itself" {
	pod_bind old --request cpu=1m
	start
	daemon_signal agent STOP
	kubectl delete secret first
	cluster restart apiserver
	pod_remove old
	pod_bind new --request cpu=2m
	daemon_signal agent CONT
	wait_for logged 'refuses the credentials (401)'
	prints 0 metric api_healthy
	prints 0.001 cpu_requested

	token_issue second
	wait_for prints 1 metric api_healthy
	wait_for logged 'ended it with 410'
	prints 0.002 cpu_requested
}

@test "cut off from its watch, it counts on, and evicts only a pod that has not changed since" {
	{
		pod spared -- workload leak /scratch --count 3000 --gate /gates/spared
		pod culprit -- workload leak /scratch --count 2000 --gate /gates/culprit
	} | pods_start
	start --enforce evict --pod-inode-limit 1000 --protect-label keep=yes
	pod_verbs '["get"]'
	cluster stop apiserver
	wait_for prints 0 metric api_healthy
	gate_open culprit
	wait_for holds_inodes culprit 2000
	agent_get /healthz
	cluster start apiserver
	wait_for not pod_untouched culprit

	kubectl label pod spared keep=yes
	gate_open spared
	wait_for logged 'ResourceVersion in'
	pod_verbs '["list", "watch"]'
	wait_for prints 1 metric api_healthy
	pod_untouched spared
	prints 1 metric evictions_total result=evicted
}

namespace_verbs() {
	kubectl create clusterrole namespaces --verb "$1" --resource namespaces --dry-run=client -o json |
		kubectl apply -f -
}

may() {
	kubectl auth can-i "$@" --as system:serviceaccount:default:agent
}

@test "without the right to Namespaces all else works, and a limit raised unseen evicts nobody" {
	pod_start spared -- workload leak /scratch --count 3000 --gate /gates/raised
	kubectl annotate namespace default nodetally/inode-limit=1000
	start --enforce evict
	wait_for logged 'limits on Namespaces are ignored'
	prints 1 metric api_healthy
	run on_node "$NODETALLY" doctor --node-name node1 --kubeconfig "$CLUSTER_DIR/agent.conf"
	grep -E '^warn +namespaces +may not get namespaces' <<<"$output"
	grep -E '^ok +permissions' <<<"$output"
	prints 1 grep -c Namespaces <(agent_log)
	agent_stop

	namespace_verbs get,list
	kubectl create clusterrolebinding namespaces --clusterrole namespaces --serviceaccount default:agent
	wait_for may list namespaces
	start --enforce evict
	wait_for logged 'cannot watch Namespaces'
	wait_for prints 1000 limit_of spared
	kubectl annotate namespace default --overwrite nodetally/inode-limit=5000
	sleep 5 # for so long the agent takes what it has read for current
	prints 1000 limit_of spared
	gate_open raised
	wait_for prints 5000 limit_of spared
	pod_untouched spared
	kubectl annotate namespace default nodetally/inode-limit-
	kubectl delete clusterrolebinding namespaces
}

@test "while the API server hangs it serves and says that it is not ready, then catches up" {
	pod_bind any
	cluster signal apiserver STOP
	agent_spawn "${FLAGS[@]}" --enforce taint
	wait_for logged 'did not answer in time'
	prints 0 metric api_healthy
	prints 0 metric taint_signal_available signal=requests.pods
	not agent_get /readyz
	agent_get /healthz

	cluster signal apiserver CONT
	wait_for prints overutilized own_taints node1
	prints node1 lease_holders
	pods_delete
	wait_for prints '' own_taints node1
}

@test "throttled by the API server, it says so, and becomes ready afterwards" {
	kubectl create -f - <<END
{"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "PriorityLevelConfiguration",
 "metadata": {"name": "jail"}, "spec": {"type": "Limited", "limited": {"nominalConcurrencyShares": 0,
  "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}}}
{"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchema", "metadata": {"name": "jail"},
 "spec": {"priorityLevelConfiguration": {"name": "jail"}, "matchingPrecedence": 100, "rules": [{
  "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": "default", "name": "agent"}}],
  "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"],
   "clusterScope": true, "namespaces": ["*"]}]}]}}
END
	wait_for reply_has "$(kubectl get flowschema jail -o 'jsonpath={.metadata.uid}')"
	fill_jail
	reply_has '^retry-after'
	agent_spawn
	wait_for logged 'the API server answered 429'
	not agent_get /readyz
	kubectl delete flowschema jail
	daemon_stop upload
	wait_for agent_get /readyz
}

@test "a certificate for another name is refused" {
	kubeconfig '{server: "https://127.0.0.2"}' '{tokenFile: "token"}'
	agent_spawn
	wait_for logged 'the certificate of the API server at 127.0.0.2:443 is refused'
	not agent_get /readyz
	agent_stop

	kubeconfig '{server: "https://127.0.0.2", "tls-server-name": "kubernetes.default.svc"}' \
		'{tokenFile: "token"}'
	start
}

@test "a client certificate and an exec plugin work as they do for kubectl" {
	cat >"$CLUSTER_DIR/plugin" <<'END'
#!/bin/sh
jq -n --rawfile token "$1" --argjson info "$KUBERNETES_EXEC_INFO" \
	'{apiVersion: $info.apiVersion, kind: env.KIND, status: {token: ($token | rtrimstr("\n"))}}'
END
	chmod +x "$CLUSTER_DIR/plugin"
	for user in '{"client-certificate": "tls.crt", "client-key": "tls.key"}' \
		"{\"client-certificate-data\": \"$(base64 -w 0 "$CLUSTER_DIR/tls.crt")\",
			\"client-key-data\": \"$(base64 -w 0 "$CLUSTER_DIR/tls.key")\"}" \
		"{exec: {apiVersion: \"client.authentication.k8s.io/v1\", command: \"./plugin\",
			args: [\"$CLUSTER_DIR/token\"], env: [{name: \"KIND\", value: \"ExecCredential\"}],
			interactiveMode: \"Never\"}}"; do
		kubeconfig '{}' "$user"
		kubectl --kubeconfig "$CLUSTER_DIR/agent.conf" get node node1
		start
		agent_stop
	done
}

@test "a refused eviction counts as gone if the pod is, whatever the refusal says" {
	pod_start culprit -- workload leak /scratch --count 2000
	webhook_start
	echo 409 >"$CLUSTER_DIR/answer-2"
	start --enforce evict --pod-inode-limit 1000
	wait_for 30 test -e "$CLUSTER_DIR/asked-3"
	prints 0 metric evictions_total result=gone
	prints 1 metric evictions_total result=failed

	pod_remove culprit
	pod_bind culprit --node ''
	echo 403 >"$CLUSTER_DIR/answer-3"
	wait_for 30 prints 1 metric evictions_total result=gone
	prints 1 metric evictions_total result=failed
	kubectl delete validatingwebhookconfiguration evictions
	daemon_stop webhook
}

# The last, because it leaves a static pod and finalizers behind.
@test "what a pod says of itself protects neither it nor another, and hides no static pod" {
	local leak=(workload leak /scratch --count 2000 --gate /gates/claims) hash name
	NAMESPACE=kube-system pod fixed -- "${leak[@]}" >"$CLUSTER_DIR/fixed.json"
	mv "$CLUSTER_DIR/fixed.json" "$CLUSTER_DIR/static/"
	NAMESPACE=kube-system wait_for pod_started fixed-node1
	hash=$(NAMESPACE=kube-system pod_field fixed-node1 '.metadata.annotations["kubernetes.io/config.hash"]')
	{
		pod shielded -- "${leak[@]}"
		pod posing --annotation kubernetes.io/config.source=file \
			--annotation "kubernetes.io/config.hash=$hash" \
			--edit '.metadata.ownerReferences = [{apiVersion: "example.com/v1", kind: "DaemonSet",
				name: "none", uid: "none", controller: true}]' -- "${leak[@]}"
		pod vast --edit '.spec.containers[0].resources.limits =
			([range(1001) | {key: "example.com/r\(.)", value: "0"}] | from_entries)' -- "${leak[@]}"
	} | pods_start
	NAMESPACE=kube-public false_mirror shield "$(pod_uid shielded)"
	NAMESPACE=kube-system false_mirror lookalike "$hash"
	start --enforce evict --pod-inode-limit 1000

	prints 'static none none none' xargs < <(for name in fixed-node1 shielded posing vast; do
		obstacle_of "$name" || echo nameless
	done)
	gate_open claims
	wait_for pod_gone shielded
	wait_for pod_gone posing
	wait_for pod_gone vast
	prints static obstacle_of fixed-node1
	prints 3 metric evictions_total
}
