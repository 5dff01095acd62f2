#!/usr/bin/env bats
# tools/check_layers.py, on copies of the source with one fault each. It needs no cluster.

bats_require_minimum_version 1.5.0

setup() {
	local checkout=$BATS_TEST_DIRNAME/../..
	CHECK=(python3 -B "$checkout/tools/check_layers.py")
	cp -r "$checkout"/{bpf,docs,include,user} "$BATS_TEST_TMPDIR"
	cd "$BATS_TEST_TMPDIR" || return
	"${CHECK[@]}"
}

# refused FILE LINE MESSAGE
refused() {
	mkdir -p "$(dirname "$1")"
	echo "$2" >>"$1"
	run -1 "${CHECK[@]}"
	[[ $output == *"$3"* ]]
}

@test "a folder may use only those that its row names" {
	refused user/kube/client.c '#include "agent/agent.h"' 'kube/ may not use agent/'
	refused include/model/pod.h '#include "kube/view.h"' 'model/ may not use kube/'
	refused user/base/log.c '#include "../cli/flags.h"' 'write FOLDER/NAME.h'
	refused user/extra/new.c '' 'its folder has no row'
}

@test "a row names only lower layers, and only those that are used" {
	# shellcheck disable=SC2016
	sed -i '/^| `growth\/` /s/ |$/, cli |/' docs/architecture.md
	run -1 "${CHECK[@]}"
	[[ $output == *'growth/ uses cli/, which is not a lower layer'* ]]
	[[ $output == *'growth/ does not use cli/'* ]]
}

@test "modules may not include each other in a circle" {
	refused user/ledger/worker.c '#include "ledger/dirs.h"' 'a circle of includes'
}

@test "the policy has no log, clock or I/O" {
	refused user/policy/blame.c '#include "base/clock.h"' 'blame.c: policy/ is pure'
	refused user/growth/record.c 'printf("x");' 'record.c: growth/ is pure'
}

@test "no file name and no tag exists twice" {
	refused user/cli/blame.c '' 'the file name blame.c exists twice'
	refused user/cli/main.c 'struct snapshot {' 'the tag snapshot exists twice'
}
