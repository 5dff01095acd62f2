# The unit tests and the timelines.

# cmocka: one program per tests/unit/*/*_test.c, under ASan and UBSan.
SANITIZE := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

UNIT_SOURCES := $(wildcard tests/unit/*/*_test.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*/*.c)) \
	tools/timeline/sim.c tools/timeline/measure.c tools/timeline/sim_volumes.c \
	tools/timeline/sim_caps.c
UNIT_TESTS   := $(UNIT_SOURCES:%.c=$(BUILD)/%)
UNIT_RUNS    := $(UNIT_SOURCES:tests/unit/%_test.c=test-unit-%)

.PHONY: test-unit $(UNIT_RUNS)

test-unit: $(UNIT_RUNS) ## run the unit tests; test-unit-FOLDER/NAME runs one program

$(UNIT_RUNS): test-unit-%: $(BUILD)/tests/unit/%_test
	@echo '# $<'
	$(Q)$<

check-programs: $(UNIT_TESTS)

$(BUILD)/san/%.o: %.c | build-needs
	$(call say,CC,$< (sanitized))
	@mkdir -p $(@D)
	$(Q)$(CC) $(NT_CPPFLAGS) -Itests -Itools $(WARNINGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/san/user/kernel/objects.o: $(SKELETONS)

$(BUILD)/san/libunit.a: $(patsubst %.c,$(BUILD)/san/%.o,$(LIB_SOURCES) $(UNIT_SUPPORT))
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/san/tests/unit/%.o $(BUILD)/san/libunit.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(SANITIZE) -o $@ $^ $(NT_LDLIBS) -lcmocka -lnghttp2

$(BUILD)/san/nodetally: $(SOURCES:%.c=$(BUILD)/san/%.o)
	$(call say,LINK,$@)
	$(Q)$(CC) $(SANITIZE) -o $@ $^ $(NT_LDLIBS)

# The eviction policy on a simulated clock.
TIMELINE_SOURCES := $(wildcard tools/timeline/*.c)
SEEDS ?= 500

.PHONY: test-timelines

test-timelines: $(BUILD)/timeline ## play the named timelines, and SEEDS random ones
	$(Q)TIMELINE=$< SEEDS=$(SEEDS) python3 -B tests/timelines/run.py $(if $(ONLY),'$(ONLY)')

.PHONY: test-alerts

test-alerts: $(BUILD)/timeline-metrics ## give the metrics of simulated nodes to the alert rules
	$(Q)TIMELINE=$< python3 -B tests/deploy/timelines.py

$(BUILD)/timeline-metrics: $(patsubst %.c,$(BUILD)/obj/%.o,tests/deploy/timeline_metrics.c \
		$(filter-out %/main.c,$(TIMELINE_SOURCES)) $(LIB_SOURCES))
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(NT_LDFLAGS) -o $@ $^ $(NT_LDLIBS)

$(BUILD)/obj/tests/deploy/%.o: NT_CPPFLAGS += -Itools
$(BUILD)/obj/tools/timeline/%.o: NT_CPPFLAGS += -Itools

$(BUILD)/timeline: $(patsubst %.c,$(BUILD)/obj/%.o,$(TIMELINE_SOURCES) \
		$(wildcard $(patsubst %,user/%/*.c,base growth policy config)))
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(NT_LDFLAGS) -o $@ $^ $(NT_LDLIBS)
