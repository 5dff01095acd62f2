# libFuzzer under ASan and UBSan: one program per tests/fuzz/NAME_fuzz.c, seeded from
# tests/fuzz/seeds/NAME/. An input that fails is saved as build/fuzz/NAME-crash-HASH.

FUZZERS      := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 600

FUZZ_CFLAGS := -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all

SHORT_FLAGS := -seed=1 -runs=15000 -max_len=4096 -reload=0
SHORT_RUNS  := $(FUZZERS:%=test-fuzz-%)
LONG_RUNS   := $(FUZZERS:%=fuzz-%)

.PHONY: test-fuzz fuzz $(SHORT_RUNS) $(LONG_RUNS)

test-fuzz: $(SHORT_RUNS) ## run each fuzzer briefly, from a fixed seed

fuzz: $(LONG_RUNS) ## run each fuzzer for FUZZ_SECONDS; fuzz-NAME runs one

check-programs: $(FUZZERS:%=$(BUILD)/fuzz/bin/%)

$(SHORT_RUNS): test-fuzz-%: $(BUILD)/fuzz/bin/%
	$(Q)rm -rf $(BUILD)/fuzz/scratch/$*
	$(Q)$(call tap,$@,$(call fuzz_run,$(BUILD)/fuzz/scratch/$*,$(SHORT_FLAGS)))

$(LONG_RUNS): fuzz-%: $(BUILD)/fuzz/bin/%
	$(Q)$(call fuzz_run,$(BUILD)/fuzz/corpus/$*,-max_total_time=$(FUZZ_SECONDS) -max_len=16384)

# $(1) is the directory for the inputs that it finds, and $(2) its flags.
fuzz_run = mkdir -p $(1); log=$(BUILD)/fuzz/$*.log; \
	$< $(2) -timeout=30 -artifact_prefix=$(BUILD)/fuzz/$*- $(1) tests/fuzz/seeds/$* >$$log 2>&1 || \
		{ tail -n 60 $$log; exit 1; }; \
	printf '  FUZZ    %s: %s\n' $* "$$(grep '^Done ' $$log)"

$(BUILD)/fuzz/obj/%.o: %.c | build-needs
	$(call say,CC,$< (fuzzing))
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(NT_CPPFLAGS) -Itests $(WARNINGS) $(FUZZ_CFLAGS) -fsanitize=fuzzer-no-link \
		-MMD -MP -c -o $@ $<

# Instrumenting is slow, so a fuzzer gets it for the files that its #include lines lead to. Any
# other code that it calls comes from the ordinary build. NAME_PART.c belongs to NAME.h unless it
# has a header of its own.
fuzz_parts = $(foreach part,$(wildcard user/$(1)_*.c),$(if $(wildcard $(part:.c=.h)),,$(part)))
fuzz_included = $(wildcard $(foreach name,$(shell sed -n 's/^.include "\(.*\)\.h"/\1/p' $(1)), \
	user/$(name).h user/$(name).c $(call fuzz_parts,$(name))))
fuzz_reached = $(if $(filter-out $(1),$(call fuzz_included,$(1))), \
	$(call fuzz_reached,$(sort $(1) $(call fuzz_included,$(1)))),$(1))
fuzz_objects = $(patsubst %.c,$(BUILD)/fuzz/obj/%.o, \
	$(filter %.c,$(call fuzz_reached,tests/fuzz/$(1)_fuzz.c)))

$(BUILD)/fuzz/libplain.a: $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o)
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

.SECONDEXPANSION:
$(BUILD)/fuzz/bin/%: $$(call fuzz_objects,$$*) $(BUILD)/fuzz/libplain.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(FUZZ_CFLAGS) -fsanitize=fuzzer -Wl,--as-needed -o $@ $^ $(NT_LDLIBS)
