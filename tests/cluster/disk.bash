# shellcheck shell=bash
# What the tests of disk space share, on top of eviction.bash.

# shellcheck source=tests/cluster/eviction.bash
source "$CHECKOUT/tests/cluster/eviction.bash"

disk_teardown() {
	[[ ${BATS_TEST_COMPLETED:-} ]] || on_network "$NODETALLY" rank || true
	eviction_teardown
}

# The kubelet looks every 10 s, so it could have missed a dip. The sampler misses none.
never_disk_pressure() {
	holds "$(inode_watch_result bytes.lowest_percent) >= 15"
	prints '' events NodeHasDiskPressure
}

a_pod_is_evicted() {
	requests_number '> 0' || [[ $(events Evicted) ]]
}

# writer_alone_goes TRIGGER: and that holds until its bytes are back.
writer_alone_goes() {
	local victim
	wait_for a_pod_is_evicted
	read -r victim _ < <(eviction_requests) || fail "the kubelet was first: $(events Evicted)"
	[[ $victim == culprit* ]] || fail "$victim was evicted"
	wait_for has_event DiskEviction "^Pod/$victim: Evicted pod default/$victim \(trigger $1[,)]"
	wait_for pod_gone "$victim"
	wait_for bytes_free_percent_is '> 19'
	prints "$victim 201" eviction_requests
	prints 1 metric disk_evictions_total "trigger=$1" result=evicted
	quiet_pods_are_untouched
	never_disk_pressure
}

# For a culprit that can cross our threshold and the kubelet's in one allocation. No agent can act in
# between, and whether the kubelet looks before the bytes are back is chance. So it is kept from
# looking, and this checks the agent's choice alone.
writer_is_chosen_after_a_leap() {
	cluster signal kubelet STOP
	scenario_begin
	wait_for 30 has_event DiskEviction '^Pod/.*: Evicted pod .* \(trigger hard'
	wait_for 30 prints 1 metric disk_eviction_held fs=nodefs reason=reclaiming
	prints 'culprit 201' eviction_requests
	rm "$NODE_ROOT/var/used"
}

# writer_is_named HELD_REASON PATTERN: it has stopped under the hard threshold, and nobody goes.
writer_is_named() {
	gate_wait 'done'
	bytes_free_percent_is '< 17'
	wait_for 30 prints 1 metric disk_eviction_held fs=nodefs "reason=$1"
	wait_for 30 has_event DiskEvictionHeld "^Node/node1: .*Nobody is evicted.*$2"
	rank .bytes.summary | grep -E "$2"
	prints '' eviction_requests
	quiet_pods_are_untouched
	never_disk_pressure
}
