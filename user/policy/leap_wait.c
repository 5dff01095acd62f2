#include "policy/leap_wait.h"

#include "base/util.h"

/* How long a call that allocates gigabytes is given to end, and its caller to free them. */
#define LEAP_MS 50

/* What is added at a time while the file is being freed. */
#define FALLING_MS 5

/* A victim can be held for some looks after the wait, so its lateness counts for so long. */
#define LATE_FOR_MS 1000

/* It leaves half of the room for stopping a steady leak that runs beside the leap. */
static void begin(struct nt_pressure *timers, const struct gauge_verdict *verdict, uint64_t room_ms,
		  uint64_t noise)
{
	uint64_t before = verdict->free + (uint64_t)MAX(verdict->gauge->used_growth.gained, 0);

	timers->leap_deadline_ms = verdict->now_ms + MIN(LEAP_MS, room_ms / 2);
	timers->leap_undone_free = before >= verdict->hard_threshold
					   ? verdict->hard_threshold
					   : MAX(excess(before, noise), verdict->free + 1);
}

static uint64_t time_left_ms(const struct nt_pressure *timers, const struct gauge_verdict *verdict,
			     uint64_t noise)
{
	bool falls = -verdict->gauge->used_growth.gained >= (int64_t)noise;

	if (verdict->free >= timers->leap_undone_free)
		return 0;
	return excess(timers->leap_deadline_ms, verdict->now_ms) ?: (falls ? FALLING_MS : 0);
}

void leap_wait_advance(struct nt_pressure *timers, struct gauge_verdict *verdict, uint64_t room_ms,
		       uint64_t noise)
{
	uint64_t now_ms = verdict->now_ms, leapt_ms = verdict->gauge->leaps.last_ms;

	if (!timers->leap_deadline_ms && verdict->free < verdict->hard_threshold &&
	    leapt_ms > timers->leap_judged_ms && now_ms < leapt_ms + LEAP_MS)
		begin(timers, verdict, room_ms, noise);
	verdict->leap_ms = timers->leap_deadline_ms ? time_left_ms(timers, verdict, noise) : 0;
	if (timers->leap_deadline_ms && !verdict->leap_ms) {
		timers->leap_late_ms = excess(now_ms, timers->leap_deadline_ms);
		timers->leap_deadline_ms = 0;
		timers->leap_judged_ms = now_ms;
	}
	verdict->late_ms = now_ms < timers->leap_judged_ms + LATE_FOR_MS ? timers->leap_late_ms : 0;
}
