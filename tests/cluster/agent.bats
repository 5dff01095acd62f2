#!/usr/bin/env bats
# The running agent: what it serves, and what it lives through.
# shellcheck disable=SC2016 # quoted scripts are for the node's shell

load helpers

setup_file() {
	cluster_up
	CGROUPS=$(on_node findmnt -nt cgroup2 -o TARGET)
	export CGROUPS
	{
		pod quiet -- workload leak /scratch --count 3000 --done /gates/quiet
		pod busy --request cpu=250m --request memory=32Mi -- sh -c 'trap exit TERM; while sleep 1; do :; done'
	} | pods_start
	gate_wait quiet
}

teardown_file() {
	cluster_down
}

teardown() {
	dump_on_failure
	daemon_stop clients
	daemon_stop prometheus KILL
	agent_stop
}

# query PROMQL FILTER
query() {
	on_network curl -fsS 127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" |
		jq -enr "input.data.result | $2"
}

prometheus_start() {
	cat >"$CLUSTER_DIR/prometheus.yml" <<-END
		scrape_configs:
		- job_name: nodetally
		  honor_labels: true
		  scrape_interval: 2s
		  static_configs: [{targets: ["127.0.0.1:9478"]}]
	END
	daemon_start prometheus prometheus --config.file "$CLUSTER_DIR/prometheus.yml" \
		--storage.tsdb.path /run/prometheus --web.listen-address 127.0.0.1:9090
}

# files_from CGROUP COUNT
files_from() {
	on_node sh -c 'mkdir "$0" && echo $$ >"$0/cgroup.procs" && exec "$@"' "$CGROUPS/$1" \
		"$WORKLOAD" leak /var/tmp --exit --count "$2"
}

@test "promtool and Prometheus take the metrics, and odd cgroup names stay distinct" {
	local names=('a"b' 'a\b' 'a\\b' 'a\nb' $'a\xff' $'a\xfe' $'a\xef\xbf\xbdff' $'a\e[2J' 'é},x="')
	local i
	agent_start
	prometheus_start
	on_node mkdir "$CGROUPS/odd"
	for i in "${!names[@]}"; do
		files_from "odd/${names[i]}" $((i + 1))
	done

	wait_for prints '1 2 3 4 5 6 7 8 9' query 'nodetally_cgroup_inodes{cgroup=~"/odd/.+"}' \
		'map(.value[1]) | sort | join(" ")'
	prints 1 query 'nodetally_cgroup_inodes{cgroup="/odd/a\"b"}' '.[0].value[1]'
	prints 3 query 'nodetally_cgroup_inodes{cgroup="/odd/a\\\\b"}' '.[0].value[1]'
	prints 3001 query 'nodetally_pod_inodes{pod="quiet",location="emptydir"}' '.[0].value[1]'
	prints "$(on_node sh -c "du -sB1 /var/lib/kubelet/pods/$(pod_uid quiet)/volumes/*/scratch" | cut -f1)" \
		query 'nodetally_pod_bytes{pod="quiet",location="emptydir"}' '.[0].value[1]'
	agent_get /metrics >"$BATS_TEST_TMPDIR/metrics"
	promtool check metrics <"$BATS_TEST_TMPDIR/metrics"
	prints 9 jq '[.filesystems[0].holders[].cgroup // empty | select(test("^/odd/"))] | unique | length' \
		<(agent_get /v1/rank)

	# The manual's queries, one a paragraph. That of requests less use needs two scrapes.
	sed -n '/^```promql/,/^```$/{/^[`#]/!p}' "$CHECKOUT/docs/metrics.md" |
		awk -v RS= '{ $1 = $1 } 1' >"$BATS_TEST_TMPDIR/queries"
	prints 4 grep -c . "$BATS_TEST_TMPDIR/queries"
	while read -r i; do
		wait_for query "$i" 'length > 0'
	done <"$BATS_TEST_TMPDIR/queries"
}

@test "pages have one content type, and are compressed only when that is asked for" {
	local accept prometheus3='application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.5,text/plain;version=1.0.0;q=0.3,*/*;q=0.1'
	agent_start
	for accept in '' '*/*' "$prometheus3"; do
		prints 'text/plain; version=0.0.4; charset=utf-8' \
			agent_get /metrics -H "Accept: $accept" -o /dev/null -w '%{content_type}'
	done
	agent_get /metrics -H 'Accept-Encoding: gzip' | gunzip | grep -q '^nodetally_build_info'
	agent_get /metrics -H 'Accept-Encoding: gzip;q=0' | grep -q '^nodetally_build_info'
	agent_get /v1/rank -H 'Accept-Encoding: br, gzip' | gunzip | jq -en 'input.node == "node1"'
}

