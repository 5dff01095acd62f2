#!/usr/bin/env bats
# The tools that the other tests stand on: set-up, the count of results, and the cluster's clean-up.

load helpers

teardown() {
	[[ -z ${SERVER:-} ]] || kill "$SERVER"
	cluster_down
}

# A machine with every program of this one, but for Kubernetes, Helm, conda and apt.
bare_machine() {
	local bin=$BATS_TEST_TMPDIR/bin dir dirs
	mkdir -p "$bin"
	IFS=: read -ra dirs <<<"$PATH"
	for dir in "${dirs[@]}"; do
		[[ ! -d $dir ]] || find "$dir/" -mindepth 1 -maxdepth 1 -exec cp -snt "$bin" {} + 2>/dev/null || true
	done
	rm -f "$bin"/{kube*,helm,micromamba,conda,apt-get}
	mkdir -p "$BATS_TEST_TMPDIR/cache/unpacked/containernetworking-plugins/usr/lib"
	ln -s "$(cni_plugin_dir)" "$BATS_TEST_TMPDIR/cache/unpacked/containernetworking-plugins/usr/lib/cni"
	BARE=(env PATH="$bin" NODETALLY_CACHE="$BATS_TEST_TMPDIR/cache" no_proxy='*')
}

# Stand-ins for the programs, laid out as the Kubernetes project publishes them.
serve_release() {
	local root=$BATS_TEST_TMPDIR/www log=$BATS_TEST_TMPDIR/server program version
	version=$(sed -n 's/^KUBERNETES_VERSION=//p' "$TOOLS/setup.d/kubernetes.sh")
	RELEASE=$root/v$version/bin/linux/$(host_arch)
	mkdir -p "$RELEASE"
	for program in kube-{apiserver,controller-manager,scheduler} kubelet kubectl; do
		printf '#!/bin/sh\necho %s\n' "$program" >"$RELEASE/$program"
		sha256sum <"$RELEASE/$program" | cut -c -64 | tr -d '\n' >"$RELEASE/$program.sha256"
	done
	python3 -um http.server --bind 127.0.0.1 --directory "$root" 0 &>"$log" 3>&- &
	SERVER=$!
	wait_for grep 'port [0-9]' "$log"
	BARE+=("KUBERNETES_RELEASES=http://127.0.0.1:$(grep -oPm 1 'port \K[0-9]+' "$log")")
}

@test "setup downloads Kubernetes when there is no conda, and has nothing to do the next time" {
	bare_machine
	serve_release
	run "${BARE[@]}" "$TOOLS/setup" cluster
	[[ $status == 0 && $output == *"downloading into"*kubelet* ]]
	prints kubelet "$BATS_TEST_TMPDIR/cache/bin/kubelet"

	run "${BARE[@]}" "$TOOLS/setup" cluster
	[[ $status == 0 && -z $output ]]
}

@test "setup keeps nothing of a download that fails its checksum" {
	bare_machine
	serve_release
	echo damage >>"$RELEASE/kubelet"
	run "${BARE[@]}" "$TOOLS/setup" cluster
	[[ $status == 2 && $output == *"kubelet does not match its published checksum" ]]
	prints '' find "$BATS_TEST_TMPDIR/cache" -name 'kube*'
}

@test "a build names the packages that it lacks" {
	run env PKG_CONFIG_LIBDIR=/nonexistent PKG_CONFIG_PATH= \
		make -C "$CHECKOUT" BUILD="$BATS_TEST_TMPDIR/build"
	[[ $status == 2 && $output == *libbpf-dev*libyaml-dev*"sudo tools/setup build"* ]]
	[[ ! -e $BATS_TEST_TMPDIR/build ]]
}

# count STATUS CI LINE...
count() {
	printf '%s\n' "${@:3}" | awk -v status="$1" -v strict="$2" -v names="$BATS_TEST_TMPDIR/names" \
		-f "$TOOLS/count-tests.awk"
}

@test "make test counts each failure once, a crash as a failure, and in CI a skip too" {
	local run='[ RUN      ] t' ok='[       OK ] t' bad='[  FAILED  ] t' skip='[  SKIPPED ] t'
	prints '1 1 0' count 1 '' "$run" "$ok" "$run" "$bad" "$bad"
	prints '1 1 0' count 0 '' "$run" "$ok" "$run"
	prints '1 1 0' count 2 '' "$run" "$ok" 'LeakSanitizer: detected memory leaks'
	prints '1 0 1' count 0 '' 'ok 1 a' 'ok 2 b # skip why'
	prints '1 2 2' count 0 true 'ok 1 a' 'ok 2 b # skip why' "$run" "$skip" "$skip"
	prints '0 1 0' count 1 '' 'not ok 1 a'
}

# A checkout with the real runner, and a Makefile whose stages end in every way that one can.
fake_checkout() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir -p tools tests/cluster
	cp "$TOOLS"/{run-tests,lib.sh,count-tests.awk} tools/
	ln -s "$(type -P true)" tools/setup
	echo '# Runs alone' >tests/cluster/alone.bats
	touch tests/cluster/shared.bats
	cat >Makefile <<'END'
test-programs check-programs test-timelines test-fuzz: ; @true
lint: ; @echo 'a.c:1:1: error: untidy'; false
test-unit: ; @printf '[ RUN      ] %s\n[  FAILED  ] %s\n' wrong_sum wrong_sum; false
test-kernel: ; @printf '[ RUN      ] %s\n[       OK ] %s\n' fine fine
test-vm-x: ; @echo '[ RUN      ] endless'; sleep 1000
test-cluster: ; @echo 'not ok 1 $(CLUSTER_TESTS)'; false
END
}

@test "make test goes on past a stage that fails or hangs, and ends with the names of the failures" {
	fake_checkout
	run env -u BUILD STAGE_SECONDS=10 VM_KERNELS=x tools/run-tests 3>&-
	local summary=${output##*in all}
	[[ $status == 1 && $summary == *$'\n6 passed, 5 failed' ]]
	for name in untidy wrong_sum 'endless (did not end)' alone.bats shared.bats; do
		[[ $summary == *"$name"* ]]
	done
}

# The kubelet would set these if it could.
host_settings() {
	cat /proc/sys/{vm/overcommit_memory,kernel/{panic,panic_on_oops,hostname,keys/root_maxkeys}}
}

@test "a cluster has no route out, leaves the host alone, and goes when its owner does" {
	local before cgroups dir
	before=$(host_settings)
	sleep 1000 3>&- &
	local owner=$!
	cluster_up --owner "$owner"
	pod_start networked --edit '.spec.hostNetwork = false'
	mapfile -t cgroups <"$CLUSTER_DIR/cgroups"

	prints '' on_node ip route show default
	prints "$before" host_settings

	kill "$owner"
	wait_for test ! -e "$CLUSTER_DIR"
	process_ended "$CLUSTER_PID"
	for dir in "${cgroups[@]}"; do
		[[ ! -e $dir ]]
	done
}
