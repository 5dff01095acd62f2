#!/usr/bin/env bats
# The agent on a node like most users': pure cgroup v2 under systemd, on Debian's 6.12 kernel, and as
# on Ubuntu without the BPF LSM. It starts at boot, before there is a kubelet or a Node.

load helpers

export AGENT_ADDRESS=10.98.0.2:9478

# The guest reports each second: free inodes, and how many cgroups are frozen.
# shellcheck disable=SC2016 # for the guest's shell
SAMPLER='while sleep 1; do
	frozen=0
	for file in /sys/fs/cgroup/kubepods.slice/*/*/*/cgroup.events; do
		{ read -r _ && read -r _ state; } <"$file" && frozen=$((frozen + state))
	done
	stat -f -c "%d $frozen" /var
done >>log/samples 2>/dev/null'

# The emulated CPU is slow, and the horizon is long to match.
setup_file() {
	cluster_up --vm 6.12 --lsm capability,yama --inodes 16384 --vm-command "$SAMPLER &
		exec '$NODETALLY' run --node-name node1 --kubeconfig agent.conf --listen $AGENT_ADDRESS \
		--enforce=evict,contain --eviction-horizon=1m >log/agent 2>&1"
}

teardown_file() {
	cluster_down
}

teardown() {
	dump_on_failure
}

# samples FILTER: of the guest's reports, as an array of {free, frozen}.
samples() {
	jq -Rne "[inputs | split(\" \") | map(tonumber) | {free: .[0], frozen: .[1]}] | $1" \
		"$CLUSTER_DIR/log/samples"
}

refusals_reach() {
	holds "$(metric pod_creates_refused_total trigger=hard) >= $1"
}

# api_has PATH FILTER
api_has() {
	api "$1" | jq -en "input | $2"
}

@test "on a pure cgroup v2 node, pods are counted and a leaker alone is evicted" {
	wait_for agent_get /readyz
	# With what the two pods need themselves, the leak ends between our threshold and the kubelet's.
	local count=$(($(metric fs_inodes_free) - $(metric fs_inodes) * 8 / 100))
	{
		pod quiet -- workload leak /scratch --count 50
		pod leaker -- workload leak /tmp --count "$count"
	} | kubectl create -f -

	wait_for 400 pod_gone leaker
	prints 1 metric evictions_total result=evicted
	wait_for pod_untouched quiet
	wait_for prints 51 metric pod_inodes pod=quiet location=emptydir
	holds "$(metric pod_inodes pod=quiet location=layer) > 0"
	holds "$(metric pod_cpu_seconds_total pod=quiet) > 0"
	holds "$(metric cgroup_cpu_seconds_total cgroup=/system.slice/kubelet.service) > 0"
}

# Here runc sees the freeze, and calls the container paused.
@test "a leaker that ignores SIGTERM is frozen until it is killed, above 5% free" {
	local total before
	total=$(metric fs_inodes)
	wait_for samples "last | .free > $total * 0.9 and .frozen == 0"
	before=$(samples length)
	pod stubborn -- sh -c "workload leak /scratch --count $((total * 82 / 100)) --exit
		exec workload leak /scratch --rate 100 --ignore-term" | kubectl create -f -

	wait_for 400 pod_gone stubborn
	agent_log | grep 'froze pod default/stubborn'
	not grep 'thawed pod default/stubborn' <(agent_log)
	wait_for samples "last | .free > $total * 0.9 and .frozen == 0"
	samples ".[$before:] | any(.frozen > 0)"
	holds "$(samples ".[$before:] | map(.free) | min") >= $total * 0.05"
	# From the first frozen sample on, it makes less than it would in half a second.
	samples ".[$before:] | map(select(.frozen > 0))[0].free - (map(.free) | min) < 50"
	prints 2 metric evictions_total result=evicted
	pod_untouched quiet
}

@test "a DaemonSet's leak is contained above 5% free, and its pod is told" {
	local total before events='/api/v1/namespaces/default/events?fieldSelector=involvedObject.kind=Pod'
	total=$(metric fs_inodes)
	before=$(samples length)
	pod daemon -- sh -c "workload leak /scratch --count $((total * 82 / 100)) --exit
		exec workload leak /scratch --rate 100 --retry" | controlled_by DaemonSet | kubectl create -f -

	# Unrefused, so many more would take the node past the kubelet's threshold.
	wait_for 400 refusals_reach $((total * 4 / 100))
	wait_for api_has "$events,reason=InodeContained" '.items[].involvedObject.name | startswith("daemon-")'
	holds "$(samples ".[$before:] | map(.free) | min") >= $total * 0.05"
	holds "$(cluster guest stat -f -c %d /var) >= $total * 0.05"
	prints 1 metric pod_contained trigger=hard
	prints 2 metric evictions_total result=evicted
	cluster guest touch /var/lib/kubelet/unharmed
	pod_untouched quiet
}
