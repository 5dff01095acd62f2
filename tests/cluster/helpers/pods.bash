# shellcheck shell=bash
# shellcheck disable=SC2120 # many of these take arguments that are optional
# Pods that run tools/workload, or any busybox command. The namespace is $NAMESPACE, or default.

# pod NAME [OPTION...] [-- COMMAND...]: prints a manifest. The default command idles.
#
# The pod has an emptyDir on /scratch, and /tmp is in its writable layer. /gates is shared by all
# pods, for `workload --gate /gates/X --done /gates/Y`. It is bound to node1 and uses the host's
# network, which is the quickest way to start.
#
#   --label K=V, --annotation K=V, --request K=V, --limit K=V
#   --priority-class NAME, --grace SECONDS, --restart POLICY (Never)
#   --node NAME      '' leaves it to the scheduler
#   --host-path DIR  mounted on /host
#   --edit FILTER    any other change, in jq
pod() {
	local name=$1 filter=. container='.spec.containers[0]' key value
	shift
	while (($#)) && [[ $1 != -- ]]; do
		key=\"${2%%=*}\" value=\"${2#*=}\"
		case $1 in
		--label | --annotation) filter+="| .metadata.${1#--}s[$key] = $value" ;;
		--request | --limit) filter+="| $container.resources.${1#--}s[$key] = $value" ;;
		--priority-class) filter+="| .spec.priorityClassName = $value" ;;
		--grace) filter+="| .spec.terminationGracePeriodSeconds = $2" ;;
		--restart) filter+="| .spec.restartPolicy = $value" ;;
		--node) filter+="| .spec.nodeName = $value" ;;
		--host-path)
			filter+="| .spec.volumes += [{name: \"host\",
					hostPath: {path: \"$2\", type: \"DirectoryOrCreate\"}}]
				| $container.volumeMounts += [{name: \"host\", mountPath: \"/host\"}]"
			;;
		--edit) filter+="| ($2)" ;;
		*) fail "pod: unknown option $1" || return ;;
		esac
		shift 2
	done
	(($# > 1)) || set -- -- workload idle
	printf '%s\037' "${@:2}" | jq -Rsc --arg name "$name" --arg namespace "${NAMESPACE:-default}" '{
		apiVersion: "v1", kind: "Pod",
		metadata: {name: $name, namespace: $namespace, labels: {app: $name}},
		spec: {
			nodeName: "node1", hostNetwork: true, restartPolicy: "Never",
			automountServiceAccountToken: false, enableServiceLinks: false,
			containers: [{
				name: "main", image: "localhost/workload:1", imagePullPolicy: "Never",
				command: (.[:-1] | split("\u001f")),
				volumeMounts: [{name: "scratch", mountPath: "/scratch"},
					{name: "gates", mountPath: "/gates"}]
			}],
			volumes: [{name: "scratch", emptyDir: {}},
				{name: "gates", hostPath: {path: "/run/gates"}}]
		}} | '"$filter"
}

# controlled_by KIND [REPLICAS]: turns the pod on standard input into a controller of that name.
#	pod web | controlled_by Deployment 3 | kubectl create -f -
controlled_by() {
	jq -c --arg kind "$1" --argjson replicas "${2:-null}" '{
		apiVersion: "apps/v1", kind: $kind, metadata: (.metadata | {name, namespace}),
		spec: {selector: {matchLabels: .metadata.labels},
			template: {metadata: {labels: .metadata.labels}, spec: (.spec | .restartPolicy = "Always")}}}
		| if $replicas then .spec.replicas = $replicas else . end'
}

# Creates the pods on standard input together, and waits until each has started.
#	{ pod a; pod b -- workload leak /scratch --count 100; } | pods_start
pods_start() {
	local names name
	names=$(kubectl create --validate=false -o name -f -) || return
	for name in $names; do
		[[ $name != pod/* ]] || wait_for pod_started "${name#pod/}" || return
	done
}

# pod_start NAME [OPTION...] [-- COMMAND...]
pod_start() {
	local manifest
	manifest=$(pod "$@") && pods_start <<<"$manifest"
}

# pod_field NAME FILTER: fails if there is no such pod, or if jq gives null or false.
pod_field() {
	local object
	object=$(api "/api/v1/namespaces/${NAMESPACE:-default}/pods/$1") && jq -er "$2" <<<"$object"
}

pod_uid() {
	pod_field "$1" .metadata.uid
}

pod_phase() {
	pod_field "$1" .status.phase
}

pod_started() {
	pod_field "$1" '.status.containerStatuses[0].state | .running or .terminated' >/dev/null
}

# Running, and neither the kubelet nor the Eviction API has begun to end it.
pod_untouched() {
	pod_field "$1" '.status.phase == "Running" and .metadata.deletionTimestamp == null and
		all(.status.conditions[]; .type != "DisruptionTarget")' >/dev/null ||
		fail "pod $1 is not running undisturbed"
}

pod_gone() {
	local pods
	pods=$(api "/api/v1/namespaces/${NAMESPACE:-default}/pods?fieldSelector=metadata.name=$1") &&
		jq -e '.items == []' <<<"$pods" >/dev/null
}

# pods_delete [NAME...]: by default all in the namespace. Waits until they are gone.
pods_delete() {
	(($#)) || set -- --all
	kubectl delete pods -n "${NAMESPACE:-default}" --grace-period 1 --ignore-not-found \
		--timeout 120s "$@" >/dev/null
}

# gate_open NAME: lets `workload --gate /gates/NAME` begin.
gate_open() {
	touch "$NODE_ROOT/run/gates/$1"
}

# gate_wait NAME: until `workload --done /gates/NAME` has done its work.
gate_wait() {
	wait_for test -e "$NODE_ROOT/run/gates/$1"
}
