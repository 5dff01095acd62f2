#!/usr/bin/env bats
# `nodetally fit` on files alone: its output, its exit status, and its limits under a memory cap.

load helpers

WEB=$BATS_TEST_DIRNAME/fit/web.yaml
SAVED=$BATS_TEST_DIRNAME/fit/cluster.json

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# The cap on CPU time only ends a run that would go on for minutes.
fit() {
	prlimit --data=$((${CAP_MIB:-32} << 20)) --cpu=30 "$NODETALLY" fit "$@"
}

# refuses CAUSE FLAG...: with status 2 and that one line.
refuses() {
	local said status=0
	said=$(fit "${@:2}" 2>&1) || status=$?
	[[ $status == 2 && $said == "nodetally: "*"$1"* && $said != *$'\n'* ]] ||
		fail "status $status, and not '$1': ${said:0:500}"
}

# refuses_manifest CAUSE PYTHON_EXPRESSION
refuses_manifest() {
	python3 -c "print($2)" >manifest
	CAP_MIB=256 refuses "$1" -f manifest --from "$SAVED"
}

# saved_with PYTHON_EXPRESSION: prints the saved cluster, with the pods that it yields on node-a.
saved_with() {
	cat "$SAVED"
	python3 -c "import json
for metadata, containers in $1:
    print(json.dumps({'items': [{
        'kind': 'Pod', 'metadata': {'name': 'big', 'namespace': 'ns', **metadata},
        'spec': {'nodeName': 'node-a', 'containers': containers}}]}))"
}

@test "the table is the one in the manual" {
	run fit -f "$WEB" --from "$SAVED"
	[[ $status == 0 && $output == *"Fits on 1 of 3 nodes"* ]]
	[[ $(<"$CHECKOUT/docs/fit.md") == *"$output"* ]]
}

@test "the JSON has the requests, and every node with its reasons" {
	fit -f - --from "$SAVED" -o json <"$WEB" >answer
	prints '["Deployment/web",{"cpu":"1500m","memory":"1Gi"},["volumes.persistentVolumeClaim"]]' \
		jq -c '[.workload, .requests, .unchecked]' answer
	prints '[["node-a",true,0],["node-b",false,1],["node-c",false,2]]' \
		jq -c '[.nodes[] | [.name, .fits, (.reasons | length)]]' answer
}

@test "each workload gets its answer, and the status is 1 if one fits nowhere" {
	{ sed 's/cpu: 1.5/cpu: 5/' "$WEB" && echo --- && cat "$WEB"; } >two.yaml
	run fit -f two.yaml --from - -o json <"$SAVED"
	((status == 1))
	prints '[false,true]' jq -sc 'map(any(.nodes[]; .fits))' <<<"$output"
}

@test "several files are one manifest, as to kubectl" {
	sed 's/cpu: 1.5/cpu: 5/' "$WEB" >large.yaml
	echo 'kind: LimitRange' >range.yaml
	run fit -f large.yaml -f "range.yaml,$WEB" --from "$SAVED" -o json
	((status == 1))
	prints '[[false,"LimitRange"],[true,"LimitRange"]]' \
		jq -sc 'map([any(.nodes[]; .fits), .unchecked[-1]])' <<<"$output"
	cp "$WEB" a,b.yaml
	fit -f a,b.yaml --from "$SAVED"
	refuses 'cannot both read standard input' -f "$WEB" -f - --from - </dev/null
}

@test "files from Windows give the same answer" {
	sed '1s/^/\xef\xbb\xbf/; s/$/\r/' "$WEB" >web.yaml
	sed 's/$/\r/' "$SAVED" | iconv -t UTF-16 >cluster.json
	prints "$(fit -f "$WEB" --from "$SAVED")" fit -f web.yaml --from cluster.json
}

@test "what Helm leaves in a manifest is passed over, with a warning if it is in the pod" {
	{
		printf 'Pulled: registry.test/web:1\nDigest: sha256:0a\n---\n'
		sed 's/^  name: web$/&\n&/' "$WEB"
	} >pulled.yaml
	prints "$(fit -f "$WEB" --from "$SAVED")" fit -f pulled.yaml --from "$SAVED"

	printf '      affinity:\n        nodeSelector:\n' | cat "$WEB" - >empty.yaml
	prints "$(fit -f "$WEB" --from "$SAVED")" fit -f empty.yaml --from "$SAVED" 2>said
	grep -x 'nodetally: warning: empty.yaml:36: nodeSelector does not belong here.*' said
}

# answer POD_SPEC JQ_FILTER: prints the table for that pod, on the saved cluster after the filter.
answer() {
	fit -f <(echo "{kind: Pod, spec: {$1}}") --from <(jq "$2" "$SAVED") || (($? == 1))
}

@test "a device that no node has, and Gt, are a no that is listed as not checked" {
	run answer 'containers: [{resources: {limits: {x.io/gpu: 1}}}]' .
	[[ $output == *"Fits on 0 "*"Not checked: x.io/gpu from DRA"$'\n'"Not read: deviceclasses" ]]
	run answer 'containers: [{}], tolerations: [{key: team, operator: Gt, value: "1"}]' .
	[[ $output == *"Fits on 2 "*"Not checked: tolerations with Gt or Lt" ]]
}

@test "a node with a soft taint is a yes that the scheduler avoids" {
	local taint='.items[0].spec.taints = [{key: "hot", effect: "PreferNoSchedule"}]'
	answer 'containers: [{}]' "$taint" | grep -x 'node-a  yes   the scheduler avoids it: soft taint hot'
	prints '[true,[],["the scheduler avoids it: soft taint hot"]]' \
		jq -c '.nodes[0] | [.fits, .reasons, .notes]' < <(
			fit -f "$WEB" -o json --from <(jq "$taint" "$SAVED"))
}