@test "requests stand beside use, for the node and for each pod" {
	agent_start
	prints 0.25 metric pod_requested pod=busy resource=cpu unit=core
	prints 33554432 metric pod_requested pod=busy resource=memory unit=byte
	prints 0.25 metric node_requested resource=cpu
	prints 0 metric node_requested resource=ephemeral-storage
	prints "$(nproc)" metric node_allocatable resource=cpu
	wait_for not prints 0 metric pod_cpu_seconds_total pod=busy
	holds "$(metric pod_cpu_seconds_total pod=busy) > 0"
	wait_for metric node_cpu_usage_ratio
}

kernel_bytes() {
	on_node sh -c 'for map in /sys/fs/bpf/nodetally/nt_*; do
		case $map in */nt_link_*) ;; *) bpftool -j map show pinned "$map" ;; esac
	done' | jq -s 'map(.bytes_memlock) | add'
}

rank_names_spot() {
	agent_get /v1/rank | grep -F /var/many/first >/dev/null
}

@test "the kernel memory metric agrees with the kernel, and follows the inodes" {
	printf '6.4\n%s\n' "$(uname -r)" | sort -CV || skip "before 6.4 the kernel only estimates it"
	local before after
	agent_start
	on_node mkdir /var/many
	on_node "$WORKLOAD" leak /var/many/first --exit --count 4000
	wait_for rank_names_spot
	before=$(metric kernel_memory_bytes)
	# A running agent keeps samples by the second, so on a busy machine they would add more.
	daemon_signal agent STOP
	on_node "$WORKLOAD" leak /var/many/then --exit --count 32000
	daemon_signal agent CONT
	after=$(metric kernel_memory_bytes)
	holds "($after - $before) / 32000 | . > 2 and . <= 4"
	holds "$after / $(kernel_bytes) | . > 0.95 and . < 1.05"
	on_node rm -r /var/many
}

agent_kib() {
	awk -v field="$1:" '$1 == field { print $2 }' "$NODE_ROOT/proc/$(daemon_pid agent)/status"
}

@test "slow, stalled, oversized and numerous clients hold up no eviction, under a memory cap" {
	# Pages larger than a socket's buffers, so that a client who does not read holds memory.
	on_node sh -c 'mkdir "$0" && cd "$0" && seq -f %0200g 500 | xargs mkdir' "$CGROUPS/many"
	pod_start leaker -- workload leak /scratch --rate 20000 --gate /gates/leak
	agent_start --enforce evict
	on_node prlimit --pid "$(daemon_pid agent)" --data=$((($(agent_kib VmData) + 16384) * 1024))
	daemon_start clients python3 -B "$BATS_TEST_DIRNAME/agent/clients.py" /run/gates/clients
	gate_wait clients

	inode_watch_start
	gate_open leak
	wait_for pod_gone leaker
	holds "$(inode_watch_result lowest_percent) > 5"
	pod_untouched quiet
	daemon_running clients
	wait_for prints ok agent_get /healthz
	daemon_stop clients
	prints 1 metric evictions_total result=evicted
	on_node find "$CGROUPS/many" -depth -type d -delete
}

