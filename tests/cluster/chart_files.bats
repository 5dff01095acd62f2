#!/usr/bin/env bats
# The image, the chart's values and the alert rules, as far as they need no cluster.

load helpers
load helpers/chart

render() {
	command helm template nodetally "$CHART" --namespace nodetally "$@"
}

# rejected WORDS HELM_OPTION...
rejected() {
	run render "${@:2}"
	[[ $status != 0 && $output == *"$1"* ]] || fail "not rejected for '$1': ${*:2}"
}

# What the agent's roles allow, one "RESOURCES VERBS" a line.
rights() {
	render --show-only templates/rbac.yaml "$@" |
		awk '$1 == "resources:" { $1 = ""; what = $0 } $1 == "verbs:" { $1 = ""; print what $0 }' |
		tr -d '[],' | cut -c 2- | sort -u
}

added_rights() {
	comm -13 <(rights) <(rights "$@")
}

# The NetworkPolicy's rules, as JSON.
ingress() {
	render --show-only templates/network-policy.yaml "$@" |
		command kubectl label --local -f - read=yes -o json |
		jq -cen 'input.spec | select(.policyTypes == ["Ingress"]) | .ingress // []'
}

@test "the image is under 25 MB unpacked, is reproducible, and runs by itself" {
	cd "$BATS_TEST_TMPDIR"
	"$TOOLS/image" "$NODETALLY" localhost/nodetally:test image.tar
	"$TOOLS/image" "$NODETALLY" localhost/nodetally:test again.tar
	cmp image.tar again.tar
	mkdir layout
	tar -C layout -xf image.tar
	umoci raw unpack --image layout:localhost/nodetally:test root
	holds "$(du -sb root | cut -f 1) < 25000000"
	prints "$("$NODETALLY" version)" chroot root /usr/bin/nodetally version
}

@test "each switch adds only the rights that it needs" {
	not grep -w patch <<<"$(render)"
	prints "$(printf '%s\n' 'daemonsets get' 'namespaces get' 'namespaces get list watch' \
		'nodes pods list watch' 'nodes/configz get' \
		'persistentvolumeclaims persistentvolumes get' | sort)" rights
	prints 'pods/eviction events create' added_rights --set enforce.evict=true
	prints 'events create' added_rights --set enforce.reclaim=true
	prints 'events create' added_rights --set enforce.contain=true
	prints $'events create\nleases list create delete\nnodes get patch' added_rights --set enforce.taint=true
}

@test "enforce.reclaim reaches the agent, and values from before it still render" {
	render --set enforce.reclaim=true | grep -A 1 ' enforce:' | grep -e '- reclaim'
	command helm install nodetally "$CHART" --dry-run=client --set enforce.reclaim=null |
		grep 'left to the kubelet'
}

@test "enforce.contain and its cgroups reach the agent, and values from before it still render" {
	render --set enforce.contain=true --set-json 'config.contain-cgroups=["*", "a\\x2db.service"]' |
		sed -n '/nodetally\/config: |/,/^    spec:/s/^          //p' >"$BATS_TEST_TMPDIR/config.yaml"
	prints $'contain-cgroups:\n- \'*\'\n- a\\x2db.service\ndaemonset: nodetally\nenforce:\n- contain' \
		head -n 6 "$BATS_TEST_TMPDIR/config.yaml"
	command helm install nodetally "$CHART" --dry-run=client --set enforce.contain=null |
		grep '^Containment is only reported'
}

@test "a mistake in the values is named" {
	rejected enforced --set enforced.evict=true
	rejected evict --set-string enforce.evict=false
	rejected evictionHard --set config.evictionHard=x
	rejected enforce --set config.enforce=evict
	rejected repository --set image.repository=localhost:5000/nodetally:1
	rejected maxSurge --set updateStrategy.maxSurge=1
	rejected 'need Kubernetes 1.30' --kube-version 1.29.0 --set enforce.taint=true
	render --kube-version 1.29.0 --set enforce.taint=true,admissionPolicy.taint=false
	rejected 'need Kubernetes 1.30' --kube-version 1.29.0 --set enforce.evict=true
	render --kube-version 1.29.0 --set enforce.evict=true,admissionPolicy.evict=false
}

