# shellcheck shell=bash
# shellcheck disable=SC2120 # many of these take arguments that are optional
# The agent as a process on the node. Its pins and its port are in the cluster's namespaces, so the
# defaults collide with nothing.

# agent_spawn [FLAG...]: as the user "nodetally", whose requests are in $CLUSTER_DIR/log/audit.
agent_spawn() {
	: >"$CLUSTER_DIR/log/agent"
	daemon_start agent "$NODETALLY" run --node-name node1 --kubeconfig "$CLUSTER_DIR/agent.conf" "$@"
}

agent_settled() {
	! daemon_running agent || agent_get /readyz
}

# agent_start [FLAG...]: returns once it is ready.
agent_start() {
	agent_spawn "$@" && wait_for agent_settled || return
	daemon_running agent || fail "the agent exited with $(daemon_status agent): $(agent_log)"
}

# agent_stop [SIGNAL]
agent_stop() {
	daemon_stop agent "$@"
}

# Removes what a stopped agent has left, so that the next one knows no past.
agent_cleanup() {
	on_node "$NODETALLY" cleanup >/dev/null
}

agent_log() {
	cat "$CLUSTER_DIR/log/agent"
}

# agent_get PATH [CURL_OPTION...]
agent_get() {
	on_network curl -fsS --max-time 30 "http://${AGENT_ADDRESS:-127.0.0.1:9478}$1" "${@:2}"
}

# history_is FILTER [ARGUMENT...]: of the decisions that `nodetally history` lists.
history_is() {
	on_node "$NODETALLY" history -o json "${@:2}" | jq -en "input.decisions | ., ($1)"
}

# metric NAME [LABEL=VALUE...]: the sum of the matching series of nodetally_NAME. Fails if none match.
metric() {
	local page
	page=$(agent_get /metrics) || return
	awk -v name="nodetally_$1" -v wanted="${*:2}" '
		BEGIN { count = split(wanted, labels, " ") }
		$1 == name || index($0, name "{") == 1 {
			for (i = 1; i <= count; i++) {
				label = labels[i] "\""
				sub("=", "=\"", label)
				if (!index($0, "{" label) && !index($0, "," label))
					next
			}
			sum += $NF
			found = 1
		}
		END { if (found) printf "%.15g\n", sum; exit !found }' <<<"$page" ||
		fail "no series matches: $*"
}

# dip_between_polls_is_seen PERCENT: leaves so much of /var free for a moment. With over 2 GB to its
# threshold, the agent polls only on the whole seconds of the monotonic clock.
dip_between_polls_is_seen() {
	on_node python3 -c 'import os, sys, time
time.sleep(1.2 - time.monotonic() % 1)
os.posix_fallocate(os.open("/var", os.O_TMPFILE | os.O_WRONLY), 0, int(sys.argv[1]))
time.sleep(0.3)' $(($(bytes_free) - $(bytes_total) * $1 / 100))
	agent_get /metrics | grep '^nodetally_fs_bytes_pressure{.*easing.* 1$'
}
