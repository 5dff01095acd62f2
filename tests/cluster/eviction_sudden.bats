#!/usr/bin/env bats
# Sudden growth: which is to blame and which is not, and that a freeze ends whatever happens.

load helpers
load eviction

# The culprit of the scenario `steady` is frozen at this threshold, and has far to go once thawed.
EARLY=('--eviction-hard=nodefs.inodesFree<88%' --eviction-horizon=1m)

setup_file() {
	scenario_cluster_up pull 65536
}

teardown_file() {
	cluster_down
}

teardown() {
	eviction_teardown
}

# The culprit is evicted and frozen, and the kubelet is not there to kill it.
freeze_culprit() {
	stage steady "${EARLY[@]}"
	cluster signal kubelet STOP
	scenario_begin
	wait_for prints 'culprit 201' eviction_requests
	wait_for is_frozen culprit
}

# A freeze has no deadline of its own.
crash_while_frozen() {
	freeze_culprit
	agent_stop KILL
	is_frozen culprit
}

@test "an image of 54% is pulled, and then a pod leaks: the pod goes" {
	play pull
	culprit_alone_goes_in_time hard 30
	pod_untouched neighbour
}

@test "slow replicas are tipped over by a job of 5.5%: a replica goes, and the job ends its work" {
	play tipped
	replicas_alone_go 3
	gate_wait job-done
	pod_untouched neighbour
}

@test "a build at full speed that ends at 16% free stays" {
	play build
	wait_for build_is_over
	prints '' eviction_requests
	percent_free_is '| . > 15 and . < 17'
	wait_for rank '.rate == 0 and .pressure == "none" and .victim == null'
	prints '' eviction_requests
	not logged 'froze pod'
	pod_untouched culprit
	quiet_pods_are_untouched
}

build_is_over() {
	[[ -e $NODE_ROOT/run/gates/done ]] || requests_number '> 0'
}

@test "a host process has leaked and stopped: after a crash the agent still names it, and nobody goes" {
	local cause='main holder is cgroup /user.slice, which is not a pod'
	play restart_host
	grep "Nobody is evicted.* $cause" "$CLUSTER_DIR/log/agent-crashed"
	percent_free_is '< 8'
	wait_for has_decided no_suspect
	prints '' eviction_requests
	rank .summary | grep "$cause"
	rank 'all(.holders[]; .would_go | not)'
	quiet_pods_are_untouched
}

@test "a fast victim that ignores SIGTERM stays frozen until it is killed, however long that takes" {
	local free
	stage sigterm
	cluster signal kubelet STOP
	scenario_begin
	wait_for is_frozen culprit
	free=$(inodes_free)
	not poll 4 not is_frozen culprit # twice as long as a request may go unanswered
	not free_is_under "$free"

	cluster signal kubelet CONT
	culprit_alone_goes_in_time hard
	prints '' frozen_cgroups
}

@test "a budget's refusal thaws the pod, and it is not frozen again" {
	budget keep | kubectl create -f -
	play steady "${EARLY[@]}"
	wait_for logged 'thawed pod default/culprit: '
	wait_for requests_number '>= 2'
	culprit_runs_on
	prints 'culprit 429' sort -u <(eviction_requests)
	prints 1 grep -c 'froze pod default/culprit' <(agent_log)
}

@test "a hung API server leaves no pod frozen" {
	stage steady "${EARLY[@]}"
	cluster signal apiserver STOP
	scenario_begin
	wait_for logged 'froze pod default/culprit'
	wait_for 10 logged 'thawed pod default/culprit: '
	culprit_runs_on

	cluster signal apiserver CONT
	wait_for pod_gone culprit
	prints '' frozen_cgroups
	quiet_pods_are_untouched
}

@test "an agent that is stopped thaws its victim" {
	freeze_culprit
	agent_stop
	logged 'thawed pod default/culprit: '
	culprit_runs_on
}

@test "after kill -9, the next agent thaws the victim" {
	crash_while_frozen
	agent_start
	logged 'thawed [0-9]+ containers that an earlier agent left frozen'
	culprit_runs_on
}

@test "after kill -9, so does an agent that pins nothing" {
	crash_while_frozen
	agent_start --pin-dir=none
	logged 'thawed [0-9]+ containers that an earlier agent left frozen'
	culprit_runs_on
}

@test "after kill -9, so does cleanup" {
	crash_while_frozen
	agent_cleanup
	culprit_runs_on
}
