# shellcheck shell=bash
# up, down and exec.
#
# `up` leaves a keeper on the host, whose child is process 1 of the new namespaces. When that one
# ends, the kernel ends all the others and frees their mounts, loop devices, pins and interfaces.

# recorded_pid FILE: the command line shows that the number has not gone to another process.
recorded_pid() {
	local pid words=()
	read -r pid 2>/dev/null <"$STATE/$1" || return 1
	mapfile -d '' words 2>/dev/null <"/proc/$pid/cmdline" || return 1
	((${#words[@]})) && [[ ${words[-1]} == "$STATE" ]] && echo "$pid"
}

stage_keeper() {
	echo $$ >"$STATE/keeper.pid"
	cgroups_create
	unshare --mount --pid --net --uts --ipc --fork --kill-child --propagation private \
		"$SELF" _call stage_enter "$STATE" &
	local child=$!
	if [[ ${OPTION[owner]} ]]; then
		until process_ended "$child"; do
			! process_ended "${OPTION[owner]}" || exec "$SELF" down
			sleep 1
		done
	fi
	wait "$child"
}

# A cgroup namespace is rooted where its maker stands, so the move comes first.
stage_enter() {
	local pid
	read -r pid _ </proc/self/stat # still the host's /proc
	echo "$pid" >"$STATE/init.pid"
	cgroups_join
	exec unshare --cgroup "$SELF" _call stage_init "$STATE"
}

stage_init() {
	machine_prepare
	services_start
	touch "$STATE/ready"
	while true; do # and reap orphans
		sleep infinity &
		wait $! || true
	done
}

cluster_settled() {
	[[ -e $STATE/ready ]] || process_ended "$1"
}

cluster_up() {
	local launch=(setsid)
	options_parse "$@"
	! recorded_pid init.pid >/dev/null || die "cluster '$CLUSTER' is up already"
	"$TOOLS/setup" --check cluster
	cluster_down
	trap cluster_down EXIT
	install -d -m 700 "$STATE"
	mkdir "$STATE"/{log,cni,static,sysctl}
	options_save
	config_write
	! has_node || images_build
	if cgroups_need_scope; then
		launch+=(systemd-run --quiet --scope --collect --property Delegate=yes
			--property TasksMax=infinity --description "nodetally test cluster $CLUSTER")
	fi
	"${launch[@]}" "$SELF" _call stage_keeper "$STATE" </dev/null &>"$STATE/log/init" 3>&- &
	poll 900 cluster_settled $! || true
	if [[ ! -e $STATE/ready ]]; then
		cat "$STATE/log/init" >&2
		die "cluster '$CLUSTER' did not come up"
	fi
	trap - EXIT
}

cluster_down() {
	local pid
	if pid=$(recorded_pid init.pid); then
		kill -KILL "$pid"
		poll 120 test ! -e "/proc/$pid" || die "process $pid of cluster '$CLUSTER' did not end"
	fi
	if pid=$(recorded_pid keeper.pid); then # it may not have started process 1 yet
		kill -KILL -- "-$pid" 2>/dev/null || true
	fi
	cgroups_remove
	rm -rf "$STATE"
}

cluster_exec() {
	local pid
	(($#)) || die "name a command to run"
	pid=$(recorded_pid init.pid) || die "cluster '$CLUSTER' is not up"
	cgroups_join user.slice
	# shellcheck disable=SC2016 # for the inner shell
	exec nsenter --target "$pid" --mount --pid --net --uts --ipc --cgroup \
		sh -c 'cd "$0" 2>/dev/null; exec "$@"' "$PWD" "$@"
}
