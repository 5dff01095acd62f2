#!/usr/bin/env bats
# --cluster and --node. node1 has the real kubelet and the chart's pod, under another release name,
# namespace and port than the usual. n1 to n3 have real agents behind a stand-in for their kubelets.
# n4 to n9 relay to the agent of n3, until a test breaks them.

load helpers
load helpers/chart
load helpers/fleet
load helpers/stand_ins

OF_WEB='.metadata.ownerReferences = [{apiVersion: "example.com/v1", kind: "StatefulSet", name: "web",
	uid: "1", controller: true}]'

# n1 is under pressure, n2 is 60% full, and n3 is empty.
setup_file() {
	local node path
	cluster_up "${STAND_IN_CLUSTER[@]}"
	image_load
	stand_ins_create 1 9
	helm install watch "$CHART" -n monitoring --create-namespace --set port=9999
	kubectl create namespace shop
	wait_for api /api/v1/namespaces/shop/serviceaccounts/default
	for node in n1 n2 n3; do
		stand_in_disk "$node" 4096
	done
	for node in n1:1900 n1:1950 n2:2450; do
		path=$(NAMESPACE=shop stand_in_pod "${node%:*}" "web-${node#*:}" --edit "$OF_WEB")
		on_node "$WORKLOAD" leak "$path" --count "${node#*:}" --exit
	done
	stand_in_pod n3 lone
	for node in n1 n2 n3; do
		stand_in_agent "$node"
	done
	stand_in_pods_run 9
	wait_for ask rank --node node1
	mkdir "$BATS_FILE_TMPDIR/bin"
	ln -s "$NODETALLY" "$BATS_FILE_TMPDIR/bin/kubectl-nodetally"
}

teardown_file() {
	cluster_down
}

setup() {
	local node
	for node in n{4..9}; do
		stand_in_acts "$node" '{"port": 9503}'
	done
}

teardown() {
	terminal kill-server 2>/dev/null || true
	dump_on_failure
}

ask() {
	from_workstation "$NODETALLY" "$@"
}

plugin() {
	PATH=$BATS_FILE_TMPDIR/bin:$PATH from_workstation kubectl nodetally "$@"
}

# ranked FILTER [FLAG...]
ranked() {
	ask rank --cluster -o json "${@:2}" | jq -cnr "input | $1"
}