@test "a pod that shrinks as a whole holds its room, and the figures have one unit" {
	answer 'containers: [{resources: {requests: {cpu: 1}}}]' \
		'.items[3] |= (.spec.resources.requests.cpu = 3 | .status.resources.requests.cpu = "3500m")' |
		grep -x 'node-b  no    insufficient cpu: needs 1, has 0.5 free of 4'
	answer 'containers: [{resources: {requests: {ephemeral-storage: 20Gi}}}]' \
		'.items[0].status.allocatable["ephemeral-storage"] = "18191325562"' |
		grep 'needs 20Gi, has 16.941Gi free of 16.941Gi$'
}

@test "the answer says what a saved copy lacks, and -n names the namespace" {
	answer 'containers: [{}]' '.items |= .[:4]' | grep -x \
		'Not read: pods of other namespaces, namespaces, limitranges, mutatingwebhookconfigurations, priorityclasses'
	fit -f "$WEB" --from "$SAVED" -n ci | grep -x 'Not checked: .*, LimitRange'
}

@test "a slip in the flags or the files is named" {
	sed 's/1Gi/1GB/' "$WEB" >web.yaml
	head -n 40 "$SAVED" >cut.json
	refuses 'no manifest given' --from "$SAVED"
	refuses 'cannot read absent.yaml' -f absent.yaml --from "$SAVED"
	refuses 'cannot read absent.json' -f "$WEB" --from absent.json
	refuses 'cannot both read standard input' -f - --from - </dev/null
	refuses 'drop it, or --context' -f "$WEB" --from "$SAVED" --context other
	refuses 'web.yaml:30: memory: "1GB" is not a quantity' -f web.yaml --from "$SAVED"
	refuses 'cut.json:41: the JSON is cut short' -f "$WEB" --from cut.json
}

@test "a manifest that expands is refused within 256 MiB" {
	refuses_manifest 'more than 250000 values' \
		"'a0: &a0 x\n' + ''.join(f'a{i + 1}: &a{i + 1} [' + f'*a{i}, ' * 9 + ']\n' for i in range(30))"
	refuses_manifest 'expand to more than 16 MiB' "'a: &a ' + 'x' * 2**20 + '\nb: [' + '*a, ' * 10**5 + ']'"
	refuses_manifest 'expand to more than 16 MiB' "'%TAG !a! ' + 'x' * 2**23 + '\n---\n' + '- !a!b c\n' * 10**5"
	refuses_manifest 'has no spec' "'{\"kind\": \"Pod\", \"a\": \"' + 'x' * 15 * 2**20 + '\"}'"
	refuses_manifest 'control characters are not allowed' "'{\"kind\": \"Pod\", \"a\": \"' + '\x7f' * 15 * 2**20 + '\"}'"
}

@test "a manifest that is too long, deep or wide is refused within 256 MiB" {
	CAP_MIB=256 refuses 'larger than the limit of 16 MiB' -f /dev/zero --from "$SAVED"
	refuses_manifest 'nested more than 100 levels' "'[' * 2**23"
	refuses_manifest 'more than 250000 values' "'[' + '{},' * 2**22 + '{}]'"
	refuses_manifest 'more than 100 %TAG directives' "''.join(f'%TAG !a{i}! x\n' for i in range(9 * 10**5))"
	refuses_manifest 'more than 1000 workloads' "'---\n{kind: Pod, spec: {containers: [{}]}}\n' * 1001"
	refuses_manifest 'containers name more than 1000 resources' \
		"{'kind': 'Pod', 'spec': {'containers': [{'resources': {'limits': {f'a/{-i}': 1}}} for i in range(30000)]}}"
}

@test "an API object past a limit is refused by name within 32 MiB" {
	refuses 'ns/big: larger than 4 MiB' -f "$WEB" --from <(
		saved_with "[({'labels': {'a': 'x' * 2**26}}, [])]")
	refuses 'ns/big: made of more than 50000 values' -f "$WEB" --from <(
		saved_with "[({}, [{}] * 10**6)]")
	refuses 'ns/big: nested more than 64 levels' -f "$WEB" --from <(
		saved_with "[({'labels': json.loads('[' * 65 + ']' * 65)}, [])]")
	refuses 'ns/big: requests names more than 1000 resources' -f "$WEB" --from <(
		saved_with "[({}, [{'resources': {'requests': dict.fromkeys(range(1001), 1)}}])]")
	refuses 'ns/big: the pods of its node name more than 1000 resources' -f "$WEB" --from <(
		saved_with "(({}, [{'resources': {'requests': {i: 1}}}]) for i in range(1001))")
}

@test "what fit does not need takes no memory: a huge annotation, or 150,000 pods" {
	run fit -f "$WEB" --from <(saved_with "[({'annotations': {'a': 'x' * 2**26}}, [])]")
	[[ $status == 0 && $output == *"beside 2 pods"* ]]
	run fit -f "$WEB" --from <(saved_with "[({}, [{}])] * 150000")
	[[ $status == 1 && $output == *"too many pods: has 150000 of 110"* ]]
}

@test "nodes without end are refused within 320 MiB" {
	CAP_MIB=320 refuses 'more than the limit of 256 MiB' -f "$WEB" --from <(
		seq -f "{\"kind\": \"Node\", \"metadata\": {\"name\": \"%.0f\", \"labels\": {\"a\": \"$(printf %09999d 0)\"}}}" inf)
}
