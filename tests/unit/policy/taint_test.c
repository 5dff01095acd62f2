#include "policy/taint.h"

#include <errno.h>

#include "base/cleanup.h"
#include "check.h"
#include "config/taint_values.h"

#define BLIND (-1)
#define HIGH  TAINT_BIT(TAINT_HIGH)
#define BOTH  TAINT_LOAD_BITS

/* So many samples, a second apart, and what the node carries after the last of them. */
struct phase {
	unsigned samples;
	double cpu, memory;
	unsigned carried;
};

/* Both hold times are 120 s, so the 121st sample in a row is the one that acts. */
static const struct timeline {
	const char *name;
	unsigned adopted;
	struct phase phases[6];
	size_t changes;
	const char *why; /* the explanation of the first level at the end */
} timelines[] = {
	{ "sustained load taints, and not a second early",
	  0,
	  { { 120, 85, 0, 0 }, { 1, 85, 0, HIGH } },
	  1,
	  "cpu.pressure is 85.0%, and was over 80% for 2m" },
	{ "the threshold itself is not over it", 0, { { 999, 80, 0, 0 } }, 0, NULL },
	{ "one dip starts the wait again",
	  0,
	  { { 120, 85, 0, 0 }, { 1, 79, 0, 0 }, { 120, 85, 0, 0 } },
	  0,
	  NULL },
	{ "the margin holds the taint, and going under it clears",
	  0,
	  { { 121, 85, 0, HIGH }, { 999, 70.1, 0, HIGH }, { 120, 70, 0, HIGH }, { 1, 70, 0, 0 } },
	  2,
	  "cpu.pressure is 70.0%, and was at or under 70% for 2m" },
	{ "one spike starts the clearing again",
	  0,
	  { { 121, 85, 0, HIGH }, { 120, 5, 0, HIGH }, { 1, 75, 0, HIGH }, { 120, 5, 0, HIGH } },
	  1,
	  NULL },
	{ "severe stacks, and clears on its own",
	  0,
	  { { 121, 99, 0, BOTH }, { 121, 82, 0, HIGH }, { 121, 0, 0, 0 } },
	  3,
	  NULL },
	{ "two signals do not add up their time",
	  0,
	  { { 100, 85, 0, 0 }, { 100, 0, 95, 0 } },
	  0,
	  NULL },
	{ "a warm signal does not hold another's taint",
	  0,
	  { { 121, 85, 85, HIGH }, { 121, 3, 85, 0 } },
	  2,
	  "cpu.pressure is 3.0%, and was at or under 70% for 2m" },
	{ "a hot one does",
	  0,
	  { { 121, 85, 95, HIGH }, { 999, 0, 95, HIGH } },
	  1,
	  "memory.usage is 95.0%, and was over 90% for 2m" },
	{ "a gap in a signal starts the wait again",
	  0,
	  { { 120, 85, 0, 0 }, { 1, BLIND, 0, 0 }, { 120, 85, 0, 0 } },
	  0,
	  NULL },
	{ "a signal that cannot be read is not zero",
	  0,
	  { { 121, 85, 0, HIGH }, { 600, BLIND, 0, HIGH }, { 1, BLIND, 0, 0 } },
	  2,
	  "cpu.pressure cannot be read" },
	{ "an idle node clears an adopted taint after the usual wait",
	  BOTH,
	  { { 120, 0, 0, BOTH }, { 1, 0, 0, 0 } },
	  1,
	  NULL },
	{ "a warm node keeps it", HIGH, { { 999, 75, 0, HIGH } }, 0, NULL },
	{ "a signal that the host never gave does not keep it",
	  HIGH,
	  { { 120, 0, BLIND, HIGH }, { 1, 0, BLIND, 0 } },
	  1,
	  NULL },
	{ "with nothing to go by, it stays for ten minutes",
	  HIGH,
	  { { 600, BLIND, BLIND, HIGH }, { 1, BLIND, BLIND, 0 } },
	  1,
	  NULL },
};

struct node {
	struct taint_config config;
	struct taint_state state;
	uint64_t now_ms;
	unsigned carried, changes;
};

static void node_start(struct node *node, const char *high, const char *severe)
{
	struct error error;

	*node = (struct node){
		.config = { .after_ms = 120000, .clear_after_ms = 120000, .margin = 10 }
	};
	assert_int_equal(parse_taint_rules(high, &node->config.high, &error), 0);
	assert_int_equal(parse_taint_rules(severe, &node->config.severe, &error), 0);
}

