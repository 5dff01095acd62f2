#!/usr/bin/env bats
# One incident, from the alert to the directory and later to the reason for the eviction. Whoever is on
# call has the Role of docs/fleet.md, and types only what docs/runbook.md says. node1 has the chart's
# pod, which enforces. n1 and n2 have agents behind a stand-in for their kubelets, and n1 is the fullest
# node at first. Each test goes on from where the last one ended.

load helpers
load helpers/chart
load helpers/fleet
load helpers/stand_ins

SESSIONS=/var/lib/php/sessions

# The leak takes a minute to fill the node, and alerts half way. /scratch/rush makes it ten times faster.
APP="mkdir -p $SESSIONS && cp /bin/workload /tmp/php-fpm
	/tmp/php-fpm leak $SESSIONS --rate 2000 --gate /scratch/rush &
	exec /tmp/php-fpm leak $SESSIONS --rate 200 --gate /gates/leak"

setup_file() {
	local path
	export NAMESPACE=shop
	cluster_up --inodes 32768 "${STAND_IN_CLUSTER[@]}"
	image_load
	stand_ins_create 1 2
	kubectl create namespace shop
	chart_apply --set enforce.evict=true
	wait_for api /api/v1/namespaces/shop/serviceaccounts/default
	{
		pod postgres -- workload leak /scratch --count 16000 --done /gates/loaded
		pod web --grace 1 --edit '.spec.containers |= [.[0] + {name: "proxy", command: ["workload", "idle"]},
			.[0] + {name: "app"}]' -- sh -c "$APP" | controlled_by Deployment 1
	} | pods_start
	stand_in_disk n1 4096
	path=$(stand_in_pod n1 archive)
	on_node "$WORKLOAD" leak "$path" --count 3000 --exit
	stand_in_agent n1
	stand_in_agent n2
	stand_in_pods_run 2
	gate_wait loaded
	oncall_create
	wait_for agent_is_scraped
	prometheus_start
}

teardown_file() {
	cluster_down
}

teardown() {
	if [[ -z ${BATS_TEST_COMPLETED:-} ]]; then
		query '{__name__=~"ALERTS|nodetally_climb_.*"}' || true
		kubectl -n nodetally logs "$(real_agent .metadata.name)" --tail 40 || true
	fi
	dump_on_failure
}

# code_blocks LANGUAGE: the lines of those in the Markdown on standard input.
code_blocks() {
	sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}"
}

oncall_create() {
	local home=$BATS_FILE_TMPDIR token
	code_blocks yaml <"$CHECKOUT/docs/fleet.md" | kubectl create -f -
	kubectl -n default create serviceaccount oncall
	kubectl -n nodetally create rolebinding oncall --role nodetally-reader --serviceaccount default:oncall
	token=$(kubectl -n default create token oncall)
	jq -n --arg token "$token" --arg ca "$CLUSTER_DIR/tls.crt" '{apiVersion: "v1", kind: "Config",
		"current-context": "a", contexts: [{name: "a", context: {cluster: "a", user: "a"}}],
		clusters: [{name: "a", cluster: {server: "https://127.0.0.1", "certificate-authority": $ca}}],
		users: [{name: "a", user: {token: $token}}]}' >"$home/oncall.conf"
	mkdir "$home/bin"
	ln -s "$NODETALLY" "$home/bin/kubectl-nodetally"
}

# oncall COMMAND_LINE [VARIABLE=VALUE...]
oncall() {
	from_workstation env -i HOME="$BATS_FILE_TMPDIR" PATH="$BATS_FILE_TMPDIR/bin:$PATH" \
		KUBECONFIG="$BATS_FILE_TMPDIR/oncall.conf" "${@:2}" bash -euc "$1"
}

real_agent() {
	api "$AGENT_PODS&fieldSelector=spec.nodeName=node1" |
		jq -ern "input.items | select(length == 1)[0] | select(.metadata.deletionTimestamp == null) | $1"
}

# Debian builds Prometheus without Kubernetes discovery, so it reads its targets from a file.
agent_is_scraped() {
	local address
	address=$(real_agent '.status.podIP // empty'):9478 &&
		AGENT_ADDRESS=$address agent_get /readyz --connect-timeout 1 || return
	jq -n --arg address "$address" '{node1: $address, n1: "127.0.0.1:9501", n2: "127.0.0.1:9502"} |
		to_entries | map({targets: [.value], labels: {__meta_kubernetes_pod_node_name: .key}})' \
		>"$CLUSTER_DIR/targets.json"
}

# The shipped job and rules, but that a minute of each `for` takes a tenth of a second.
prometheus_start() {
	sed -E 's/(for: [0-9]+)m$/\100ms/' "$CHART/files/alerts.yaml" >"$CLUSTER_DIR/alerts.yaml"
	sed "1i global: {evaluation_interval: 1s}
		s|- helm/.*|- alerts.yaml|; s|15s|1s|; /kubernetes_sd_configs/,/ label: /c\\
    file_sd_configs: [{files: [targets.json], refresh_interval: 1s}]" \
		"$CHECKOUT/deploy/prometheus.yaml" >"$CLUSTER_DIR/prometheus.yaml"
	daemon_start prometheus prometheus --config.file "$CLUSTER_DIR/prometheus.yaml" \
		--storage.tsdb.path /run/prometheus --web.listen-address 127.0.0.1:9090
}

