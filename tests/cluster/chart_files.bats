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

# rendered FILTER HELM_OPTION...: that jq filter, on the array of all objects.
rendered() {
	render "${@:2}" | command kubectl annotate --local -f - read=yes -o json | jq -crs "$1"
}

# cleanup_job HELM_OPTION...: its user, its priority class, and the SCCs that it may use.
cleanup_job() {
	rendered '[(.[] | select(.kind == "Job").spec.template.spec |
			(.containers[0].securityContext | select(.runAsNonRoot).runAsUser), .priorityClassName),
		(.[].rules[]? | select(.verbs == ["use"]).resourceNames[])] | map(tostring) | join(" ")' \
		--show-only templates/cleanup.yaml --set enforce.taint=true --api-versions batch/v1/Job "$@"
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
		'nodes pods list watch' 'nodes/configz get' 'securitycontextconstraints use' \
		'persistentvolumeclaims persistentvolumes get' | sort)" rights
	prints 'pods/eviction events create' added_rights --set enforce.evict=true
	prints 'events create' added_rights --set enforce.reclaim=true
	prints 'events create' added_rights --set enforce.contain=true
	prints $'events create\nleases list create patch delete\nnodes get patch' added_rights --set enforce.taint=true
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

@test "rendered with no cluster it has the policies, and no hook that kubectl would run at once" {
	local filter='[(map(select(.kind == "ValidatingAdmissionPolicy")) | length), any(.metadata.annotations["helm.sh/hook"])]'
	local on=(--set 'enforce.taint=true,enforce.evict=true')
	prints '[4,false]' rendered "$filter" "${on[@]}"
	prints '[4,false]' rendered "$filter" "${on[@]}" --kube-version 1.20.0 # what some builds of Helm assume
	prints '[4,true]' rendered "$filter" "${on[@]}" --kube-version v1.30.5-gke.1 --api-versions batch/v1/Job
	rejected 'need Kubernetes 1.30' "${on[@]}" --kube-version 1.20.0 --api-versions batch/v1/Job
}

@test "a critical class gets a quota, outside kube-system" {
	local filter='.[] | select(.kind == "ResourceQuota").spec.scopeSelector.matchExpressions[].values[]'
	prints system-node-critical rendered "$filter" --set resourceQuota=null
	prints '' rendered "$filter" --namespace kube-system
	prints '' rendered "$filter" --set priorityClassName=mine
	prints '' rendered "$filter" --set resourceQuota.enabled=false
	# Not the namespace's name, which its own quota is likely to have.
	prints nodetally-critical-pods rendered '.[] | select(.kind == "ResourceQuota").metadata.name'
}

@test "the cleanup Job is never critical or root, and has a user that OpenShift admits" {
	local openshift=(--api-versions security.openshift.io/v1)
	prints '65534 null nonroot-v2' cleanup_job
	prints 'null mine' cleanup_job "${openshift[@]}" --set priorityClassName=mine
	prints '65534 null nonroot-v2' cleanup_job "${openshift[@]}" --namespace kube-system
	prints '65534 null privileged' cleanup_job "${openshift[@]}" --set hostNetwork=true
}

@test "the overrides name the objects as in other charts, and change no selector" {
	local filter='.[] | select(.kind == "DaemonSet") | [.metadata.name, .spec.selector.matchLabels[]] | join(" ")'
	local selector='agent nodetally nodetally' long
	long=$(printf 'a%.0s' {1..53})
	prints "nodetally $selector" rendered "$filter"
	prints "nodetally-disk $selector" rendered "$filter" --set nameOverride=disk
	prints "nodetally $selector" rendered "$filter" --set nameOverride=tally
	prints "123 $selector" rendered "$filter" --set-string nameOverride=disk,fullnameOverride=123
	prints "$long $selector" rendered "$filter" --set "fullnameOverride=$long--cut"
	rejected fullnameOverride --set fullnameOverride=Not_A_Name
}

@test "commonLabels reach every object and pod, and the extras reach the agent" {
	local values=(-f "$CHECKOUT/tests/deploy/values.yaml" --api-versions batch/v1/Job)
	prints '[["nodetally","007"]]' rendered '[.[] | (., .spec.template // empty).metadata.labels |
		[.["app.kubernetes.io/name"], .["example.com/team"]]] | unique' "${values[@]}"
	prints '["agent NODE_NAME NODETALLY_CONFIG GREETING NO_PROXY /extra extra","cleanup NO_PROXY"]' rendered \
		'map(.spec.template // empty | [.metadata.labels["app.kubernetes.io/component"],
			(.spec | (.containers[0] | .env[].name, .volumeMounts[3].mountPath), .volumes[3].name | values)] |
			join(" "))' "${values[@]}"
	render "${values[@]}" --set 'commonLabels.example\.com/team=null' >"$BATS_TEST_TMPDIR/all.yaml"
	not grep example.com/team "$BATS_TEST_TMPDIR/all.yaml"
	rejected 'extraEnv: the chart uses the name NODE_NAME' --set 'extraEnv[0].name=NODE_NAME'
	rejected 'extraVolumes: the chart uses the name config' --set 'extraVolumes[0].name=config'
	rejected mountPath --set 'extraVolumeMounts[0].name=extra'
}

@test "the cleanup Job's proxy comes with the variables that it is made of, and no others" {
	# shellcheck disable=SC2016 # Kubernetes fills these in
	local env='[{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "proxy", "key": "password"}}},
		{"name": "PASS", "value": "unused"}, {"name": "LOGIN", "value": "me:$(PASSWORD)"},
		{"name": "https_proxy", "value": "http://$(LOGIN)@proxy:3128"}]'
	prints '["PASSWORD","LOGIN","https_proxy"]' rendered \
		'.[] | select(.kind == "Job") | [.spec.template.spec.containers[0].env[].name]' \
		--set enforce.taint=true --api-versions batch/v1/Job --set-json "extraEnv=$env"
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
