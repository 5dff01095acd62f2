/* A refusal has a message and leaves the output alone; what is accepted is in range. */
#include "fuzz.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "config/thresholds.h"
#include "policy/protection.h"

static void check_amounts(option_parser *parse, const char *text)
{
	struct signal_amounts amounts = { .ignored = 1 };
	struct error error = { "" };

	if (parse(text, &amounts, &error)) {
		assert(error.text[0] && amounts.ignored == 1);
		return;
	}
	for (enum gauge_id signal = 0; signal < GAUGES; signal++) {
		struct amount amount = amounts.of[signal];

		assert(amount.share >= 0 && amount.share <= 1 && amount.count <= INT64_MAX);
		assert(amount.count || amount_of(amount, UINT32_MAX) <= UINT32_MAX);
	}
	assert(amounts.ignored >> GAUGES << GAUGES == amounts.ignored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free_memory) char *text = xstrndup((const char *)data, size);
	struct signal_periods periods;
	struct error error;
	uint64_t limit;

	check_amounts(parse_thresholds, text);
	check_amounts(parse_reclaims, text);
	if (parse_grace_periods(text, &periods, &error) == 0)
		assert(periods.given[FS_NODE] || periods.ms[FS_NODE] == 0);
	if (limit_parse(text, FS_INODES, &limit, &error) == 0)
		assert(limit > 0);
	return 0;
}
