/* Amounts and times, rounded for people. */
#pragma once

#include <stdint.h>

struct figure {
	char text[24];
};

/* At most five characters, and a sign: "99999", "123k", "4.56M". */
struct figure figure_count(int64_t value);
struct figure figure_change(int64_t value); /* with a + */

/* At most seven characters, and a sign: "512B", "1.5GiB", "96.2MiB", "1010KiB". */
struct figure figure_bytes(int64_t value);
struct figure figure_bytes_change(int64_t value); /* with a + */

/* "42s", "17m", "5h", "12d" */
struct figure figure_seconds(double seconds);

/* "0.4 seconds", "17 minutes", "8 days" */
struct figure figure_span(double seconds);
