#!/usr/bin/env bats
# `make install` and `make deb`, from a clone that is gone by the time anything runs. They are
# installed into an overlay of this machine's root, in namespaces that end with each test.

load helpers

setup_file() {
	local origin=$BATS_FILE_TMPDIR/origin.git clone=$BATS_FILE_TMPDIR/clone
	export STAGED=$BATS_FILE_TMPDIR/staged DEB=$BATS_FILE_TMPDIR/nodetally.deb
	git init -q --bare "$origin"
	git -C "$CHECKOUT" --git-dir "$origin" --work-tree . add -A
	git -C "$CHECKOUT" --git-dir "$origin" --work-tree . -c user.name=test -c user.email=test@localhost \
		-c commit.gpgsign=false commit -qm test
	git clone -q "file://$origin" "$clone"
	clone_make() { env -u PREFIX MAKEFLAGS='' make -s -C "$clone" -j2 BUILD=build CFLAGS=-O0 "$@"; }
	clone_make install DESTDIR="$STAGED"
	clone_make deb
	mv "$clone"/build/*.deb "$DEB"

	cp -a "$STAGED" "$STAGED removed"
	echo '# edited' >"$STAGED removed/usr/local/etc/nodetally/config.yaml"
	clone_make install DESTDIR="$STAGED removed"
	clone_make uninstall DESTDIR="$STAGED removed"
	rm -rf "$clone" "$origin"
}

# Runs as process 1 of new namespaces. /mnt is this file's temporary directory.
enter_overlay() {
	local scratch=$BATS_TEST_TMPDIR root=$BATS_TEST_TMPDIR/root
	mount -t tmpfs tmpfs "$scratch"
	mkdir "$scratch"/{root,upper,work}
	mount -t overlay -o "lowerdir=/,upperdir=$scratch/upper,workdir=$scratch/work" overlay "$root"
	mount -t proc proc "$root/proc"
	mount --rbind /sys "$root/sys"
	mount --rbind /dev "$root/dev"
	mount --bind "$BATS_FILE_TMPDIR" "$root/mnt"
	mount -t bpf bpf "$root/sys/fs/bpf"
	mount -t tmpfs tmpfs "$root/run"
	ip link set lo up
	exec chroot "$root" bash -exc "$1"
}

# in_overlay FUNCTION: it may use the functions of this file.
in_overlay() {
	unshare --mount --net --pid --fork --kill-child bash -ec "$(declare -f enter_overlay); enter_overlay \"\$0\"" \
		"$(declare -f poll service_works "$1"); $1" 3>&-
}

# service_works UNIT_FILE: runs its command as systemd would, and stops it again.
service_works() {
	local command
	systemd-analyze verify "$1"
	read -ra command < <(sed -n 's/^ExecStart=//p' "$1")
	"${command[@]}" &
	poll 120 curl -fsS --noproxy '*' http://127.0.0.1:9478/readyz
	curl -fsS --noproxy '*' http://127.0.0.1:9478/metrics | grep -m 1 ^nodetally_cgroup_cpu_seconds_total
	nodetally rank
	kubectl nodetally rank --agent 127.0.0.1:9478
	kill $!
	wait $!
}

use_staged() {
	cp -r /mnt/staged/usr/local/. /usr/local/
	service_works /usr/local/lib/systemd/system/nodetally.service
}

use_deb() {
	dpkg -i /mnt/nodetally.deb
	service_works /usr/lib/systemd/system/nodetally.service
	dpkg -i /mnt/nodetally.deb
	test -e /sys/fs/bpf/nodetally/nt_cgroups
	dpkg --purge nodetally
	test ! -e /sys/fs/bpf/nodetally
	test ! -e /usr/bin/nodetally
	test ! -L /usr/bin/kubectl-nodetally
	test ! -e /etc/nodetally
}

# completes LINE: what bash offers at its end.
completes() {
	# shellcheck disable=SC2016 # for the inner shell
	bash -c 'source /usr/share/bash-completion/bash_completion; source "$0"
		COMP_LINE=$1 COMP_POINT=${#1}
		read -ra COMP_WORDS <<<"${1/=/ = }"
		[[ $1 != *" " ]] || COMP_WORDS+=("")
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_nodetally 2>/dev/null
		echo "${COMPREPLY[*]}"' "$STAGED/usr/local/share/bash-completion/completions/nodetally" "$1"
}

@test "installed from a clone that is then deleted, it runs" {
	in_overlay use_staged
}

@test "installed from the .deb it runs; an upgrade keeps the pins, and a purge leaves nothing" {
	dpkg-deb --field "$DEB" Depends | grep libbpf
	in_overlay use_deb
}

@test "an edited config file outlives an install and an uninstall, and nothing else does" {
	prints '# edited' find "$STAGED removed" ! -type d -exec cat {} +
}

@test "the man page is clean, and has every command and flag" {
	local source=$STAGED/usr/local/share/man/man1/nodetally.1 page command flag
	[[ -z $(groff -man -ww -z "$source" 2>&1) ]]
	not grep '@[A-Z]*@' "$source"
	page=$(groff -man -Tascii -P-cbou "$source")
	for command in run top rank history fit doctor cleanup; do
		grep -E "^ +$command( |$)" <<<"$page"
		for flag in $("$NODETALLY" "$command" --help | grep -oP '^  (-., )?\K--[a-z-]+'); do
			grep -qE -- "^ +(-., )?$flag\b" <<<"$page" || fail "the page lacks $flag"
		done
	done
}

@test "bash completes commands, flags, choices and files" {
	prints 'run rank' completes 'nodetally r'
	prints '--since --summary' completes 'nodetally history --s'
	prints '--cluster' completes 'nodetally explain shop/web --cl'
	prints '--taint-high' completes 'nodetally run --taint-h'
	prints '' completes 'nodetally rank --taint-h'
	prints 'table json' completes 'nodetally fit --output '
	prints 'table json' completes 'nodetally fit -o '
	prints 'json' completes 'nodetally run --log-format=j'
	prints "$DEB" completes "nodetally fit -f ${DEB%.deb}"
}
