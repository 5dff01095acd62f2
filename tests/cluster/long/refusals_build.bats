#!/usr/bin/env bats
# A distribution that is too old to build on: a real Debian 11.

bats_require_minimum_version 1.5.0
load ../helpers

on_debian11() {
	"$TOOLS/debian-root" --keep "$BATS_TEST_TMPDIR/root" bullseye "$@"
}

# refuses HOW: the last command has named each package that is too old, and nothing else.
refuses() {
	local line
	((status == 2))
	for line in "libc6-dev is too old: $1 2.31, need 2.36" "linux-libc-dev is too old: $1 5.10*, need 5.12" \
		"clang is too old: $1 11.0*, need 13" "bpftool is too old: $1 5.10*, need 5.16" \
		"libbpf-dev is too old: $1 0.3*, need 1.0" "libcurl4-openssl-dev is too old: $1 7.74.0, need 7.84" \
		"libmicrohttpd-dev is too old: $1 0.9.72, need 0.9.74"; do
		# shellcheck disable=SC2053 # a pattern
		[[ $output == *setup:\ $line\ or\ later* ]] || fail "does not say: $line"
	done
	prints 7 grep -c 'too old' <<<"$output"
	[[ $output == *'build on Debian 12, Ubuntu 24.04 or a later release'* ]]
	not grep -E 'missing|installing|Run:' <<<"$output"
}

@test "set-up installs nothing where what apt offers is too old, also before apt has its lists" {
	run on_debian11 tools/setup --check build
	refuses 'apt offers'

	on_debian11 sh -c 'rm /var/lib/apt/lists/*Packages'
	run on_debian11 tools/setup build
	refuses 'apt offers'
	not on_debian11 dpkg -s make
}

@test "make and set-up name the versions that are installed and those that are needed" {
	on_debian11 sh -c 'apt-get -qq update && apt-get -qq install --no-install-recommends make gcc clang \
		pkg-config bpftool libbpf-dev libcurl4-openssl-dev libjansson-dev libmicrohttpd-dev' &>/dev/null
	run on_debian11 make
	refuses found
	run on_debian11 tools/setup --check build
	refuses found
	run on_debian11 tools/setup build
	refuses found
}
