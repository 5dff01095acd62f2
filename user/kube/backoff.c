#include "kube/backoff.h"

#include <sys/random.h>

#include "base/clock.h"
#include "base/util.h"

void backoff_fail(struct backoff *backoff, unsigned retry_after_s)
{
	uint64_t now_ms = clock_now_ms();

	if (!backoff->step_ms || now_ms >= backoff->until_ms + BACKOFF_RESET_MS)
		backoff->step_ms = BACKOFF_FIRST_MS;
	else
		backoff->step_ms = MIN(2 * backoff->step_ms, BACKOFF_MAX_MS);
	backoff->until_ms = now_ms + retry_after_s * UINT64_C(1000) + backoff->step_ms +
			    jitter(backoff->step_ms);
}

bool backoff_should_log(struct backoff *backoff)
{
	uint64_t now_ms = clock_now_ms();

	if (now_ms < backoff->quiet_until_ms)
		return false;
	backoff->quiet_until_ms = now_ms + BACKOFF_QUIET_MS;
	return true;
}

uint32_t jitter(uint32_t limit)
{
	uint32_t value;

	if (getrandom(&value, sizeof(value), GRND_NONBLOCK) != sizeof(value))
		value = (uint32_t)clock_now_ms();
	return limit ? value % limit : 0;
}

unsigned time_until(uint64_t when_ms, uint64_t now_ms)
{
	return when_ms > now_ms ? (unsigned)MIN(when_ms - now_ms, 60000) : 0;
}
