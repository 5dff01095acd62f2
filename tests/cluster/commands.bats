#!/usr/bin/env bats
# The commands as an operator meets them: errors, rank, top, doctor and cleanup.
# shellcheck disable=SC2016 # quoted scripts are for the node's shell

load helpers

setup_file() {
	cluster_up
	agent_start
	{
		pod loader --request cpu=100m -- workload leak /scratch --count 20000 --done /gates/loader
		pod idler -- sh -c 'workload write /scratch/data --count 48Mi --fallocate --exit &&
			exec workload leak /tmp --count 300 --done /gates/idler'
		pod writer --host-path /var/data -- workload leak /host --count 5000 --done /gates/writer
	} | pods_start
	on_node sh -c 'cd "$(findmnt -nt cgroup2 -o TARGET)" && mkdir "$0" && echo $$ >"$0/cgroup.procs" &&
		exec "$@"' $'evil\e[2J' "$WORKLOAD" leak /var/tmp --exit --count 700
	gate_wait loader && gate_wait idler && gate_wait writer
}

teardown_file() {
	cluster_down
}

teardown() {
	dump_on_failure
	daemon_stop logger
	terminal kill-server 2>/dev/null || true
	kubectl delete pod leaker --ignore-not-found --now
}

# It has the climb of a cause after six seconds, and stays smaller than the loader.
leaker_start() {
	pod_start leaker -- workload leak /scratch --rate 500 --count 19000
}

nodetally() {
	on_node "$NODETALLY" "$@"
}

# has PATTERN: a line of the last output matches.
has() {
	grep -Eq -- "$1" <<<"$output" || fail "no line matches: $1"
}

# refuses CAUSE REMEDY COMMAND...: on the node, with status 2 and one line.
refuses() {
	run on_node timeout 60 "${@:3}"
	[[ $status == 2 && ${#lines[@]} == 1 ]] || fail "status $status: $output" || return
	has "^nodetally: .*$1${2:+.*; .*$2}"
}

UNPRIVILEGED=(setpriv --bounding-set -all --inh-caps -all)
WITHOUT_BTF=(unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$@"' -)
WITHOUT_CGROUPS=(unshare --mount sh -c 'umount --lazy /sys/fs/cgroup && exec "$@"' -)

@test "what keeps the agent from starting is one line with cause and remedy, and status 2" {
	local run=("$NODETALLY" run --listen 127.0.0.1:0)
	refuses 'unknown flag --enforec' 'did you mean --enforce' "${run[@]}" --enforec evict
	refuses '--taint-after: .*soon' 90s "${run[@]}" --taint-after soon
	refuses 'no privileges' 'as root' "${UNPRIVILEGED[@]}" "${run[@]}"
	refuses 'no BTF' CONFIG_DEBUG_INFO_BTF "${WITHOUT_BTF[@]}" "${run[@]}"
	refuses 'no cgroup v2 tree' 'mount cgroup2' "${WITHOUT_CGROUPS[@]}" "${run[@]}"
	refuses '127.0.0.1:9478: the port is in use' --listen "$NODETALLY" run
	refuses 'another nodetally agent' --pin-dir "${run[@]}"
	refuses 'needs a cluster' --kubeconfig "${run[@]}" --enforce evict
	refuses 'needs a cluster for all but contain' --kubeconfig "${run[@]}" --enforce contain,taint
	refuses '--protect-label needs a cluster' --kubeconfig "${run[@]}" --enforce contain --protect-label a
	refuses '--enforce-namespaces needs a' --kubeconfig "${run[@]}" --enforce contain --enforce-namespaces a
	refuses 'no agent answers at 127.0.0.1:1:' --agent "$NODETALLY" rank --agent 127.0.0.1:1
}

@test "a config file past a limit is refused within 64 MiB of memory" {
	local dir=$NODE_ROOT/run i run=(prlimit --data=$((64 << 20)) "$NODETALLY" run --config)
	printf '[%.0s' {1..100000} >"$dir/deep.yaml"
	{
		echo 'a0: &a0 [x, x, x, x, x, x, x, x, x]'
		for i in {1..12}; do
			echo "a$i: &a$i [$(printf "*a$((i - 1)), %.0s" {1..9})]"
		done
	} >"$dir/aliases.yaml"
	printf 'node-name: %0100000d\n' 0 | tr 0 x >"$dir/long.yaml"
	echo "enforce: [$(yes x, | head -n 65000 | tr -d '\n')]" >"$dir/many.yaml"

	refuses '/dev/zero is larger than the limit' --config "${run[@]}" /dev/zero
	refuses 'deep.yaml:1: .*nest' '' "${run[@]}" /run/deep.yaml
	refuses 'aliases.yaml:[0-9]+: more than 250000 values' '' "${run[@]}" /run/aliases.yaml
	refuses 'long.yaml:1: .*too long' 65536 "${run[@]}" /run/long.yaml
	refuses 'many.yaml:1: .*too long' 65536 "${run[@]}" /run/many.yaml
}

@test "a config file from Windows is read, a flag wins over it, and logs can be JSON" {
	printf '\xef\xbb\xbf# mine\r\nlog-format: json\r\nlisten: "127.0.0.1:9001"\r\npin-dir: none\r\n%s\r\n' \
		'eviction-hard: {nodefs.inodesFree: "9000"}' >"$NODE_ROOT/run/config.yaml"
	daemon_start second "$NODETALLY" run --config /run/config.yaml --listen 127.0.0.1:9002
	AGENT_ADDRESS=127.0.0.1:9002 wait_for prints 9000 metric fs_inodes_threshold threshold=hard
	daemon_stop second
	jq -se 'all(keys == ["level", "message", "time"]) and any(.message == "listening on 127.0.0.1:9002")' \
		"$CLUSTER_DIR/log/second"
}

@test "an agent that looks for pods' directories in the wrong place says so" {
	daemon_start astray "$NODETALLY" run --node-name node1 --kubeconfig "$CLUSTER_DIR/agent.conf" \
		--listen 127.0.0.1:0 --pin-dir none --kubelet-dir /var/tmp
	wait_for grep 'warn .* /var/tmp/pods .*; set --kubelet-dir' "$CLUSTER_DIR/log/astray"
	daemon_stop astray
	not grep -e --kubelet-dir "$CLUSTER_DIR/log/agent"
}

rank_has() {
	output=$(nodetally rank)
	has "$1"
}

@test "rank says what each holder has, where, and why it would or would not go" {
	leaker_start
	wait_for rank_has '^ +2 +default/leaker +[0-9]+ +0 +\+[0-9.]+k? in [0-9.]+ seconds +would go under pressure: is filling'
	has '^ +1 +default/loader +200[0-9]{2} +0 +- +stays: is not growing'
	has "^ +20001 in emptydir /var/lib/kubelet/pods/$(pod_uid loader)/volumes/.*/scratch$"
	has '^ +3 +default/idler +3[0-9]{2} .* stays: is not growing'
	has '^ +3[0-9]{2} in layer /var/lib/containerd/'
	has '^ +4 +default/writer +[0-9]{2} +5000 +- +stays: is not growing'
	has '^ +- +/evil\\x1b\[2J +0 +700 +- +stays: is not a pod'
	has '^ +- +\(unattributed\)'
	nodetally rank -o json | jq -en 'input.filesystems[0].holders | .[0].inodes.emptydir == 20001 and
		(.[:2] | map([.pod, .rank, .would_go, .reason])) ==
		[["loader", 1, false, "quiet"], ["leaker", 2, true, "growing"]]'
}

terminal() {
	tmux -f /dev/null -S "$BATS_TEST_TMPDIR/tmux" "$@" 3>&-
}

# screen_has PATTERN [CAPTURE_OPTION]: the pattern may span lines, which end in ¶.
screen_has() {
	output=$(terminal capture-pane -p "${@:2}" | sed 's/$/¶/' | tr -d '\n')
	has "$1"
}

# top_open [VARIABLE=VALUE...]
top_open() {
	terminal new-session -d -x 80 -y 24 nsenter --target "$CLUSTER_PID" --net env "$@" sh -c \
		'echo before; mode=$(stty -g); "$0" top; echo "status $?"
		[ "$(stty -g)" != "$mode" ] || echo restored; read -r _' "$NODETALLY"
}

@test "top sorts, filters and resizes in a terminal, and leaves it as it was" {
	top_open NO_COLOR= LINES=5 COLUMNS=30
	wait_for screen_has 'nodefs inodes +\[\|+ +\] +[0-9.]+% free'
	wait_for screen_has 'VERDICT¶default/loader +200[0-9]{2} +- +0 +[0-9.]+[KM]iB +0\.00 +0\.10 quiet¶default/writer'
	screen_has '¶/evil\\x1b\[2J +700 '
	not screen_has '¶/[^ ¶]* +0 +- +0 +0B +(0\.00|-) '
	terminal send-keys p n
	wait_for screen_has 'VERDICT¶default/idler[^¶]*¶default/loader[^¶]*¶default/writer[^¶]*¶¶'
	terminal resize-window -x 132 -y 10
	wait_for screen_has '¶POD OR CGROUP {12}WORKLOAD {14}INODES RECLAIM .* BYTES +RATE .* WAIT THROT .*\(q\)uit 3 rows¶$'
	leaker_start
	terminal send-keys g
	wait_for screen_has 'VERDICT¶default/leaker [^¶]* \+[0-9.]+k?/[0-9.]+s [^¶]* growing¶'
	screen_has $'\e\\[33m' -e
	terminal send-keys q
	wait_for screen_has '^before¶status 0¶restored¶'
}

@test "rank and top show a pod's bytes, the images, and the file that a host service is growing" {
	daemon_start logger sh -c 'cd "$(findmnt -nt cgroup2 -o TARGET)" && mkdir "$0" &&
		echo $$ >"$0/cgroup.procs" && exec "$@"' logger.service \
		"$WORKLOAD" write $'/var/tmp/odd\e[2J.log' --rate 2Mi --count 200Mi
	wait_for rank_has '^ +growing in /var/tmp/odd\\x1b\[2J\.log, written by workload$'
	has '^nodefs: disk space$'
	has '^ +1 +default/idler +48(\.[0-9])?MiB +0B '
	has '^ +48MiB in emptydir /var/lib/kubelet/pods/'
	has '^ +- +\(images in use\) +0B +[0-9.]+[KM]iB '

	top_open
	wait_for screen_has '¶growing in +/var/tmp/odd\\x1b\[2J\.log, written by workload, of /logger\.service¶'
	screen_has '¶nodefs bytes +\[\|+ *\] +[0-9.]+% free +[0-9.]+[MG]iB '
	screen_has '¶images +inodes: [1-9][0-9]* in use, [0-9]+ unused; [0-9.]+[KM]iB in use'
	terminal send-keys b r
	wait_for screen_has 'VERDICT¶/logger\.service [^¶]* \+[0-9.]+MiB/[0-9]+s +\+[0-9.]+[KM]iB '
	terminal send-keys p b
	wait_for screen_has 'VERDICT¶default/idler +3[0-9]{2} +48(\.[0-9])?MiB '

	daemon_stop logger
	on_node sh -c 'rm /var/tmp/odd*.log && rmdir "$(findmnt -nt cgroup2 -o TARGET)/logger.service"'
}

@test "top has no colors under NO_COLOR, and no escapes in a pipe" {
	top_open NO_COLOR=1
	wait_for screen_has default/loader
	not screen_has $'\e' -e
	terminal send-keys C-c
	run nodetally top --interval 100ms
	has '^default/loader +200[0-9]{2} '
	not has $'\e'
}

# The image has no shell and no locale settings, and describes one terminal.
@test "top works from the image, whatever TERM says, with wide names and the arrow keys" {
	local root=$BATS_TEST_TMPDIR/root term
	"$TOOLS/image" "$NODETALLY" localhost/nodetally:test "$root.tar"
	mkdir "$root.layout"
	tar -C "$root.layout" -xf "$root.tar"
	umoci raw unpack --image "$root.layout:localhost/nodetally:test" "$root"
	on_node sh -c 'cd "$(findmnt -nt cgroup2 -o TARGET)" && mkdir "$0" && echo $$ >"$0/cgroup.procs" &&
		exec "$@"' é日本 "$WORKLOAD" leak /var/tmp --exit --count 900

	for term in TERM={xterm,xterm-256color,screen,tmux-256color,no-such} NO_TERM=; do
		terminal -u new-session -d -s "$term" -x 80 -y 24 nsenter --target "$CLUSTER_PID" --net \
			env -i "$term" "$(command -v chroot)" "$root" /usr/bin/nodetally top
		wait_for screen_has '¶/é日本 {21}900 ' -t "$term"
		screen_has $'\e\\[32m' -e -t "$term"
		terminal resize-window -t "$term" -y 11
		wait_for screen_has '^nodetally .*VERDICT¶default/loader.*\(q\)uit[^¶]*¶$' -t "$term"
		terminal send-keys -t "$term" Down
		wait_for screen_has 'VERDICT¶default/writer' -t "$term"
		terminal send-keys -t "$term" Up
		wait_for screen_has 'VERDICT¶default/loader' -t "$term"
	done
}

# explain_has PATTERN ARGUMENT...
explain_has() {
	output=$(LC_ALL=C nodetally explain "${@:2}")
	has "$1"
}

@test "explain names the growing directory in a layer before a larger emptyDir, by container" {
	pod_start leaker --annotation nodetally/inode-limit=30000 -- sh -c '
		workload leak /scratch/assets --count 9000 --exit && mkdir -p /var/lib/php &&
		workload write /scratch/dump --count 24Mi --fallocate --exit && sleep 2 &&
		exec workload leak /var/lib/php/sessions --rate 400 --count 8000'
	wait_for explain_has '^    main: /var/lib/php/sessions, [1-7],[0-9]{3} files, \+[0-9]+/s, written by workload' \
		default/leaker
	has '^pod default/leaker, on node1$'
	has '^Inodes: [0-9,]+\. It is at [0-9]+% of its limit of 30,000\.$'
	has '^  Verdict on nodefs: (stays|would go under pressure): is (growing|filling)'
	has '^ +[0-9]+ \|.*#$'
	has '^ +-[0-9]+s +-[0-9]+s +now$'
	has '^    main: /scratch/dump, 24MiB.* \(emptyDir\)$'
	has '^    main: /scratch/assets, 9,001 files.* \(emptyDir\)$'
	grep -A1 -m1 Where: <<<"$output" | grep sessions
	not has $'did not find|\e|^.{81}'

	nodetally explain -n default pod/leaker -o json | jq -en 'input | .walk.state == "done" and
		(.holders[0].inodes | (.chart.values | length) == 61 and .not_found.reclaimable < 32 and
			(.places[0] | .container == "main" and .location == "layer" and
				(.host_path | test("^/var/lib/containerd/.*/var/lib/php/sessions$"))))'
	explain_has '^pod default/leaker'
}

@test "explain takes a workload, worst replica first, and tells what is deleted or has gone" {
	pod web -- sh -c 'mkdir /gates/web && exec workload leak /scratch --count 600 --unlinked --done /gates/unlinked
		exec workload idle' | controlled_by Deployment 2 | kubectl create -f -
	gate_wait unlinked
	wait_for explain_has '^default/web-[^ ]+ +node1 +[0-9]{2} ' default/deploy/web
	has '^pod default/web-.*, of Deployment web, on node1$'
	has '^Inodes: 6[0-9]{2}\. It has no limit\.$'
	has '^  The walk did not find 6[0-9]{2}: .*deleted but still open'
	explain_has 'of Deployment web' default/web

	refuses "no pod, workload, volume or cgroup 'default/laoder'" 'did you mean default/loader\?' \
		"$NODETALLY" explain default/laoder
	refuses default/web-1 "default/deployment/web.* 'nodetally history default/web-1'" \
		"$NODETALLY" explain default/web-1
	refuses "cgroup '/var/lib'" '' "$NODETALLY" explain /var/lib
	kubectl delete deployment web --wait=false
}

@test "explain finds a host process's directory and command, and counts only its files there" {
	on_node mkdir -p /var/spool/postfix/maildrop
	on_node "$WORKLOAD" leak /var/spool/postfix/maildrop/others --count 3000 --exit
	on_node ln -sf "$WORKLOAD" /run/postdrop
	daemon_start logger sh -c 'cd "$(findmnt -nt cgroup2 -o TARGET)" && mkdir "$0" &&
		echo $$ >"$0/cgroup.procs" && exec "$@"' cron.service \
		/run/postdrop leak /var/spool/postfix/maildrop --rate 500 --count 2500
	wait_for explain_has '^    /var/spool/postfix/maildrop, [12],[0-9]{3} files.*, written by postdrop$' \
		/cron.service
	has '^cgroup /cron.service, on node1$'
	not has others
	daemon_stop logger
	on_node rm -r /var/spool/postfix
}

@test "explain keeps file names as text, leaves symlinks and mounts, and answers over loopback only" {
	local dir
	pod_start leaker -- sh -c 'ln -s /var /scratch/link &&
		exec workload leak "/scratch/$(printf "a\033[2J\n\342\200\256\377")" --count 400 --done /gates/odd'
	gate_wait odd
	dir=/var/lib/kubelet/pods/$(pod_uid leaker)/volumes/kubernetes.io~empty-dir/scratch/mounted
	on_node sh -c 'mkdir "$0" && mount --bind /var/tmp "$0"' "$dir"
	wait_for explain_has '^    main: /scratch/a\\x1b\[2J\\x0a\\xe2\\x80\\xae.+ff, 401 files' default/leaker
	nodetally explain default/leaker -o json | jq -en 'input | .walk.entries < 450 and
		.holders[0].inodes.places[0].path == "/scratch/a\u001b[2J\n\u202e\ufffdff"'
	on_node umount "$dir"
	explain_has '^cgroup /evil\\x1b\[2J, on node1$' $'/evil\e[2J'

	agent_get /v1/rank --interface 127.0.0.6 >/dev/null
	run agent_get '/v1/explain?target=default/leaker' --interface 127.0.0.6
	has 403
}

# A FUSE mount that nobody serves answers nothing, until its descriptor is closed.
@test "explain shows a volume with its writers, and a stalled disk holds up neither it nor the agent" {
	local i askers=()
	explain_has '^    /var/data, 5,001 files' /var/data
	has '^  Writers: default/writer \(5,000\)'
	explain_has '^    main: /host, 5,000 files.* \(elsewhere\)$' default/writer

	daemon_start logger sh -c 'exec 9<>/dev/fuse && mount -it fuse \
		-o fd=9,rootmode=40000,user_id=0,group_id=0 stalled /var/data && exec sleep infinity'
	wait_for on_node grep -q stalled /proc/self/mounts
	for i in {1..5}; do
		agent_get '/v1/explain?target=/var/data' >"$BATS_TEST_TMPDIR/$i" 3>&- &
		askers+=($!)
	done
	wait_for grep -q busy "$BATS_TEST_TMPDIR"/[1-5]
	agent_get /metrics >/dev/null
	wait "${askers[@]}"
	prints '[["busy","busy","busy","busy","stalled"],[5001]]' jq -sc \
		'[(map(.walk.state) | sort), (map(.holders[0].inodes.amount) | unique)]' "$BATS_TEST_TMPDIR"/[1-5]
	agent_stop
	prints 0 daemon_status agent
	daemon_stop logger
	on_node umount --lazy /var/data
	agent_start
}

@test "doctor passes beside an agent, and gives a remedy for each thing that is wrong" {
	local doctor=("$NODETALLY" doctor --node-name node1 --kubeconfig "$CLUSTER_DIR/agent.conf") subject
	run on_node "${doctor[@]}" --enforce evict,taint
	((status == 0))
	for subject in kernel privileges btf cgroups bpffs programs nodefs bytes run listen api node permissions; do
		has "^ok +$subject "
	done
	has '^ok +thresholds +nodefs bytes: .* hard [0-9.]+%'

	run on_node "${doctor[@]}" --count-bytes=false --eviction-hard 'nodefs.inodesFree<50%,nodefs.available<1%'
	has '^skip +bytes +nodefs: not counted, because of --count-bytes=false'
	not has 'thresholds +nodefs bytes'
	run on_node "${doctor[@]}" --eviction-hard 'nodefs.inodesFree<50%,nodefs.available<1%'
	has '^warn +thresholds +nodefs bytes: .* may be first; raise --eviction-hard'
	run on_node "$NODETALLY" doctor --kubelet-dir /var/tmp
	has '^ok +thresholds +nodefs bytes: .* not been read, so 15% is assumed'

	run on_node "${WITHOUT_BTF[@]}" "${WITHOUT_CGROUPS[@]}" "${UNPRIVILEGED[@]}" "${doctor[@]}" \
		--pin-dir /var/lib --kubelet-dir /nowhere --node-name other
	((status == 1))
	for subject in privileges btf cgroups bpffs kubelet node; do
		has "^FAIL +$subject .*; ."
	done

	kubectl create serviceaccount nobody
	sed "s/token: .*/token: $(kubectl create token nobody)/" "$CLUSTER_DIR/agent.conf" >"$CLUSTER_DIR/nobody.conf"
	run on_node "${doctor[@]}" --kubeconfig "$CLUSTER_DIR/nobody.conf" --enforce evict --nodefs /run
	((status == 1))
	has '^warn +nodefs +/run is tmpfs.*; use ext4 or XFS'
	has '^FAIL +permissions +may not list pods, .*create pods/eviction; grant'
	not has 'leases|daemonsets'
	run on_node "${doctor[@]}" --kubeconfig "$CLUSTER_DIR/nobody.conf" --enforce taint --daemonset agent
	has 'get daemonsets in default, get namespaces in default, .*get nodes, .*delete leases in default'
}

# resident CGROUP COMMAND...: starts it there, below /listed.
resident() {
	on_node sh -c 'cd "$(findmnt -nt cgroup2 -o TARGET)" && mkdir -p "listed/$0" &&
		echo $$ >"listed/$0/cgroup.procs" && exec setsid --fork "$@"' "$@" </dev/null &>/dev/null
}

doctor_has() {
	output=$(nodetally doctor "${@:2}")
	has "$1"
}

@test "doctor tells which listed cgroups are never contained, by their paths and by what runs in them" {
	local cgroups listed=(--contain-cgroups '/listed/,kubelet,nosuch.service' --kubelet-dir /run/odd)
	cgroups=$(on_node findmnt -nt cgroup2 -o TARGET)
	on_node sh -c 'mkdir -p /run/odd/pod-resources /run/odd/pods && cp "$0" /run/odd/containerd-shim-runc-v2 &&
		ln -s "$0" /run/odd/sshd' "$WORKLOAD"
	resident backup.service "$WORKLOAD" idle
	resident shim.service /run/odd/containerd-shim-runc-v2 idle
	resident door.service /run/odd/sshd idle
	resident node.service python3 -c 'import signal, socket
server = socket.socket(socket.AF_UNIX)
server.bind("/run/odd/pod-resources/kubelet.sock")
server.listen()
signal.pause()'
	on_node mkdir -p "$cgroups/listed/custom/kubepods/pod$(</proc/sys/kernel/random/uuid)"
	wait_for test -S "$NODE_ROOT/run/odd/pod-resources/kubelet.sock"

	wait_for doctor_has '^skip +listed +/listed/node.service is never contained: it is the kubelet$' "${listed[@]}"
	has '^skip +listed +/listed/shim.service is .* the container runtime$'
	has '^skip +listed +/listed/door.service is .* a login'
	has "^skip +listed +/listed/custom is .* a parent of pods' cgroups$"
	has "^warn +listed +'kubelet' .* has no effect: /system.slice/kubelet.service is never contained"
	has "^warn +listed +'nosuch.service' .* matches no cgroup"
	has '^ok +listed +1 cgroup of --contain-cgroups can be contained$'

	# The real kubelet, away from its service.
	on_node sh -c 'cat /run/services/kubelet >"$0/listed/backup.service/cgroup.procs"' "$cgroups"
	run nodetally doctor --contain-cgroups '*'
	on_node sh -c 'cat /run/services/kubelet >"$0/system.slice/kubelet.service/cgroup.procs"' "$cgroups"
	has '^skip +listed +/listed/backup.service is .* the kubelet$'
	has '^skip +listed +/ is .* the root cgroup$'
	has '^skip +listed +/system.slice/init.service is .* the init system$'
	has '^skip +listed +/system.slice/containerd.service is .* the container runtime$'
	has '^skip +listed +/user.slice is .* a login'

	on_node sh -c 'cat "$0"/listed/*/cgroup.procs | xargs kill -KILL' "$cgroups"
	wait_for on_node find "$cgroups/listed" -depth -type d -delete
}

# How many programs that could refuse an inode it asks the kernel to load. SIGTERM ends a start.
refusers_tried() {
	on_node timeout -s INT 120 strace -f -o /run/bpf-calls -e trace=bpf \
		-e inject=bpf:signal=TERM:when=1 "$NODETALLY" run --pin-dir none --listen 127.0.0.1:0 "$@" >&2 &&
		awk '/BPF_PROG_TYPE_LSM|BPF_MODIFY_RETURN/ { n++ } END { print n + 0 }' "$NODE_ROOT/run/bpf-calls"
}

@test "only an agent with --enforce=contain loads a program that refuses inodes, and it needs no cluster" {
	prints 0 refusers_tried --contain-cgroups / --pod-inode-limit 1k
	holds "$(refusers_tried --enforce contain) > 0"
}

@test "an agent that is to contain says once whether this kernel can, and holds a limit either way" {
	local flags=(--node-name node1 --kubeconfig "$CLUSTER_DIR/agent.conf" --enforce 'evict,contain')
	agent_stop
	agent_start "${flags[@]}"
	pod_start leaker --annotation nodetally/inode-limit=300 --grace 1 -- sh -c '
		until [ -e /gates/greedy ]; do sleep 0.2; done
		i=0; while [ $i -lt 600 ] && true >/scratch/$i; do i=$((i + 1)); done; exec workload idle'
	run nodetally doctor "${flags[@]}"
	has '^ok +permissions +enough to observe, evict, contain$'
	gate_open greedy

	if ((status == 0)); then
		has '^ok +contain +a self-test got EDQUOT from the (LSM|fmod_ret) program'
		prints 1 grep -c 'containment is on' "$CLUSTER_DIR/log/agent"
		wait_for prints 1 metric pod_contained pod=leaker trigger=limit
		pod_untouched leaker
		prints 1 metric containment_available
		daemon_signal agent STOP
		run nodetally cleanup
		daemon_signal agent CONT
		has '^Ended all containment'
	else
		has '^FAIL +contain +this kernel cannot refuse new inodes .*; .*CONFIG_BPF_LSM=y and bpf in lsm='
		wait_for pod_gone leaker
		prints 1 metric evictions_total result=evicted trigger=limit
		prints 1 grep -c 'warn .*without containment: .*; .*bpf in lsm=' "$CLUSTER_DIR/log/agent"
		prints 0 metric containment_available
		run nodetally doctor
		((status == 0))
		has '^warn +contain +--enforce=contain would do nothing: .*; '
	fi
	agent_get /readyz
	prints 20001 metric pod_inodes pod=loader location=emptydir
	agent_stop
	agent_start
	not grep nt_cap <<<"$(on_node ls /sys/fs/bpf/nodetally)"
}

pinned_ids() {
	on_node sh -c 'for pin in /sys/fs/bpf/nodetally/nt_link_*; do bpftool -j link show pinned "$pin"; done' |
		jq .prog_id
}

leases() {
	api /apis/coordination.k8s.io/v1/namespaces/default/leases | jq '.items | length'
}

hot_agent_start() {
	agent_start --enforce taint --taint-high 'requests.cpu>0.01%' --taint-severe '' --taint-after 0
	wait_for prints $'foreign:PreferNoSchedule\nnodetally/overutilized:PreferNoSchedule' node_taints
	prints 1 leases
}

@test "cleanup waits for the agent to stop, then removes its programs, taints and Leases alone" {
	local ids id
	agent_stop
	kubectl taint node node1 foreign:PreferNoSchedule
	hot_agent_start
	refuses 'another nodetally agent' 'stop it' "$NODETALLY" cleanup --node-name node1
	agent_stop
	ids=$(pinned_ids)
	[[ $ids ]]

	nodetally cleanup --cluster
	prints foreign:PreferNoSchedule node_taints
	prints 0 leases
	prints "$ids" pinned_ids

	hot_agent_start
	agent_stop
	ids=$(pinned_ids)
	nodetally cleanup --node-name node1
	prints foreign:PreferNoSchedule node_taints
	prints 0 leases
	not test -e "$NODE_ROOT/sys/fs/bpf/nodetally"
	for id in $ids; do
		wait_for not bpftool prog show id "$id"
	done
	nodetally cleanup --node-name node1
}

@test "with no agent, rank and top count by themselves and pin nothing" {
	agent_stop
	nodetally cleanup
	run nodetally rank
	has "^ +1 +.*$(pod_uid loader) +200[0-9]{2} "
	run nodetally top --frames 2 --interval 500ms
	has '^nodetally +standalone'
	has "$(pod_uid loader) +[0-9]+ "
	not test -e "$NODE_ROOT/sys/fs/bpf/nodetally"
}
