#!/usr/bin/env bats
# Leaks at the pace of real ones, on a filesystem so small that a day passes in seconds. The agent
# has its default settings.

load helpers
load eviction

setup_file() {
	scenario_cluster_up trickle "$SMALL_INODES"
}

teardown_file() {
	cluster_down
}

teardown() {
	eviction_teardown
}

# at_the_threshold: not before it, and not long after.
at_the_threshold() {
	holds "$(inode_watch_result lowest_percent) | . > 7 and . < 8"
}

@test "a leak of 3 files a second goes, and an idle pod of 55% stays" {
	play trickle
	culprit_alone_goes_in_time hard 20
	at_the_threshold
	has_event InodeEviction '^Pod/culprit: .* It gained [0-9]+ in '
	not logged 'froze pod'
}

@test "a pod that leaks across a crash of the agent goes at the threshold" {
	play restart_pod
	culprit_alone_goes_in_time hard 20
	at_the_threshold
}
