# `make test`: every stage, whether or not another has failed. A stage is a make command that prints
# TAP. tools/test-stage gives it a log and a time limit, and tools/test-summary adds up the results.

TEST_LOGS     := $(BUILD)/test-logs
CPUS          := $(shell nproc)
STAGE_SECONDS ?= 900

# The schedule. Each list starts in its order, so the longest stages come first.
cluster_stages = $(patsubst tests/cluster/%.bats,cluster-%,$(1))
CLUSTER_FILES := $(sort $(wildcard tests/cluster/*.bats))

# Each keeps a core busy. They queue for CORE_JOBS places, of which the shared stages take one.
CORE_STAGES := cluster-pure_v2 vm-7.x vm-6.1 vm-6.12 unit fuzz
CORE_JOBS   ?= $(shell echo $$(($(CPUS) < 6 ? 2 : 4)))

# These read no clock, so they run on CPU time that nothing else wants, build-checks first,
# since unit waits for it, and then two at a time.
IDLE_STAGES := build-checks timelines alerts lint

# Its 100,000 cgroups would overflow every other agent's maps, so it waits for the core pool.
FLOOD_STAGE := kernel-flood

# These run last, one at a time.
ALONE_STAGES := $(call cluster_stages,$(shell grep -l '^# Runs alone' $(CLUSTER_FILES)))

# A cluster is idle much of the time, so SHARED_JOBS of them share a core. More than that, or the
# disk tests, beside cluster-pure_v2 would starve its emulated node.
LONG_STAGES   := kernel $(addprefix cluster-,eviction eviction_sudden owners chart disk eviction_slow api \
	incident reclaim disk_variants agent fit taint-cap commands eviction_imagefs upgrade packages)
OTHER_STAGES  := $(filter-out $(CORE_STAGES) $(ALONE_STAGES),kernel $(call cluster_stages,$(CLUSTER_FILES)))
SHARED_STAGES := $(filter $(OTHER_STAGES),$(LONG_STAGES)) $(filter-out $(LONG_STAGES),$(OTHER_STAGES))
SHARED_JOBS   ?= $(shell echo $$(($(CPUS) < 6 ? 3 : 4)))

ALL_STAGES := $(CORE_STAGES) $(IDLE_STAGES) $(SHARED_STAGES) $(FLOOD_STAGE) $(ALONE_STAGES)
STAGES     ?= $(ALL_STAGES)
stages      = $(addprefix stage-,$(filter $(STAGES),$(1)))

# A make with a pool of jobs of its own.
NEW_MAKE = env MAKEFLAGS= BUILD=$(BUILD) $(MAKE) --no-print-directory

.PHONY: test test-programs check-programs stages-all stages-core stages-shared stages-idle \
	stages-flood stages-alone pool-idle pool-core pool-shared stage-build $(ALL_STAGES:%=stage-%)

test: SHELL := bash
test: ## set up, then run lint and every test, or those in STAGES (as root)
	$(Q)set -e; . tools/lib.sh; need_root 'make test'; tools/setup test; \
		BUILD=$(BUILD); trap return_build_to_user EXIT; \
		rm -rf $(TEST_LOGS); mkdir -p $(TEST_LOGS); \
		$(NEW_MAKE) -s stages-all || true; \
		tools/test-summary $(TEST_LOGS) $$SECONDS build $(STAGES)

stages-all: stage-build
	@[ ! -e $(TEST_LOGS)/build.failed ]
	@$(NEW_MAKE) -s -j2 pool-core pool-idle
	@$(NEW_MAKE) -s stages-alone

pool-core:
	@$(NEW_MAKE) -s -j$(CORE_JOBS) stages-core
	@$(NEW_MAKE) -s stages-flood
pool-shared: ; @$(NEW_MAKE) -s -j$(SHARED_JOBS) stages-shared
pool-idle: ; @$(NEW_MAKE) -s -j2 stages-idle

stages-core: pool-shared $(call stages,$(CORE_STAGES))
stages-shared: $(call stages,$(SHARED_STAGES))
stages-idle: $(call stages,$(IDLE_STAGES))
$(addprefix stage-,$(filter-out build-checks,$(IDLE_STAGES))): $(call stages,build-checks)
stages-flood: $(call stages,$(FLOOD_STAGE))
stages-alone: $(call stages,$(ALONE_STAGES))

# What each stage runs: `make test-NAME`, unless GOALS says otherwise.
stage-build $(ALL_STAGES:%=stage-%): stage-%:
	@tools/test-stage $(TEST_LOGS)/$* $(STAGE_LIMIT) $(STAGE_NICE) $(STAGE_PREFIX) $(NEW_MAKE) -k $(GOALS)

GOALS        = test-$*
STAGE_LIMIT  = $(STAGE_SECONDS)
STAGE_NICE   = 0
STAGE_PREFIX =

stage-build:        GOALS = -j$(CPUS) -Otarget tap-test-programs
stage-build-checks: GOALS = -j$(CPUS) -Otarget tap-check-programs
stage-lint:         GOALS = -j$(CPUS) -Otarget $(LINT_CHECKS:%=tap-%)
stage-unit:         GOALS = -j$$((2 * $(CPUS))) -Otarget test-unit # most wait on timers
stage-fuzz:         GOALS = -j$(CPUS) -Otarget test-fuzz
stage-kernel:       GOALS = test-kernel ONLY='!(flood*)'
stage-kernel-flood: GOALS = test-kernel ONLY='flood*'
stage-cluster-%:    GOALS = test-cluster CLUSTER_TESTS=tests/cluster/$(*:cluster-%=%).bats
stage-vm-%:         GOALS = test-$* ONLY='@($(GUEST_GROUPS)|$(GUEST_GROUPS_$*))' LSMS=$(GUEST_LSMS_$*)

# All groups on all guests take too long under emulation; test-vm runs those. So each guest tests
# every program and its pins, and then what is most likely to differ on it: 6.1 has the oldest structs
# and the first BPF allocator, and 7.x skips a program that it has preempted.
GUEST_GROUPS         := operations-*|cpu-*|mix-*|pins-*|restarts-ext4
GUEST_GROUPS_vm-6.1  := containers-*|volumes-*|capacity-xfs|bytes-operations-*|contain-?(races-)xfs
GUEST_GROUPS_vm-6.12 := layouts-*|intake-ext4|long-life-xfs|bytes-operations-xfs|bytes-owners-ext4|contain-*-ext4
GUEST_GROUPS_vm-7.x  := losses-*|bytes-operations-ext4|contain-?(races-)ext4

# So one guest refuses inodes by fmod_ret, and two by an LSM program. test-vm-contain has the rest.
GUEST_LSMS_vm-7.x = $(LSMS_WITHOUT_BPF)

# A guest that waits for a CPU sees its clock run on, and its tests time out.
stage-vm-%: STAGE_NICE = -5

# It has the most tests, at their full size, and a third of a core.
stage-kernel: STAGE_LIMIT = $$((2 * $(STAGE_SECONDS)))

$(IDLE_STAGES:%=stage-%): STAGE_NICE   = 19
$(IDLE_STAGES:%=stage-%): STAGE_LIMIT  = $$((2 * $(STAGE_SECONDS)))
$(IDLE_STAGES:%=stage-%): STAGE_PREFIX = chrt --idle 0

# These wait for build-checks, in another pool, so that no two makes build one file.
stage-build-checks: STAGE_PREFIX += flock --close $(TEST_LOGS)
stage-unit stage-fuzz: STAGE_PREFIX = flock --close --shared $(TEST_LOGS)

# test-programs is built before any other stage starts, and check-programs on idle CPU time.
test-programs: cluster-programs $(KERNEL_TEST) $(BUILD)/timeline $(BUILD)/timeline-metrics

# $(call tap,NAME,COMMAND): the command as one test.
tap = echo 1..1; if ($(2)); then echo 'ok 1 - $(1)'; else echo 'not ok 1 - $(1)'; exit 1; fi

tap-%:
	+@$(call tap,$*,$(MAKE) --no-print-directory $*)