@test "the NetworkPolicy admits the monitoring namespaces and what is added, and never everybody" {
	local names='.[].from[].namespaceSelector.matchExpressions[]?.values[]'
	local peer='{"podSelector":{"matchLabels":{"app":"scraper"}}}'
	ingress | jq -en "input | [$names] | index(\"monitoring\") and (index(\"default\") | not)"
	ingress --set 'networkPolicy.namespaces={mine}' |
		jq -en "input | [$names] | index(\"monitoring\") and index(\"mine\")"
	prints "[{\"from\":[$peer],\"ports\":[{\"port\":9000,\"protocol\":\"TCP\"}]}]" ingress \
		--set port=9000,networkPolicy.monitoringNamespaces=false --set-json "networkPolicy.from=[$peer]"
	for peer in '{"team":"mine"}' '{"matchLabel":{"team":"mine"}}' '{"matchLabels":null}'; do
		rejected namespaceSelector --set-json "networkPolicy.from=[{\"namespaceSelector\":$peer}]"
	done
	prints '[]' ingress --set networkPolicy.monitoringNamespaces=false
	not grep NetworkPolicy <<<"$(render --set networkPolicy.enabled=false)"
}

@test "the notes give an upgrade that keeps the other values, and say what the port serves" {
	local install=(command helm install nodetally "$CHART" --dry-run=client)
	"${install[@]}" | grep -e "--reuse-values --set 'networkPolicy.namespaces={NAME}'"
	"${install[@]}" --set 'networkPolicy.namespaces={a,b}' | grep -F 'namespaces={a,b,NAME}'
	"${install[@]}" --set hostNetwork=true | grep /v1/rank
	"${install[@]}" --set networkPolicy.enabled=false,config.remote-pages=all | grep /v1/rank
}

@test "values reach the pod as they were written" {
	cd "$BATS_TEST_TMPDIR"
	cat >values.yaml <<'END'
image: {repository: "localhost:5000/nodetally", tag: 20260101}
config:
  protect-priority: 1000000000
  protect-namespaces: [kube-system, "123"]
  eviction-hard: {nodefs.inodesFree: 10%}
  eviction-soft: ""
  pod-inode-limit: 2000000
  taint-high: null
END
	render -f values.yaml >rendered.yaml
	grep 'image: "localhost:5000/nodetally:20260101"' rendered.yaml
	sed -n '/nodetally\/config: |/,/^    spec:/s/^          //p' rendered.yaml >config.yaml
	grep -x 'protect-priority: 1000000000' config.yaml
	grep -x 'eviction-soft: ""' config.yaml
	not grep taint-high config.yaml
	"$NODETALLY" cleanup --config config.yaml --pin-dir none
}

@test "a list of enforced namespaces that is empty or null stays an empty list" {
	local value
	for value in '[]' null; do
		render -f - <<<"config: {enforce-namespaces: $value}" | grep -F 'enforce-namespaces: []'
	done
	not grep enforce-namespaces <<<"$(render)"
}

@test "the alert rules fire when they should, and only then" {
	promtool test rules "$CHECKOUT"/tests/deploy/*alerts.yaml
}

@test "each alert links to a section of its own in the runbook, at the address that the chart is given" {
	local url='https://git.example.com/ops/runbook.md?at=v1&raw=0' alerts
	alerts=$(grep -oP '(?<=- alert: )\w+' "$CHART/files/alerts.yaml")
	diff <(sort <<<"$alerts") <(grep -oP '(?<=^## )Nodetally\w+$' "$CHECKOUT/docs/runbook.md" | sort)
	render --show-only templates/monitoring.yaml --set prometheusRule.enabled=true \
		--set-literal "prometheusRule.runbookUrl=$url" | command kubectl label --local -f - read=yes -o json |
		jq -en --arg url "$url" '[input.spec.groups[].rules[] | select(.alert)] | length > 10 and
			all(.annotations.runbook_url == "\($url)#\(.alert | ascii_downcase)")'
	for url in runbook.md 'https://example.com/a#b' 'https://example.com/a"b' 'https://example.com/{{.}}'; do
		rejected runbookUrl --set-literal "prometheusRule.runbookUrl=$url"
	done
}

@test "the objects for the Prometheus Operator and Grafana carry the files whole" {
	cd "$BATS_TEST_TMPDIR"
	render --show-only templates/monitoring.yaml --set prometheusRule.enabled=true |
		sed '1,/^spec:/d; s/^  //' | diff -B - "$CHART/files/alerts.yaml"
	render --show-only templates/monitoring.yaml --set dashboard.enabled=true |
		sed '1,/nodetally.json: |/d; s/^    //' | diff -B - "$CHART/files/dashboard.json"
	render --set podMonitor.enabled=true,podMonitor.labels.release=mine >rendered.yaml
	grep 'honorLabels: true' rendered.yaml
	grep 'release: mine' rendered.yaml
}
