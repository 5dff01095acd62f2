/* How much of one resource a filesystem has. */
#pragma once

#include <stdint.h>

struct room {
	uint64_t total; /* 0 if there is no limit */
	uint64_t free;
};