static void run(struct node *node, unsigned samples, double cpu, double memory)
{
	const struct taint_reading readings[] = { { "cpu.pressure", cpu >= 0, MAX(cpu, 0) },
						  { "cpu.usage", cpu >= 0, MAX(cpu, 0) },
						  { "memory.usage", memory >= 0, MAX(memory, 0) } };

	while (samples--) {
		unsigned before = node->carried;

		taint_step(&node->state, &node->config, readings, ARRAY_SIZE(readings),
			   node->now_ms += 1000);
		node->carried = taint_wanted(&node->state, &node->config, before);
		node->changes += node->carried != before;
	}
}

static void assert_why(const struct node *node, const char *want)
{
	AUTO(buffer_free) struct buffer why = { 0 };

	taint_explain(&node->state, &node->config, TAINT_HIGH, node->carried, &why);
	assert_string_equal(buffer_text(&why), want);
}

static void check_timeline(void **state)
{
	const struct timeline *row = *state;
	struct node node;

	node_start(&node, "cpu.pressure>80%,memory.usage>90%", "cpu.pressure>95%");
	node.carried = row->adopted;
	taint_adopt(&node.state, &node.config, row->adopted);
	for (const struct phase *phase = row->phases; phase->samples; phase++) {
		run(&node, phase->samples, phase->cpu, phase->memory);
		assert_int_equal(node.carried, phase->carried);
	}
	assert_int_equal(node.changes, row->changes);
	if (row->why)
		assert_why(&node, row->why);
}

static void a_hovering_node_changes_once(void **state)
{
	unsigned seed = 1;
	struct node node;

	(void)state;
	node_start(&node, "cpu.usage>80%", "");
	for (int swing = 0; swing < 1000; swing++)
		run(&node, (unsigned)rand_r(&seed) % 300, 71 + rand_r(&seed) % 18, 0);
	assert_int_equal(node.changes, 1);
}

static void one_odd_second_of_cpu_use_neither_stops_nor_keeps_a_taint(void **state)
{
	struct node node;

	(void)state;
	node_start(&node, "cpu.usage>80%", "");
	for (int i = 0; i < 5; i++) {
		run(&node, 29, 90, 0);
		run(&node, 1, 10, 0);
	}
	assert_why(&node, "cpu.usage is 82.0%, and was over 80% for 2m");
	for (int i = 0; i < 5; i++) {
		run(&node, 29, 5, 0);
		run(&node, 1, 100, 0);
	}
	assert_int_equal(node.carried, 0);
	assert_int_equal(node.changes, 2);
}

static void short_hold_times_judge_each_second_of_cpu_use(void **state)
{
	struct node node;

	(void)state;
	node_start(&node, "cpu.usage>80%", "");
	node.config.after_ms = 5000;
	run(&node, 30, 0, 0);
	run(&node, 5, 81, 0);
	assert_int_equal(node.carried, 0);
	run(&node, 1, 81, 0);
	assert_int_equal(node.carried, HIGH);
}

static void a_severe_signal_alone_sets_both(void **state)
{
	struct node node;

	(void)state;
	node_start(&node, "", "memory.usage>95%");
	run(&node, 121, 0, 96);
	assert_int_equal(node.carried, BOTH);
	assert_why(&node, "memory.usage is 96.0%, and was over 95% for 2m");
}

static void a_node_kept_waiting_is_not_tainted_once_it_cools(void **state)
{
	struct node node;

	(void)state;
	node_start(&node, "cpu.pressure>80%", "");
	run(&node, 121, 85, 0);
	run(&node, 1, 75, 0);
	assert_int_equal(taint_wanted(&node.state, &node.config, 0), 0);
	run(&node, 1, 85, 0);
	assert_int_equal(taint_wanted(&node.state, &node.config, 0), HIGH);
}

static void a_threshold_inside_the_margin_clears_at_half(void **state)
{
	struct node node;

	(void)state;
	node_start(&node, "cpu.pressure>6%", "");
	run(&node, 121, 7, 0);
	run(&node, 999, 3.1, 0);
	assert_int_equal(node.carried, HIGH);
	run(&node, 121, 3, 0);
	assert_int_equal(node.carried, 0);
}

