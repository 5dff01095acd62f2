#!/usr/bin/env bats
# The signals, adoption, and what the real scheduler makes of the taints.

load helpers
load helpers/fleet

BOTH='overutilized overutilized-severe'

setup_file() {
	cluster_up --no-node
	nodes_create 1 3
}

teardown_file() {
	cluster_down
}

teardown() {
	local node
	dump_on_failure
	for node in n1 n2 n3; do
		daemon_stop "agent-$node"
		: >"$CLUSTER_DIR/log/agent-$node"
		api_send PATCH "/api/v1/nodes/$node" <<<'[{"op": "add", "path": "/spec/taints",
			"value": [{"key": "example.com/base", "effect": "PreferNoSchedule"}]}]'
	done
	api '/api/v1/namespaces/default/pods?gracePeriodSeconds=0' -X DELETE -o /dev/null
	api /api/v1/namespaces/default/events -X DELETE -o /dev/null
	api "$LEASES" -X DELETE -o /dev/null
}

logged() {
	grep -F -- "$1" "$CLUSTER_DIR/log/agent-n1"
}

# has_event REASON TEXT
has_event() {
	node_events "$1" n1 | grep -F -- "$2"
}

# added_as KEY: the type of the Events that told of that taint.
added_as() {
	api '/api/v1/namespaces/default/events?fieldSelector=reason=TaintAdded' |
		jq -r --arg key "$1:" '[.items[] | select(.message | contains($key)).type] | unique[]'
}

# placed BATCH: the nodes that its pods are on. Fails until all are bound.
placed() {
	api "/api/v1/namespaces/default/pods?labelSelector=batch=$1" |
		jq -er '[.items[].spec.nodeName] | select(all) | unique | join(" ")'
}

# lands_on NODES: twelve new pods are scheduled, to just those.
lands_on() {
	local batch=b$RANDOM
	pod new --node '' --label "batch=$batch" --edit "range(12) as \$i | .metadata.name = \"$batch-\(\$i)\"" |
		kubectl create --validate=false -f - >/dev/null
	wait_for placed "$batch"
	prints "$1" placed "$batch"
}

@test "new pods avoid a tainted node, prefer one taint to two, and land when all are tainted" {
	for node in n1 n2 n3; do
		api_send PATCH "/api/v1/nodes/$node" <<<'[{"op": "remove", "path": "/spec/taints"}]'
		fleet_start "$node" --max-tainted 100% \
			--taint-high 'requests.cpu>50%' --taint-severe 'requests.cpu>52%'
	done
	# n1 has the most room throughout, so only a taint can keep pods away from it.
	node_heat n1 50
	node_heat n2 49
	node_heat n3 49
	pod ballast --node n2 --request memory=20Gi | api_send POST /api/v1/namespaces/default/pods
	pod ballast3 --node n3 --request memory=20Gi | api_send POST /api/v1/namespaces/default/pods
	node_heat n1 1
	wait_for prints overutilized own_taints n1
	lands_on 'n2 n3'

	node_heat n1 2
	node_heat n2 2
	node_heat n3 4
	wait_for prints "$BOTH" own_taints n1
	wait_for prints overutilized own_taints n2
	wait_for prints "$BOTH" own_taints n3
	lands_on n2

	node_heat n2 3
	wait_for prints "$BOTH" own_taints n2
	lands_on n1
}

@test "each level comes and goes with an Event that gives the reading" {
	fleet_start n1
	node_heat n1 60
	wait_for has_event TaintAdded 'nodetally/overutilized: requests.cpu is 60.0%, and was over 50%'
	prints overutilized own_taints n1
	node_heat n1 25
	wait_for has_event TaintAdded 'overutilized-severe: requests.cpu is 85.0%, and was over 80%'
	prints Normal added_as nodetally/overutilized
	prints Warning added_as nodetally/overutilized-severe
	prints "$BOTH" own_taints n1
	prints 1 fleet_ask n1 metric taint_active key=nodetally/overutilized-severe
	prints n1 lease_holders

	node_cool n1
	wait_for has_event TaintRemoved 'nodetally/overutilized: requests.cpu is 0.0%'
	prints example.com/base:PreferNoSchedule node_taints n1
	prints 0 fleet_ask n1 metric taint_active
	wait_for prints '' lease_holders
}

