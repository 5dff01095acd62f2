# The eviction policy on a simulated clock.

TIMELINE_SOURCES := $(wildcard tools/timeline/*.c)
SEEDS ?= 500

.PHONY: test-timelines

test-timelines: $(BUILD)/timeline ## play the named timelines, and SEEDS random ones
	$(Q)TIMELINE=$< SEEDS=$(SEEDS) python3 -B tests/timelines/run.py $(if $(ONLY),'$(ONLY)')

$(BUILD)/obj/tools/timeline/%.o: NT_CPPFLAGS += -Itools

$(BUILD)/timeline: $(patsubst %.c,$(BUILD)/obj/%.o,$(TIMELINE_SOURCES) \
		$(wildcard $(patsubst %,user/%/*.c,base growth policy)))
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(NT_LDFLAGS) -o $@ $^ $(NT_LDLIBS)
