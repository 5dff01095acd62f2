#include "act/notices.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"

bool notice_is_due(struct notices *notices, uint64_t now_ms, const char *format, ...)
{
	AUTO(free_memory) char *text = FORMATTED(format);
	uint64_t subject = hash_text(text);
	struct notice *vacant = NULL;

	for (struct notice *slot = notices->slots; slot < notices->slots + NOTICE_SLOTS; slot++) {
		if (now_ms >= slot->quiet_until_ms)
			vacant = slot;
		else if (slot->subject == subject)
			return false;
	}
	if (vacant)
		*vacant = (struct notice){ subject, now_ms + NOTICE_PERIOD_MS };
	return vacant;
}

bool allowance_take(uint64_t *spent_until_ms, const struct kube_events *events, uint64_t now_ms)
{
	if (excess(*spent_until_ms, now_ms) >
		    (uint64_t)(ALLOWANCE_AT_ONCE - 1) * ALLOWANCE_PACE_MS ||
	    events_waiting(events) >= ALLOWANCE_AT_ONCE)
		return false;
	*spent_until_ms = MAX(*spent_until_ms, now_ms) + ALLOWANCE_PACE_MS;
	return true;
}
