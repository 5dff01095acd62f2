/* Reads the signals that the taint rules name, and says once when one cannot be read. */
#pragma once

#include "host/load.h"
#include "kube/view.h"
#include "policy/taint.h"

/* Start from { 0 }, and set `view`. Without one, its signals are not available. */
struct taint_signals {
	struct kube_view *view;
	struct idle_time idle; /* at the last sample */
	bool reported[TAINT_SIGNALS_MAX + 1];
};

/* Names `readings`: cpu.usage, then each other signal in the rules. Returns how many. */
size_t taint_signals_list(const struct taint_config *config, struct taint_reading *readings);

void taint_signals_read(struct taint_signals *signals, struct taint_reading *readings, size_t count,
			uint64_t now_ms);
