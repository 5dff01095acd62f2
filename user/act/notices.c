#include "act/notices.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/hash.h"

bool notice_is_due(struct notices *notices, uint64_t now_ms, const char *format, ...)
{
	AUTO(buffer_free) struct buffer text = { 0 };
	struct notice *vacant = NULL;
	uint64_t subject;
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	subject = hash_text(buffer_text(&text));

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