# says TEXT COMMAND...: it fails, with that one line.
says() {
	run "${@:2}"
	[[ $status == 2 && ${#lines[@]} == 1 && $output == *$1* ]] || fail "status $status: $output"
}

# kubeconfig FILTER: the path of the administrator's, changed.
kubeconfig() {
	local file=$BATS_TEST_TMPDIR/$RANDOM.conf
	kubectl config view --raw -o json | jq "$1" >"$file" && echo "$file"
}

terminal() {
	tmux -S "$BATS_TEST_TMPDIR/tmux" -f /dev/null "$@" 3>&-
}

# terminal_run ARGUMENT...: the exit status stays on the screen.
terminal_run() {
	# shellcheck disable=SC2016 # for the inner shell
	on_network tmux -S "$BATS_TEST_TMPDIR/tmux" -f /dev/null new-session -d -x 80 -y 24 \
		bash -c 'trap : INT; "$@"; echo "status $?"; read -r' - "$NODETALLY" "$@" 3>&-
}

shows() {
	terminal capture-pane -p | grep -E -- "$1"
}

requests() {
	grep -cx "$1" "$CLUSTER_DIR/log/stand-ins" || [[ $? == 1 ]]
}

@test "the worst node and workload come first, and a workload is summed over its nodes" {
	prints '["n1","n2"] 10 []' ranked '"\(.nodes[:2] | map(.node)) \(.nodes | length) \(.unanswered)"'
	prints 'active inodes shop' ranked '.nodes[0] | "\(.pressure) \(.resource) \(.cause.namespace)"'
	prints 'shop StatefulSet web 3 2 1' \
		ranked '.workloads[0] | "\(.namespace) \(.kind) \(.name) \(.pods) \(.nodes) \(.cause_on)"'
	prints true ranked '.workloads[0].inodes.amount | 6300 <= . and . < 6330'
	prints '["lone"]' ranked '.workloads | map(.name)' --namespace default

	run ask rank --cluster --rows 2
	echo "$output"
	[[ ${lines[0]} == '10 of 10 nodes answered: 1 under pressure'* ]]
	[[ ${lines[2]} =~ ^n1\ +active\ +nodefs\ inodes\ +5\..%.*shop/web-19 ]]
	[[ ${lines[5]} == 'shop/statefulset/web '* && ${lines[-1]} == 'These are the worst'* ]]
}

@test "--node reaches the chart's pod through the real kubelet, which the network may not" {
	local address
	address=$(kubectl -n monitoring get pods --field-selector spec.nodeName=node1 -o jsonpath='{.items[0].status.podIP}')
	AGENT_ADDRESS=$address:9999 agent_get /healthz
	AGENT_ADDRESS=$address:9999 not agent_get /v1/rank
	ask rank --node node1 | grep 'monitoring/watch-nodetally-.* is the agent itself'
	ask top --node node1 --interval 100ms | grep '^nodetally  node1  observing'
	ask rank --node n2 -o json | jq -en 'input | .node == "n2" and .filesystems[0].inodes == 4096'
	says 'no agent'\''s pod on the node n99' ask rank --node n99
}

@test "the manual's Role is enough, and a right that is lacking is named once" {
	local user
	user=$(kubeconfig '.users[0].user.as = "alice"')
	says 'you need list on pods' ask rank --cluster --kubeconfig "$user" --agent-namespace monitoring
	kubectl -n monitoring create role nodetally-reader --verb list --resource pods
	kubectl -n monitoring create rolebinding alice --role nodetally-reader --user alice
	wait_for says 'you need get and create on pods/portforward in the namespace monitoring' \
		ask rank --node n1 --kubeconfig "$user" --agent-namespace monitoring
	run ask rank --cluster --kubeconfig "$user" --agent-namespace monitoring
	[[ $status == 2 && $(grep -c pods/portforward <<<"$output") == 1 ]]

	# shellcheck disable=SC2016 # Markdown's backticks
	sed -n '/^```yaml/,/^```/{/```/d; s/namespace: nodetally/namespace: monitoring/; p}' "$CHECKOUT/docs/fleet.md" |
		kubectl replace -f -
	wait_for prints 10 ranked '.nodes | length' --kubeconfig "$user" --agent-namespace monitoring
	NODETALLY_AGENT_NAMESPACE=monitoring ask rank --cluster --kubeconfig "$user" 2>&1 | grep 'may not list nodes'
	says '--agent-namespace' ask rank --cluster --kubeconfig "$user"
}

@test "a credential plugin runs once, and proxies are used" {
	local script=$BATS_TEST_TMPDIR/plugin file
	cat >"$script" <<-END
		#!/bin/sh
		echo ran >>"$script.log"
		echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
			"status": {"token": "$(<"$CLUSTER_DIR/admin.token")"}}'
	END
	chmod +x "$script"
	daemon_start proxy python3 -B "$BATS_TEST_DIRNAME/fleet/proxy.py" 3128
	wait_for grep -q listening "$CLUSTER_DIR/log/proxy"
	file=$(kubeconfig ".clusters[0].cluster += {\"proxy-url\": \"http://127.0.0.1:3128\",
			\"tls-server-name\": \"kubernetes.default.svc\"} |
		.users[0].user = {exec: {apiVersion: \"client.authentication.k8s.io/v1\", command: \"$script\",
			interactiveMode: \"Never\"}}")
	prints 10 ranked '.nodes | length' --kubeconfig "$file"
	prints ran cat "$script.log"
	holds "$(grep -c CONNECT "$CLUSTER_DIR/log/proxy") > 10"

	daemon_start kubectl-proxy kubectl proxy --port 8001 --api-prefix /gateway/
	file=$(kubeconfig '.clusters[0].cluster = {server: "http://127.0.0.1:8001/gateway"}')
	wait_for prints 10 ranked '.nodes | length' --kubeconfig "$file"
}

@test "as kubectl nodetally it means --cluster, and takes kubectl's flags anywhere" {
	local file
	file=$(kubeconfig '."current-context" = "" | .contexts[0].name = "prod"')
	plugin rank | grep '^10 of 10 nodes'
	plugin rank --node n2 | grep 'shop/web-2450'
	plugin --kubeconfig "$file" -n default --context=prod rank -o json |
		jq -en 'input.workloads | map(.name) == ["lone"]'
	plugin history --node node1
	run plugin top -n shop
	[[ $output == *shop/statefulset/web* && $output != *default/lone* ]]
}

@test "explain asks only the pod's node, and takes a bare name from the context's namespace" {
	local file before
	file=$(kubeconfig '.contexts[0].context.namespace = "shop"')
	before=$(requests n1)
	plugin explain web-2450 --kubeconfig "$file" | grep '^pod shop/web-2450.* on n2'
	prints "$before" requests n1
}

@test "explain shows a workload's worst replica in full, and only its node walks" {
	stand_in_acts n5 '{"port": 1}'
	prints '[["n1","done",2],["n2","not_asked",1]] ["n5"]' jq -r \
		'"\(.nodes | map([.node, .walk.state, (.holders | length)])) \(.unanswered | map(.node))"' \
		<(ask explain shop/sts/web --cluster -o json)
	run ask explain shop/web --cluster
	echo "$output"
	[[ ${lines[0]} == 'pod shop/web-1950, of StatefulSet web, on n1' && $output == *' 1,951 files (emptyDir)'* ]]
	[[ $output == *'shop/web-1900 '*' n1 '*'n5: nothing listens'* && $output == *'shop/web-2450 '*' n2 '* ]]
	run ask explain shop/wep --cluster
	[[ $status == 2 && $output == *'n5: nothing listens'*'did you mean shop/statefulset/web'* ]]
}

@test "top --cluster shows progress and takes keys while a node hangs, and rests between rounds" {
	local before
	stand_in_acts n9 '{"hang": true}'
	terminal_run top --cluster --interval 1h
	wait_for shows 'Asking the agents: 9 of 10 nodes'
	shows '^n1 +active'
	shows '^shop/statefulset/web'
	terminal send-keys w
	wait_for shows '\(w\)orkloads\*'
	shows 'Asking the agents'
	not shows '^n1 '
	terminal send-keys u
	wait_for shows '^n9 +its kubelet did not answer within 8 seconds'

	before=$(requests n1)
	stand_in_acts n9 '{"port": 9503}'
	terminal send-keys a r
	wait_for shows '10 of 10 nodes answered'
	prints $((before + 1)) requests n1
	stand_in_acts n9 '{"hang": true}'
	terminal send-keys r
	wait_for shows 'Asking the agents: 9 of 10 nodes'
	terminal send-keys q
	wait_for shows 'status 0'
}

@test "rank --cluster shows progress on a terminal, and ends on Ctrl-C" {
	stand_in_acts n9 '{"hang": true}'
	terminal_run rank --cluster
	wait_for shows 'Asking the agents: 9 of 10 nodes'
	terminal send-keys C-c
	wait_for shows 'status 130'
}

@test "a tenant's pod with the agent's labels is named, and not asked" {
	local labels=(--label app.kubernetes.io/name=nodetally --label app.kubernetes.io/component=agent
		--edit '.spec.containers[0].name = "nodetally" | .metadata.ownerReferences =
			[{apiVersion: "example.com/v1", kind: "DaemonSet", name: "copy", uid: "1"}]')
	NAMESPACE=shop stand_in_pod n4 impostor "${labels[@]}"
	run ask rank --cluster
	[[ ${lines[0]} == *'not asked: shop/impostor'* && ${lines[1]} == '10 of 10'* ]]

	NAMESPACE=shop stand_in_pod n5 rival "${labels[@]}" \
		--edit '.spec.hostPID = true | .spec.containers[0].securityContext.privileged = true'
	run ask rank --cluster
	[[ $output == *'several namespaces (monitoring, shop)'* ]]
	[[ $output == *'No answer from n5: both monitoring/watch-nodetally and shop/copy'* ]]
	prints '[]' ranked .unanswered --agent-namespace monitoring
	api '/api/v1/namespaces/shop/pods?labelSelector=app.kubernetes.io/name&gracePeriodSeconds=0' -X DELETE
}

@test "every node that does not answer is listed with the cause, and a 429 is waited out" {
	stand_in_acts n4 '{"port": 9503, "throttle": 2}'
	stand_in_acts n5 '{"port": 1}'
	stand_in_acts n6 '{"port": 9503, "cut": 500}'
	stand_in_acts n7 '{"reply": "HTTP/1.1 404 Not Found\r\nContent-Length: 3\r\n\r\nno\n"}'
	stand_in_acts n8 '{"reply": "\u001b[2J"}'
	kubectl patch node n9 --subresource status -p '{"status": {"daemonEndpoints": {"kubeletEndpoint": {"Port": 1}}}}'
	stand_ins_create 10 10
	wait_for stand_in_pods_are 10
	api_send POST /api/v1/nodes <<<'{"metadata": {"name": "windows", "labels": {"kubernetes.io/os": "windows"}}}'

	run ask rank --cluster
	echo "$output"
	[[ $status == 0 && ${lines[0]} == '5 of 12 nodes answered'* ]]
	grep 'from n5: nothing listens on its port' <<<"$output"
	grep 'from n6: its reply was cut short' <<<"$output"
	grep 'from n7: its agent is too old to have /v1/rank' <<<"$output"
	grep 'from n8: its reply is not valid HTTP' <<<"$output"
	grep 'from n9: the API server answered 50.*connection refused' <<<"$output"
	grep 'from n10: its agent is not running: Pending' <<<"$output"
	grep "from windows: it has no agent's pod" <<<"$output"
	ask history --cluster | grep 'n7.*too old to have /v1/history'
	says 'no answer from the node n5: nothing listens' ask rank --node n5
}
