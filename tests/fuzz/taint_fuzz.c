/* The parsers of the taint flags. */
#include "fuzz.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "config/taint_values.h"
#include "policy/taint.h"

/* What was accepted reads back the same from its plainest form. */
static void check_round_trip(const struct taint_rules *rules)
{
	AUTO(buffer_free) struct buffer text = { 0 };
	struct taint_rules again;
	struct error error;

	for (size_t i = 0; i < rules->count; i++)
		buffer_printf(&text, "%s>%.2f%%,", rules->items[i].signal, rules->items[i].percent);
	assert(parse_taint_rules(buffer_text(&text), &again, &error) == 0);
	assert(again.count == rules->count);
	for (size_t i = 0; i < rules->count; i++) {
		assert(streq(again.items[i].signal, rules->items[i].signal));
		assert(again.items[i].percent == rules->items[i].percent);
		assert(rules->items[i].percent >= 0 && rules->items[i].percent <= 100);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free_memory) char *text = xstrndup((const char *)data, size);
	struct taint_rules rules;
	struct taint_cap cap;
	struct error error;
	const char *prefix;
	double margin;

	if (parse_taint_rules(text, &rules, &error) == 0)
		check_round_trip(&rules);
	if (parse_taint_cap(text, &cap, &error) == 0 && cap.is_share)
		assert(taint_cap_nodes(&cap, 5000) <= 5000);
	if (parse_taint_margin(text, &margin, &error) == 0)
		assert(margin >= 0 && margin <= 100);
	if (parse_taint_prefix(text, &prefix, &error) == 0)
		assert(strlen(text) + strlen(taint_name(TAINT_SEVERE)) < TAINT_KEY_MAX);
	return 0;
}
