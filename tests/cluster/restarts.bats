#!/usr/bin/env bats
# The kubelet and containerd crash and come back under an agent that may evict. So does the agent.

load helpers
load helpers/walk

setup_file() {
	cluster_up --inodes 32768 --imagefs ext4
	pod_start quiet -- workload leak /scratch --count 2300 --done /gates/quiet # 7%
	gate_wait quiet
	agent_start --enforce=evict
}

teardown_file() {
	cluster_down
}

teardown() {
	dump_on_failure
	cluster signal apiserver CONT
}

@test "counts stay exact while the kubelet and containerd are down, and after" {
	pod_start steady -- sh -c '
		workload leak /scratch --count 1000 --gate /gates/steady --exit
		exec workload leak /tmp --count 600 --done /gates/steady-done'
	wait_for counts_match steady
	local layer
	layer=$(count_of steady imagefs layer)

	cluster stop kubelet
	cluster stop containerd
	gate_open steady
	gate_wait steady-done
	wait_for count_is 1001 steady nodefs emptydir
	wait_for count_is $((layer + 601)) steady imagefs layer # /tmp is copied up too

	cluster start containerd
	cluster start kubelet
	pod_start newcomer -- workload leak /tmp --count 100
	for name in quiet steady newcomer; do
		wait_for counts_match "$name"
		wait_for pod_untouched "$name"
	done
	pods_delete steady newcomer
}

# For as long as no kubelet ends the victim, the shortage stays and the next in rank is the quiet pod.
@test "an eviction that waits for the kubelet to return costs no second pod" {
	local count=$(($(inodes_free) - $(inodes_total) * 7 / 100))
	pod_start leaker -- workload leak /scratch --count "$count" --gate /gates/leak
	cluster stop kubelet
	gate_open leak
	wait_for pod_field leaker .metadata.deletionTimestamp
	wait_for prints 1 metric eviction_held fs=nodefs reason=reclaiming

	cluster restart containerd
	cluster start kubelet
	wait_for pod_gone leaker
	wait_for inodes_are_back
	pod_untouched quiet
	prints 1 metric evictions_total result=evicted
}

# Of the last test's eviction.
eviction_is_remembered() {
	history_is 'map(select(.action == "evict")) | length == 1 and (.[0] | .result == "evicted" and
		.trigger == "hard" and .free < .threshold and .climb > .total / 2 and
		(.growing_in | .container == "main" and (.path | startswith("/scratch")) and .command == "workload") and
		(now - (.last | sub("[.].*"; "Z") | fromdate) | . >= 0 and . < 3600))' default/leaker
	prints 1 metric evictions_total result=evicted
	prints 1 metric decisions_total namespace=default workload=leaker action=evict trigger=hard result=evicted
}

@test "the history and every counter outlive kill -9, and the history a replacement of the counts" {
	local before
	eviction_is_remembered
	before=$(agent_get /metrics | grep '^nodetally_[a-z_]*_total')
	agent_stop KILL
	agent_start --enforce=evict
	eviction_is_remembered
	# The pods and cgroups that have gone since take their series with them.
	agent_get /metrics | awk 'NR == FNR { now[$1] = $2; next }
		(($1 in now) ? now[$1] < $2 : $1 !~ /^nodetally_(pod|cgroup)_/) { print; fell = 1 }
		END { exit fell }' - <(echo "$before")

	agent_stop
	agent_start --enforce=evict --max-inodes=64k --listen=0.0.0.0:9478 --remote-pages=all
	agent_log | grep 'replacing the maps'
	eviction_is_remembered
	AGENT_ADDRESS=10.99.0.1:9478 agent_get /v1/rank >/dev/null
	AGENT_ADDRESS=10.99.0.1:9478 prints 403 agent_get /v1/history --no-fail -o /dev/null -w '%{http_code}'
}

@test "an eviction that a crash cuts off before the answer is in the history" {
	pod_start greedy --annotation nodetally/inode-limit=500 -- \
		workload leak /scratch --count 600 --gate /gates/greedy
	wait_for counts_match greedy
	cluster signal apiserver STOP
	gate_open greedy
	wait_for history_is 'any(.result == "asked")' default/greedy
	agent_stop KILL
	cluster signal apiserver CONT
	agent_start
	history_is 'map(select(.result | IN("asked", "unknown"))) | length == 1 and
		(.[0] | .result == "unknown" and .limit == 500 and .amount > 500)' default/greedy
	prints 1 metric decisions_total workload=greedy result=unknown
}

@test "a history of another version starts anew, and the counts stay" {
	local info=/sys/fs/bpf/nodetally/nt_history_info row
	agent_stop
	read -ra row < <(on_node bpftool -j map dump pinned "$info" | jq -r '.[] |
		select(.formatted.value.name == "version") | ["key"] + .key + ["value", "99"] + .value[1:] | join(" ")')
	on_node bpftool map update pinned "$info" "${row[@]}"
	agent_start
	agent_log | grep 'history is of another version'
	not grep replacing "$CLUSTER_DIR/log/agent"
	history_is 'length == 0' default/leaker
}

inodes_are_back() {
	(($(inodes_free) > $(inodes_total) / 2))
}
