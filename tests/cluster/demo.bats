#!/usr/bin/env bats
# Runs alone: the demo burns every CPU.

load helpers

setup() {
	OUTPUT=$BATS_TEST_TMPDIR/output
}

teardown() {
	cat "$OUTPUT"
}

# In a process group of its own and with SIGINT at its default, as a terminal would start it.
demo_start() {
	env --default-signal=INT setsid "$TOOLS/demo" &>"$OUTPUT" 3>&- &
	DEMO=$!
}

# demo_ends STATUS: and has removed its cluster, which is named after its process.
demo_ends() {
	local status=0
	wait "$DEMO" || status=$?
	[[ $status == "$1" ]]
	prints '' find "$CACHE/clusters" -maxdepth 1 -name "test-$DEMO-*"
	prints '' find /sys/fs/cgroup -name "nodetally-test-$DEMO-*" -ignore_readdir_race
}

@test "the demo spares a build, names and evicts leaking replicas and a writer, and shows a taint" {
	demo_start
	demo_ends 0
	grep 'default/database' "$OUTPUT"
	grep -E 'The build is spared, at 1[56]% free' "$OUTPUT"
	sed '/the largest replica is evicted/q' "$OUTPUT" | grep 'Deployment default/thumbnails'
	tr -s ' \n' ' ' <"$OUTPUT" | grep -oE \
		'Evicted pod default/thumbnails-[a-z0-9-]+ \(trigger hard,.* Deployment default/thumbnails gained [^,]+, in 3 pods'
	grep -E 'the quiet pods still run.* never fell under [5-7]%' "$OUTPUT"
	tr -s ' \n' ' ' <"$OUTPUT" | grep -oE 'Event DiskEviction: Evicted pod default/report \(trigger hard'
	grep -E 'The database, .* still runs.* disk space never fell under 1[56]%' "$OUTPUT"
	grep 'taints: .*nodetally/overutilized' "$OUTPUT"
}

@test "Ctrl-C removes the demo's cluster" {
	demo_start
	wait_for 300 grep 'quiet pods' "$OUTPUT"
	compgen -G "$CACHE/clusters/test-$DEMO-*"
	kill -INT -- "-$DEMO"
	demo_ends 130
}
