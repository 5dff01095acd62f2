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