query() {
	on_network curl -fsS http://127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" | jq -cen input.data.result
}

finds() {
	query "$1" | jq -en 'input | length > 0' >/dev/null
}

# paged NAME: that alert fires, once. It is kept for `follow`.
paged() {
	on_network curl -fsS http://127.0.0.1:9090/api/v1/alerts | jq -en --arg name "$1" 'input.data.alerts |
		map(select(.state == "firing" and .labels.alertname == $name)) | select(length == 1)[0]' \
		>"$BATS_FILE_TMPDIR/alert"
}

alert() {
	jq -r "$1" "$BATS_FILE_TMPDIR/alert"
}

# follow N: runs the Nth command of the section that the alert links to, with the alert's labels.
follow() {
	local url command labels
	url=$(alert .annotations.runbook_url)
	command=$(awk -v heading="## ${url#*#}" '/^## / { inside = tolower($0) == heading } inside' \
		"$CHECKOUT/${url%#*}" | code_blocks sh | sed -n "$1p")
	mapfile -t labels < <(alert '.labels | to_entries[] | "\(.key | ascii_upcase)=\(.value)"')
	output=$(oncall "${command:?}" "${labels[@]}")
	printf '$ %s\n%s\n' "$command" "$output"
}

shows() {
	grep -Eq -- "$1" <<<"$output" || fail "no line matches: $1"
}

web_pod() {
	api '/api/v1/namespaces/shop/pods?labelSelector=app=web' | jq -ern 'input.items[0].metadata.name'
}

@test "the alert names the workload, and the runbook leads to its container, directory and command" {
	not oncall 'kubectl -n shop get pods'
	not oncall 'kubectl -n nodetally auth can-i create pods --subresource exec'
	web_pod >"$BATS_FILE_TMPDIR/victim"
	gate_open leak
	wait_for paged NodetallyLeak
	prints 'shop Deployment web' alert '.labels | "\(.namespace) \(.workload_kind) \(.workload)"'
	alert .annotations.description | grep 'The inodes of nodefs on node1 reach a threshold'

	follow 1
	shows "app: $SESSIONS\b"
	shows php-fpm
	shows node1
	not grep postgres <<<"$output"
	pod_untouched "$(<"$BATS_FILE_TMPDIR/victim")"
}

@test "after the eviction and a new agent, the runbook leads to the reason for it" {
	local victim old
	victim=$(<"$BATS_FILE_TMPDIR/victim")
	# The replacement is bound to this node, and would go too if it leaked before the room is back.
	rm "$NODE_ROOT/run/gates/leak"
	touch "$NODE_ROOT/var/lib/kubelet/pods/$(pod_uid "$victim")/volumes/kubernetes.io~empty-dir/scratch/rush"
	wait_for pod_gone "$victim"
	pod_untouched postgres

	old=$(real_agent .metadata.name)
	kubectl -n nodetally delete pod "$old"
	wait_for agent_is_scraped
	wait_for finds "timestamp(nodetally_last_decision_timestamp_seconds{result=\"evicted\"}) > $EPOCHREALTIME"
	wait_for paged NodetallyPodEvicted

	follow 1
	shows "node1 +evict +evicted +hard +pod shop/$victim of Deployment web"
	shows 'is filling the filesystem; held [0-9]+ inodes, and gained [0-9]+ in '
	shows "app: $SESSIONS.*, written by php-fpm"
	prints 1 grep -c ' evicted ' <<<"$output"

	wait_for finds 'nodetally_fs_inodes_free{node="node1"} > 10000'
	gate_open leak
	wait_for finds 'nodetally_climb_seconds{workload="web",resource="inodes"} > 3
		and nodetally_climb_rate > 100'
	follow 2
	shows "app: $SESSIONS\b"
	shows "$(web_pod)"
}

@test "nobody else was named, and every other command and query for those on call works with their Role" {
	local line count=0
	prints '["NodetallyLeak web","NodetallyPodEvicted web"]' jq -c \
		'map(.metric | "\(.alertname) \(.workload)") | sort' \
		<(query 'count_over_time(ALERTS{alertstate="firing",workload!=""}[1h])')
	prints '[]' query 'count_over_time(ALERTS{alertstate="firing",node=~"n[12]"}[1h])'
	finds 'count(up == 1) == 3'

	while read -r line; do
		oncall "$line" NAMESPACE=shop WORKLOAD=web NODE=node1 HOLDER=/system.slice/kubelet.service </dev/null
		count=$((count + 1))
	done < <(cat "$CHECKOUT"/docs/{runbook,rollout}.md | code_blocks sh | grep '^kubectl nodetally' | sort -u)
	holds "$count > 10"
	query "$(code_blocks promql <"$CHECKOUT/docs/runbook.md")"
	finds "$(code_blocks promql <"$CHECKOUT/docs/rollout.md")"
}