@test "an idle node's taint from before the start is adopted, then removed" {
	taint_add n1 nodetally/overutilized
	taint_add n1 nodetally/overutilized NoSchedule
	fleet_start n1 --taint-clear-after 3s
	wait_for logged 'adopted the taint nodetally/overutilized'
	wait_for has_event TaintRemoved 'was at or under 40% for 3s'
	prints 'example.com/base:PreferNoSchedule
nodetally/overutilized:NoSchedule' node_taints n1
}

@test "a restart on a hot node keeps the taint, and writes nothing" {
	fleet_start n1
	node_heat n1 60
	wait_for has_event TaintAdded overutilized
	daemon_stop agent-n1 KILL
	audit_mark
	fleet_start n1 --taint-after 1h
	wait_for bash -c "tail -n +$((AUDIT_MARK + 1)) $CLUSTER_DIR/log/audit | grep -F 'nodes?limit=1'"
	prints 1 fleet_ask n1 metric taint_active
	daemon_stop agent-n1
	prints overutilized own_taints n1
	prints '' sed -E '/^(get|list|watch) /d' < <(audit_since)
}

@test "a taint that someone removes from a hot node comes back" {
	fleet_start n1
	node_heat n1 60
	wait_for prints overutilized own_taints n1
	kubectl taint node n1 nodetally/overutilized-
	wait_for logged 'something else changed our taints'
	wait_for prints overutilized own_taints n1
}

@test "memory.usage and cpu.pressure are read from the host" {
	fleet_start n1 --taint-high 'memory.usage>0.01%' --taint-severe 'cpu.pressure>0%'
	wait_for has_event TaintAdded 'nodetally/overutilized: memory.usage is '
	[[ -r /proc/pressure/cpu ]] || skip 'this kernel has no PSI'
	daemon_start burn timeout 60 "$WORKLOAD" burn --count "$(($(nproc) * 2))"
	wait_for has_event TaintAdded 'overutilized-severe: cpu.pressure is '
	daemon_stop burn
}

@test "with PSI off, cpu.pressure is reported, and is not taken for zero" {
	taint_add n1 nodetally/overutilized
	# shellcheck disable=SC2016 # for the inner shell
	daemon_start agent-n1 unshare --mount sh -c \
		'[ ! -d /proc/pressure ] || mount -t tmpfs none /proc/pressure; exec "$@"' - \
		"$NODETALLY" run --node-name n1 --kubeconfig "$CLUSTER_DIR/agent.conf" --enforce taint \
		--pin-dir none --taint-clear-after 0s --taint-high 'cpu.pressure>99%' --taint-severe ''
	wait_for logged 'the signal cpu.pressure is not available'
	wait_for prints n1 lease_holders
	wait_for prints 1 metric taint_signal_available signal=cpu.usage # a second sample
	prints overutilized own_taints n1
}

@test "inode pressure taints whatever the cap, under the chosen prefix" {
	fleet_start n1 --max-tainted 0 --taint-prefix example.com/ \
		--eviction-hard 'nodefs.inodesFree<1000000000000'
	wait_for has_event TaintAdded 'example.com/inode-pressure: free inodes are under'
	prints 'example.com/base:PreferNoSchedule
example.com/inode-pressure:PreferNoSchedule' node_taints n1
	prints '' lease_holders
}

@test "without --enforce it says what it would do, and only reads" {
	audit_mark
	node_heat n1 90
	daemon_start agent-n1 "$NODETALLY" run --node-name n1 --kubeconfig "$CLUSTER_DIR/agent.conf" \
		--pin-dir none --taint-after 0s --taint-severe 'requests.cpu>80%'
	wait_for logged 'would add the taint nodetally/overutilized-severe: requests.cpu is 90.0%'
	wait_for prints 7 eval 'audit_since | sort -u | wc -l'
	daemon_stop agent-n1
	prints '' own_taints n1
	prints 'get namespaces
list namespaces
list nodes
list pods
watch namespaces
watch nodes
watch pods' sort -u < <(audit_since)
}
