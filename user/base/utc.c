#include "base/utc.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

uint64_t utc_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

struct utc_text utc_format(uint64_t utc_ms)
{
	time_t seconds = (time_t)(utc_ms / 1000);
	struct tm parts = { 0 };
	struct utc_text out;
	size_t length;

	gmtime_r(&seconds, &parts);
	length = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", &parts);
	snprintf(out.text + length, sizeof(out.text) - length, ".%03uZ", (unsigned)(utc_ms % 1000));
	return out;
}

time_t utc_parse(const char *text)
{
	struct tm tm = { 0 }, zone = { 0 };
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &tm);

	if (!rest || !strptime(rest + strspn(rest, ".0123456789"), "%z", &zone))
		return 0;
	return timegm(&tm) - zone.tm_gmtoff;
}
