# The kernel tests: one program, which also runs under QEMU and so is built without sanitizers.

KERNEL_TEST    := $(BUILD)/tests/kernel/kernel_test
KERNEL_CASES   := tests/kernel/main.c $(wildcard tests/kernel/*_test.c)
KERNEL_SUPPORT := $(filter-out $(KERNEL_CASES),$(wildcard tests/kernel/*.c)) \
	$(wildcard $(patsubst %,user/%/*.c,base growth host kernel ledger))

.PHONY: test-kernel bench-counting

test-kernel: $(KERNEL_TEST) ## run the kernel tests on this kernel, or the groups in ONLY (as root)
	$(Q)$< $(if $(ONLY),'$(ONLY)')

BENCHES += bench-counting

bench-counting: $(BUILD)/bench/counting ## measure event cost, kernel memory and the first walk (as root)
	$(Q)$<

$(BUILD)/obj/tests/kernel/%.o: NT_CPPFLAGS += -Itests
$(BUILD)/obj/tools/bench/counting.o: NT_CPPFLAGS += -Itests

$(KERNEL_TEST): $(KERNEL_CASES:%.c=$(BUILD)/obj/%.o)
$(BUILD)/bench/counting: $(BUILD)/obj/tools/bench/counting.o

$(KERNEL_TEST) $(BUILD)/bench/counting: $(KERNEL_SUPPORT:%.c=$(BUILD)/obj/%.o)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(NT_LDFLAGS) -o $@ $^ $(NT_LDLIBS) -lcmocka -luring
