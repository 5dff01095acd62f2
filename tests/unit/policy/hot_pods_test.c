#include "policy/hot_pods.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "check.h"

#define PODS_MAX 5
#define OVER	 "hot. In a recent 30s, furthest over their CPU requests: "
#define NOBODY	 "hot. In a recent 30s, no pod was far over its CPU request"
#define WAITING	 "; waiting most for a CPU: "

/* In thousandths, over the window. */
struct load {
	char *name;
	int64_t requested;
	uint64_t used, waiting, throttled;
	bool is_new; /* since the earlier sample */
};

static const struct row {
	const char *name;
	const char *want;
	struct load loads[PODS_MAX];
} rows[] = {
	{ "by the excess, not by use",
	  OVER "n/b (1.50 cores, requests 0.25), n/a (4.20 cores, requests 4)",
	  { { "a", 4000, .used = 4200 },
	    { "b", 250, .used = 1500 },
	    { "c", 9000, .used = 8000 } } },
	{ "three at most",
	  OVER
	  "n/d (4.00 cores, requests 0), n/c (3.00 cores, requests 0), n/b (2.00 cores, requests 0)",
	  { { "a", .used = 1000 },
	    { "b", .used = 2000 },
	    { "c", .used = 3000 },
	    { "d", .used = 4000 } } },
	{ "who waits",
	  NOBODY WAITING "n/b (2.50 threads), n/a (0.30 threads)",
	  { { "a", .waiting = 300 }, { "b", .waiting = 2500, .throttled = 100 } } },
	{ "a pod that its limit holds back does not suffer",
	  NOBODY WAITING "n/b (0.10 threads)",
	  { { "a", .waiting = 7000, .throttled = 56000 },
	    { "b", .waiting = 100 },
	    { "c", .throttled = 900 } } },
	{ "what came before the window, and trifles",
	  NOBODY,
	  { { .name = "a" }, { "b", 100, .used = 140, .waiting = 40 } } },
	{ "a pod that has just started",
	  OVER "n/a (0.50 cores, requests 0.1)",
	  { { "a", 100, .used = 500, .is_new = true } } },
};

static char *explained(const struct load loads[PODS_MAX], const char *reason)
{
	const uint64_t milli_ns = 30000000; /* a thousandth of the window */
	AUTO(cpu_window_free) struct cpu_window window = { 0 };
	struct cpu_sample earlier = { .taken_ms = 70000 }, later = { .taken_ms = 100000 };
	struct resource requests[PODS_MAX];
	AUTO(free_memory) struct pod *pods = xcalloc(PODS_MAX, sizeof(*pods));
	const struct pod *list[PODS_MAX];
	struct buffer why = { 0 };
	size_t count = 0;

	for (; count < PODS_MAX && loads[count].name; count++) {
		const struct load *load = &loads[count];
		uint64_t key = hash_text(load->name), past_ns = load->is_new ? 0 : 1000000000000;

		requests[count] = (struct resource){ "cpu", load->requested };
		pods[count] = (struct pod){ .namespace = "n",
					    .name = load->name,
					    .host_uid = load->name,
					    .requests = { &requests[count], 1 } };
		list[count] = &pods[count];
		if (!load->is_new)
			*APPEND(earlier.pods, earlier.count) =
				(struct pod_cpu){ key, past_ns, past_ns, 0 };
		*APPEND(later.pods, later.count) =
			(struct pod_cpu){ key, past_ns + load->used * milli_ns,
					  past_ns + load->waiting * milli_ns,
					  load->throttled * milli_ns };
	}
	buffer_puts(&why, reason);
	cpu_window_add(&window, earlier);
	hot_pods_explain(&window, list, count, &why);
	assert_string_equal(why.data, reason); /* one sample says nothing about the recent past */
	cpu_window_add(&window, later);
	hot_pods_explain(&window, list, count, &why);
	return buffer_take(&why);
}

static void check_row(void **state)
{
	const struct row *row = *state;
	AUTO(free_memory) char *why = explained(row->loads, "hot");

	assert_string_equal(why, row->want);
}

static void long_names_leave_room_for_fewer(void **state)
{
	AUTO(free_memory) char *first = xasprintf("%0253d", 1), *why = NULL, *bare = NULL;
	AUTO(free_memory) char *second = xasprintf("%0253d", 2);
	AUTO(free_memory) char *reason = xasprintf("%0800d", 0);
	const struct load loads[PODS_MAX] = { { first, .used = 2000, .waiting = 1000 },
					      { second, .used = 1000, .waiting = 2000 } };
	AUTO(free_memory)
	char *want = xasprintf(OVER "n/%s (2.00 cores, requests 0)" WAITING "n/%s (2.00 threads)",
			       first, second);

	(void)state;
	why = explained(loads, "hot");
	assert_string_equal(why, want);
	bare = explained(loads, reason);
	assert_string_equal(bare, reason);
}

static const struct taint_config config = {
	.high = { { { "memory.usage", 80 }, { "requests.cpu", 80 } }, 2 },
	.severe = { { { "cpu.pressure", 50 } }, 1 },
};

static void only_a_rule_about_the_use_of_cpus_names_pods(void **state)
{
	struct taint_reading readings[] = { { "memory.usage", true, 90 },
					    { "requests.cpu", true, 90 },
					    { "cpu.pressure", true, 0 } };
	struct taint_state taints = { 0 };

	(void)state;
	taint_step(&taints, &config, readings, ARRAY_SIZE(readings), 1000);
	assert_false(hot_pods_matter(&taints, &config, TAINT_HIGH));
	readings[2].percent = 60;
	taint_step(&taints, &config, readings, ARRAY_SIZE(readings), 2000);
	assert_true(hot_pods_matter(&taints, &config, TAINT_HIGH));
	assert_true(hot_pods_matter(&taints, &config, TAINT_SEVERE));
	assert_false(hot_pods_matter(&taints, &config, TAINT_DISK));
}

static void samples_are_few_and_only_for_such_a_rule(void **state)
{
	struct cpu_window window = { .later.taken_ms = 1000 };
	struct taint_config slow = config;

	(void)state;
	slow.after_ms = 40000;
	assert_false(cpu_window_is_due(&window, &slow, 10999));
	assert_true(cpu_window_is_due(&window, &slow, 11000));
	slow.after_ms = 3600000;
	assert_true(cpu_window_is_due(&window, &slow, 31000));
	slow.severe.count = 0;
	assert_false(cpu_window_is_due(&window, &slow, 31000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(long_names_leave_room_for_fewer),
		cmocka_unit_test(only_a_rule_about_the_use_of_cpus_names_pods),
		cmocka_unit_test(samples_are_few_and_only_for_such_a_rule),
	};

	return RUN_TABLE(rows, check_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