stalled_agent_start() {
	daemon_start agent sh -c 'exec "$@" 2>/run/stalled' - "$NODETALLY" run --node-name node1 \
		--kubeconfig "$CLUSTER_DIR/agent.conf" --enforce evict 7<&-
	wait_for agent_get /readyz
}

@test "a log that nobody reads holds up neither an eviction nor the exit" {
	local log=$NODE_ROOT/run/stalled
	mkfifo "$log"
	exec 7<>"$log"
	not dd if=/dev/zero of="$log" bs=1 oflag=nonblock status=none
	pod_start greedy --annotation nodetally/inode-limit=100 -- workload leak /scratch --count 200 \
		--gate /gates/greedy
	stalled_agent_start
	gate_open greedy
	wait_for pod_gone greedy
	agent_stop
	prints 0 daemon_status agent

	# A reader who returns only as the agent ends still gets all of it.
	stalled_agent_start
	daemon_signal agent TERM
	timeout 120 sed '/counting goes on/q' <&7 | tr -d '\0' >"$BATS_TEST_TMPDIR/log"
	[[ $(<"$BATS_TEST_TMPDIR/log") == *'listening on'*' ready'*'stopping on SIGTERM'* ]]
}

# Only the agent's wall clock, and with it the stamps in its log.
clock_jump() {
	echo "$1" >"$CLUSTER_DIR/clock.new"
	mv "$CLUSTER_DIR/clock"{.new,}
}

uptime_ms() {
	agent_get /v1/rank | jq .monotonic_ms
}

agent_has_run_until() {
	(($(uptime_ms) > $1))
}

# By its steady leak: the load before that climbs only until it has ended.
grower_would_go() {
	agent_get /v1/rank | jq -en 'input.filesystems[0].holders[0] |
		.would_go and .growth >= 24000 and .climb.seconds < 300'
}

@test "a wall clock that jumps neither cuts a grace period short nor stalls an eviction" {
	clock_jump +0
	pod_start grower --annotation nodetally/inode-limit=70000 -- sh -c '
		workload leak /scratch --count 20000 --exit --gate /gates/grow --done /gates/grown
		workload leak /scratch --count 45000 --rate 500 &
		exec workload leak /scratch --count 50000 --gate /gates/exceed'
	daemon_start agent env LD_PRELOAD="$(faketime -f +0 printenv LD_PRELOAD)" \
		FAKETIME_TIMESTAMP_FILE="$CLUSTER_DIR/clock" FAKETIME_NO_CACHE=1 \
		FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 \
		"$NODETALLY" run --node-name node1 --kubeconfig "$CLUSTER_DIR/agent.conf" --enforce evict \
		--eviction-soft 'nodefs.inodesFree<90%' --eviction-soft-grace-period nodefs.inodesFree=1h
	wait_for agent_get /readyz
	gate_open grow
	gate_wait grown
	wait_for prints 1 metric fs_pressure state=grace
	wait_for grower_would_go

	clock_jump +300d
	wait_for agent_has_run_until $(($(uptime_ms) + 2000))
	prints 1 metric fs_pressure state=grace
	grower_would_go
	pod_untouched grower

	# Back by ten months. Before today, a new connection would find the certificate not yet valid.
	clock_jump +2d
	gate_open exceed
	wait_for pod_gone grower
	wait_for grep -E "^($(date -ud '47 hours' +%F)|$(date -ud '48 hours' +%F)).* Evicted pod default/grower" \
		"$CLUSTER_DIR/log/agent"
}

links() {
	on_node ls /sys/fs/bpf/nodetally
}