static void rules_are_read_as_people_write_them(void **state)
{
	struct taint_rules rules;
	struct error error;

	(void)state;
	assert_int_equal(parse_taint_rules(" cpu.usage>1%, requests.nvidia.com/gpu > 99.25% ,,\n"
					   "cpu.usage>100%,requests.hugepages-2Mi>0%",
					   &rules, &error),
			 0);
	assert_int_equal(rules.count, 3);
	assert_true(rules.items[0].percent == 100);
	assert_string_equal(rules.items[1].signal, "requests.nvidia.com/gpu");
	assert_true(rules.items[1].percent == 99.25);
}

static void bad_rules_are_refused(void **state)
{
	static const char *const rows[][2] = {
		{ "cpu.usage<80%", "has no '>'" },
		{ "cpu>80%", "unknown signal \"cpu\"" },
		{ "requests.>80%", "unknown signal" },
		{ "requests.a/b/c>80%", "unknown signal" },
		{ "cpu.usage>80", "\"80\" is no threshold" },
		{ "cpu.usage>=80%", "is no threshold" },
		{ "cpu.usage>100.01%", "is no threshold" },
		{ "cpu.usage>-1%", "is no threshold" },
		{ "cpu.usage>nan%", "is no threshold" },
		{ "cpu.usage>42949673%", "is no threshold" },
		{ "cpu.usage>.%", "is no threshold" },
	};
	AUTO(buffer_free) struct buffer many = { 0 };
	struct taint_rules rules;
	struct error error;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		assert_int_equal(parse_taint_rules(rows[i][0], &rules, &error), -EINVAL);
		if (!strstr(error.text, rows[i][1]))
			fail_msg("%s: %s", rows[i][0], error.text);
	}
	for (int i = 0; i <= TAINT_RULES_MAX; i++)
		buffer_printf(&many, "requests.r%d>1%%,", i);
	assert_int_equal(parse_taint_rules(many.data, &rules, &error), -EINVAL);
	assert_string_equal(error.text, "too many signals; give at most 16");
}

static int64_t cap_of(const char *text, uint64_t nodes)
{
	struct taint_cap cap;
	struct error error;

	return parse_taint_cap(text, &cap, &error) < 0 ? -1 : (int64_t)taint_cap_nodes(&cap, nodes);
}

static void a_share_is_rounded_up_exactly(void **state)
{
	(void)state;
	assert_int_equal(cap_of("25%", 1), 1);
	assert_int_equal(cap_of("25%", 20), 5);
	assert_int_equal(cap_of("25%", 21), 6);
	assert_int_equal(cap_of("7%", 100), 7);
	assert_int_equal(cap_of("0.1%", 5000), 5);
	assert_int_equal(cap_of("0%", 9), 0);
	assert_int_equal(cap_of("300", 9), 300);
	assert_int_equal(cap_of("", 9), -1);
	assert_int_equal(cap_of("1.5", 9), -1);
	assert_int_equal(cap_of("101%", 9), -1);
	assert_int_equal(cap_of("4294967296", 9), -1);
}

static void margins_and_prefixes_are_checked(void **state)
{
	static const char *const bad[] = { "",	   "/",	  "Example.com/", "a..b/", "a./",
					   "a/b/", "a/-", "a b/",	  "-a/" };
	struct error error;
	const char *prefix;
	double margin;

	(void)state;
	assert_int_equal(parse_taint_margin("2.5", &margin, &error), 0);
	assert_true(margin == 2.5);
	assert_int_equal(parse_taint_margin("ten", &margin, &error), -EINVAL);
	assert_int_equal(parse_taint_prefix("nodetally/", &prefix, &error), 0);
	assert_int_equal(parse_taint_prefix("ops.example.com/load-", &prefix, &error), 0);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(parse_taint_prefix(bad[i], &prefix, &error), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hovering_node_changes_once),
		cmocka_unit_test(one_odd_second_of_cpu_use_neither_stops_nor_keeps_a_taint),
		cmocka_unit_test(short_hold_times_judge_each_second_of_cpu_use),
		cmocka_unit_test(a_severe_signal_alone_sets_both),
		cmocka_unit_test(a_node_kept_waiting_is_not_tainted_once_it_cools),
		cmocka_unit_test(a_threshold_inside_the_margin_clears_at_half),
		cmocka_unit_test(rules_are_read_as_people_write_them),
		cmocka_unit_test(bad_rules_are_refused),
		cmocka_unit_test(a_share_is_rounded_up_exactly),
		cmocka_unit_test(margins_and_prefixes_are_checked),
	};

	return RUN_TABLE(timelines, check_timeline) + cmocka_run_group_tests(tests, NULL, NULL);
}
