#!/usr/bin/env bats
# Who gets the slots: eight agents, and a cap of two. Each test leaves the fleet running for the next.

load helpers
load helpers/fleet

setup_file() {
	local node
	cluster_up --no-node
	nodes_create 1 8
	# As release 0.1.0 left them: no heat on the Lease.
	for slot in 0 1; do
		node=n$((slot + 1))
		node_heat "$node" 55
		taint_add "$node" nodetally/overutilized
		api "/api/v1/nodes/$node" | jq --arg slot "$slot" '.metadata | {spec: {holderIdentity: .name},
			metadata: {name: "nodetally-taint-\($slot)", labels: {"app.kubernetes.io/managed-by": "nodetally",
				"nodetally/node-uid": .uid, "nodetally/slot": $slot},
			ownerReferences: [{apiVersion: "v1", kind: "Node", name, uid}]}}' | api_send POST "$LEASES"
	done
	slot_uids >"$BATS_FILE_TMPDIR/released"
	for node in n{1..8}; do
		fleet_spawn "$node" --taint-severe ''
	done
}

teardown_file() {
	cluster_down
}

setup() {
	history_start
}

teardown() {
	daemon_stop history
	dump_on_failure
}

slot_uids() {
	api "$LEASES" | jq -r '.items[].metadata.uid' | sort
}

# "NODE HEAT" for every Lease, claims and those of pools too, on one line.
heats() {
	api "$LEASES" | jq -r '.items[] | "\(.spec.holderIdentity) \(.metadata.annotations["nodetally/heat"])"' |
		sort | xargs
}

has_claim() {
	api "$LEASES" | grep -q -- -claim
}

# Of the pool n3, n4, n7 and n8, one is tainted, and so is one other node.
pool_is_capped() {
	[[ $(tainted_nodes | xargs) =~ ^(n[12]\ n[34]|n[34]\ n5)$ ]]
}

# settled_on NODE...
settled_on() {
	prints "$(printf '%s\n' "$@")" tainted_nodes && prints "$(printf '%s\n' "$@")" lease_holders
}

@test "Leases of release 0.1.0 are kept, and come to say how hot their nodes are" {
	wait_for prints 'n1 55 n2 55' heats
	prints "$(<"$BATS_FILE_TMPDIR/released")" slot_uids
	history_shows '.peak == 2 and .changes == 0'
}

@test "two nodes at 95% take the slots of two at 55%, though agents are killed, and one at 60% takes none" {
	node_heat n5 60
	wait_for prints 1 capped_nodes
	prints 'n1 55 n2 55' heats
	node_heat n3 95
	node_heat n4 95
	wait_for has_claim
	for node in n2 n3; do
		daemon_stop "agent-$node" KILL
		fleet_spawn "$node" --taint-severe ''
	done
	wait_for 180 settled_on n3 n4
	wait_for prints 'n3 95 n4 95' heats
	history_shows '.peak == 2'
	node_events TaintRemoved n1 | grep -E 'allows 2 nodes, and n[34] is hotter, at 95% against 55% here'
}

@test "of a pool of four only one stays tainted, and the fleet's other slot goes outside it" {
	for node in n8 n7 n4 n3; do
		kubectl label node "$node" pool=a
	done
	wait_for 120 pool_is_capped
	history_shows '.peak == 2 and .changes == 2'
	node_events TaintRemoved | grep 'only 1 of the [34] nodes of its pool may be tainted'
}

@test "cleanup removes every kind of Lease" {
	for node in n{1..8}; do
		daemon_stop "agent-$node"
	done
	jq -n '{metadata: {name: "nodetally-taint-0-claim", labels: {"nodetally/node-uid": "gone"}}}' |
		api_send POST "$LEASES"
	api "$LEASES" | grep -q nodetally-taint-pool-
	on_network "$NODETALLY" cleanup --cluster --kubeconfig "$CLUSTER_DIR/admin.conf"
	prints '' heats
	prints '' tainted_nodes
}
