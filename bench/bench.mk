# What takes too long for `make test`: the benchmarks, the soak, and the comparison with the kubelet.

AGENT_BENCHES := bench-ranking bench-idle bench-scale bench-cgroups
BENCHES       := $(AGENT_BENCHES) bench-api bench-fleet bench-fit bench-pod bench-eviction bench-explain bench-counting \
	bench-contain bench-quotas bench-walk bench-accounting bench-taints
SOAK_MINUTES  ?= 30

.PHONY: bench $(BENCHES) soak compare

bench: ## set up, then run every benchmark, one at a time (as root)
	$(Q)tools/setup bench
	$(Q)set -e; for bench in $(BENCHES); do echo "== $$bench"; $(MAKE) --no-print-directory $$bench; done

bench-ranking: ## measure one ranking at 1M and 10M files, beside du (as root)
bench-idle: ## measure idle CPU and RSS with 250 pods, beside node_exporter (as root)
bench-scale: ## measure 2,500 pods and 10,000 cgroups, beside 250 pods (as root)
bench-cgroups: ## measure one cgroup made or removed at 250 and 2,500 pods, beside find (as root)

$(AGENT_BENCHES): bench-%: cluster-programs
	$(Q)$(CLUSTER_ENV) bench/agent $*

bench-api: cluster-programs ## count 20 agents' API requests, among API_NODES nodes for API_SECONDS
	$(Q)$(CLUSTER_ENV) bench/api $(or $(API_NODES),20) $(or $(API_SECONDS),60)

bench-taints: $(BUILD)/nodetally $(RELEASED_BINARY) $(BUILD)/bench/taints_clock.so ## measure how taints level 20 nodes, and what they do to bursts, or the scenarios in ONLY (as root)
	$(Q)$(CLUSTER_ENV) RELEASED=$(abspath $(RELEASED_BINARY)) CLOCK_LIBRARY=$(abspath $(lastword $^)) \
		bench/taints $(ONLY)

$(BUILD)/bench/taints_clock.so: bench/taints_clock.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(NT_CPPFLAGS) $(WARNINGS) $(CFLAGS) -shared -fPIC -o $@ $<

bench-fleet: $(BUILD)/nodetally $(BUILD)/workload ## time rank --cluster on FLEET_NODES nodes, beside kubectl (as root)
	$(Q)$(CLUSTER_ENV) bench/fleet $(FLEET_NODES)

# Needs 2 GiB of room in the build directory while it runs.
bench-fit: $(BUILD)/nodetally ## measure fit on 5,000 nodes and 150,000 pods, beside jq
	$(Q)python3 -B bench/fit.py $< $(BUILD)

bench-pod: $(BUILD)/nodetally $(BUILD)/workload ## measure the memory of the chart's pod
	$(Q)$(CLUSTER_ENV) bench/pod

bench-eviction: $(BUILD)/nodetally $(BUILD)/workload ## time a crossing to the stop and the request, TURNS times; KUBELET_TURNS=0 leaves the kubelet out (as root)
	$(Q)$(CLUSTER_ENV) bench/eviction $(or $(TURNS),5) $(KUBELET_TURNS)

bench-explain: cluster-programs ## time explain on 3M files beside du, on FS=ext4 or xfs (as root)
	$(Q)$(CLUSTER_ENV) bench/explain $(FS)

BENCH_SOURCE ?= $(BUILD)/bench/glibc.tar

bench-counting: $(BUILD)/bench/counting $(BENCH_SOURCE) ## measure event cost and kernel memory, or the groups in ONLY (as root)
	$(Q)BENCH_SOURCE=$(abspath $(BENCH_SOURCE)) $< $(if $(ONLY),'$(ONLY)')

bench-walk: $(BUILD)/bench/counting ## time the first walk of 1M files, or BENCH_FILES, beside du (as root)
	$(Q)$< walk

bench-accounting: $(BUILD)/bench/counting $(BUILD)/nodetally $(BUILD)/workload ## measure the node's CPU for 1M files, or BENCH_FILES, beside the kubelet's and containerd's walks (as root)
	$(Q)$(CLUSTER_ENV) bench/accounting $< '$(BENCH_FILES)' '$(ACCOUNTING_SECONDS)'

# The guests' clocks count instructions. fmod_ret needs backup copies only where tasks are preempted.
bench-contain: $(BUILD)/bench/counting ## count the instructions that containment adds to a create, under QEMU
	$(Q)tools/vm --icount 6.12 $< contain
	$(Q)tools/vm --icount --lsm $(LSMS_WITHOUT_BPF) --preempt voluntary 6.12 $< contain
	$(Q)tools/vm --icount --lsm $(LSMS_WITHOUT_BPF) 6.12 $< contain

bench-quotas: $(BUILD)/bench/counting ## count the instructions of a create and unlink, beside ext4's project quotas, under QEMU
	$(Q)tools/vm --icount $(or $(GUEST),6.12) $< quotas

# Not compressed, so that unpacking it is the filesystem's work alone.
$(BUILD)/bench/glibc.tar:
	$(call say,FETCH,$@)
	$(Q)rm -rf $@.d && mkdir -p $@.d
	$(Q)cd $@.d && apt-get -qq -o APT::Sandbox::User=root download glibc-source && dpkg-deb -x ./*.deb .
	$(Q)xz -dc $@.d/usr/src/glibc/glibc-*.tar.xz >$@.d/tar && mv $@.d/tar $@ && rm -r $@.d

$(BUILD)/obj/bench/%.o: NT_CPPFLAGS += -Itests

$(BUILD)/bench/counting: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard bench/counting*.c) $(KERNEL_SUPPORT))
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(NT_LDFLAGS) -o $@ $^ $(NT_LDLIBS) -lcmocka -luring

soak: ## churn, leak and restart the agent for 30 minutes, then check victims, counts and growth (as root)
	$(Q)tools/setup soak
	$(Q)$(MAKE) --no-print-directory cluster-programs
	$(Q)$(CLUSTER_ENV) bench/soak $(SOAK_MINUTES)

compare: ## set up, then run the eviction scenarios with and without the agent (as root; an hour)
	$(Q)tools/setup demo
	$(Q)$(MAKE) --no-print-directory $(BUILD)/nodetally $(BUILD)/workload
	$(Q)$(CLUSTER_ENV) bench/compare $(SCENARIOS)
