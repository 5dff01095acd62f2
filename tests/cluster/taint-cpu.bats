#!/usr/bin/env bats
# Runs alone: it needs the machine's CPUs to be idle when its pod is.

load helpers
load helpers/fleet

setup_file() {
	cluster_up
}

teardown_file() {
	cluster_down
}

teardown() {
	racer_stop || true
	dump_on_failure
}

racer_added() {
	(($(wc -l <"$CLUSTER_DIR/racer.added") >= $1))
}

@test "a pod's CPU load taints the node, idling clears it, and another writer's taints survive" {
	kubectl taint node node1 example.com/base=kept:NoSchedule
	{
		pod hog --request cpu=100m -- workload burn --gate /gates/burn
		pod starved -- workload burn --count 1 --gate /gates/burn
		pod limited --limit cpu=20m -- workload burn --count 1 --gate /gates/burn
	} | pods_start
	agent_start --enforce taint --taint-after 3s --taint-clear-after 2s \
		--taint-high 'cpu.usage>85%' --taint-severe 'cpu.usage>90%' --taint-margin 5
	wait_for prints '' own_taints node1
	history_start

	racer_start node1
	wait_for racer_added 5
	gate_open burn
	wait_for prints 'overutilized overutilized-severe' own_taints node1
	racer_stop
	holds "$(metric node_cpu_usage_ratio) > 0.85"
	holds "$(metric pod_cpu_wait_seconds_total pod=starved) > 1"
	holds "$(metric pod_cpu_throttled_seconds_total pod=starved) == 0"
	holds "$(metric pod_cpu_throttled_seconds_total pod=limited) > 1"

	pods_delete
	wait_for prints '' own_taints node1
	holds "$(history_result) | .changes >= 2 and .erased == 0"
	prints "$(wc -l <"$CLUSTER_DIR/racer.added")" grep -c racer < <(node_taints)
	node_events TaintAdded | grep -E 'overutilized: cpu.usage is (9.|100)\..%, and was over 85% for 3s'
	node_events TaintAdded | grep -E 'CPU requests: default/hog \([0-9.]+ cores, requests 0.1\).*for a CPU: .*default/starved \('
	not grep default/limited < <(node_events TaintAdded)
	wait_for prints '' lease_holders
	node_events TaintRemoved | grep -F 'overutilized: cpu.usage is '
}