@test "after SIGKILL or SIGTERM at any point of its start, the next agent counts exactly" {
	local point call signal whole
	agent_start
	whole=$(links)
	agent_stop
	prints 0 daemon_status agent
	on_node "$NODETALLY" cleanup

	# Each start finds what the last one left: half the maps, half the links, half a walk.
	for point in renameat:KILL:3 renameat:KILL:9 getdents64:KILL:2 renameat:KILL:2 bpf:TERM:1 \
		renameat:TERM:4; do
		IFS=: read -r call signal point <<<"$point"
		run on_node timeout -s INT 120 strace -f -o /dev/null -e "trace=$call" \
			-e "inject=$call:signal=$signal:when=$point" "$NODETALLY" run
		if [[ $signal == TERM ]]; then
			[[ $status == 0 && $output == *'stopping on SIGTERM'* ]]
		else
			((status == 137))
		fi
	done

	agent_start
	prints "$whole" links
	prints 3001 metric pod_inodes pod=quiet location=emptydir
	files_from once 100
	wait_for prints 100 metric cgroup_inodes_created_total cgroup=/once
	prints 0 metric degraded
}

@test "standalone, it starts and serves with no free inode or block, not even for its log" {
	on_node sh -ec 'truncate -s 16M /run/small; mkfs.ext4 -q -m 0 -N 512 /run/small
		mount -o loop,nodelalloc,X-mount.mkdir /run/small /run/full; cd /run/full; : >log
		seq 600 | xargs touch 2>/dev/null || true
		for file in 1 2 3; do dd if=/dev/zero of=$file bs=1k 2>/dev/null || sync -f .; done'
	prints 0 inodes_free /run/full
	prints 0 stat -f -c %a "$NODE_ROOT/run/full"
	daemon_start agent sh -c 'cd /run/full && HOME=$PWD TMPDIR=$PWD exec "$@" 2>log' - \
		"$NODETALLY" run --nodefs /run/full --pin-dir none
	wait_for agent_get /readyz
	not test -s "$NODE_ROOT/run/full/log"
	prints 0 metric fs_inodes_free fs=nodefs
	prints 0 metric fs_exhaustion_seconds fs=nodefs
	prints 1 metric eviction_held fs=nodefs reason=standalone

	on_node sh -c 'cd /run/full && rm [0-9]* && sync -f . && touch a b c'
	prints "$(inodes_free /run/full)" metric fs_inodes_free fs=nodefs
	wait_for prints 3 metric cgroup_inodes fs=nodefs cgroup=/user.slice
	agent_stop
	grep -q 'listening on' "$NODE_ROOT/run/full/log" # it was kept until there was room
	grep -q 'stopping on SIGTERM' "$NODE_ROOT/run/full/log"
}

# In the agent's mount namespace, where /run is a small tmpfs of its own.
beside_agent() {
	on_node nsenter --target "$(daemon_pid agent)" --mount "$@"
}

@test "a /run that fills up shows in the metrics, rank, top and doctor" {
	daemon_start agent unshare --mount sh -c 'mount -t tmpfs -o size=1M,nr_inodes=100 none /run &&
		exec "$@"' - "$NODETALLY" run --pin-dir none
	wait_for agent_get /readyz
	prints 1048576 metric run_bytes
	prints 1048576 metric run_bytes_available
	prints 100 metric run_inodes
	prints 99 metric run_inodes_free
	beside_agent "$NODETALLY" doctor | grep -E '^ok +run +/run has 99 of 100 inodes free, 1MiB of 1MiB free'

	not beside_agent dd if=/dev/zero of=/run/log bs=4k status=none
	prints 0 metric run_bytes_available
	on_node "$NODETALLY" rank | grep -x '/run: 98 of 100 inodes free, 0B of 1MiB free. No pod can .*'
	beside_agent "$NODETALLY" doctor | grep -E '^warn +run .* 0B of 1MiB free.*; .'

	not beside_agent sh -c 'rm /run/log && cd /run && seq 100 | xargs touch 2>/dev/null'
	prints 0 metric run_inodes_free
	on_node "$NODETALLY" top --interval 100ms | grep -Ex '/run +0 of 100 inodes free, 1MiB of 1MiB free'
	beside_agent "$NODETALLY" doctor | grep -E '^warn +run +/run has 0 of 100 inodes free'
}
