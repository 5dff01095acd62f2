/* Limits how often the same thing is logged or sent as an Event. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/util.h"
#include "kube/events.h"

#define NOTICE_PERIOD_MS 600000
#define NOTICE_SLOTS	 64

/* Start from { 0 }. With more subjects than slots, new ones wait: it never floods. */
struct notices {
	struct notice {
		uint64_t subject;
		uint64_t quiet_until_ms;
	} slots[NOTICE_SLOTS];
};

/* True at most once in NOTICE_PERIOD_MS for each subject, which the format spells out. */
bool notice_is_due(struct notices *notices, uint64_t now_ms, const char *format, ...) PRINTF(3, 4);

/* For notices of which a node can have hundreds. The rest wait for their turn. */
#define ALLOWANCE_AT_ONCE 10
#define ALLOWANCE_PACE_MS 1000

/* Whether one more may go now, which is then counted in `*spent_until_ms`. That starts at 0. */
bool allowance_take(uint64_t *spent_until_ms, const struct kube_events *events, uint64_t now_ms);
