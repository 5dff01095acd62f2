# `make test`.

.PHONY: test test-programs check-programs

test: ## set up, then run lint and every test (as root)
	$(Q)BUILD=$(BUILD) VM_KERNELS='$(VM_KERNELS)' tools/run-tests

test-programs: cluster-programs $(BUILD)/$(VM_PROGRAM)

# What only the later stages need. `make test` builds it beside the cluster tests.
check-programs: $(BUILD)/timeline
check-programs: $(patsubst tests/fuzz/%_fuzz.c,$(BUILD)/fuzz/bin/%,$(wildcard tests/fuzz/*_fuzz.c))
