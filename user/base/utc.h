/* The wall clock, for what people read. It can jump: timers use clock.h. */
#pragma once

#include <stdint.h>
#include <time.h>

struct utc_text {
	char text[32];
};

/* Milliseconds since 1970. */
uint64_t utc_now_ms(void);

/* "2027-01-31T09:05:00.250Z", which sorts as text. */
struct utc_text utc_format(uint64_t utc_ms);

/* RFC 3339, to the second. Returns 0 for anything else. */
time_t utc_parse(const char *text);
