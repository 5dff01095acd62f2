#include "policy/pool.h"

#include "base/cleanup.h"
#include "check.h"

#define WORKER "!node-role.kubernetes.io/control-plane"

static void assert_selects(const char *want, const char *label, const struct label *labels,
			   size_t count)
{
	const struct node node = { .name = "n1",
				   .labels = (struct label *)labels,
				   .label_count = count };
	AUTO(free_memory) char *selector = pool_selector(&node, label);

	assert_string_equal(selector, want);
}

#define SELECTS(want, key, ...)                                                                    \
	assert_selects(want, key, (struct label[]){ __VA_ARGS__ },                                 \
		       ARRAY_SIZE(((struct label[]){ __VA_ARGS__ })))

static void a_provider_names_the_pool_unless_the_option_does(void **state)
{
	(void)state;
	SELECTS("karpenter.sh/nodepool=gpu", NULL, { "node.kubernetes.io/instance-type", "p5" },
		{ "karpenter.sh/nodepool", "gpu" });
	SELECTS("team=a", "team", { "karpenter.sh/nodepool", "gpu" }, { "team", "a" });
	SELECTS("team=a,topology.kubernetes.io/zone=b", "team", { "team", "a" },
		{ "topology.kubernetes.io/zone", "b" });
	SELECTS("!team", "team", { "karpenter.sh/nodepool", "gpu" });
}

static void otherwise_nodes_with_the_same_labels_are_one_wherever_they_are(void **state)
{
	(void)state;
	assert_selects(WORKER, NULL, NULL, 0);
	SELECTS(WORKER ",disk=ssd,kubernetes.io/os=linux", NULL, { "kubernetes.io/os", "linux" },
		{ "kubernetes.io/hostname", "host1" }, { "topology.example.com/rack", "a" },
		{ "feature.node.kubernetes.io/cpu-model.id", "85" }, { "example.com/name", "n1" },
		{ "rke.cattle.io/machine", "0b5f3a52-7c1e-4d8a-9f60-2e4b6c8d0a13" },
		{ "disk", "ssd" });
	SELECTS("node-role.kubernetes.io/control-plane,node-role.kubernetes.io/control-plane=",
		NULL, { "node-role.kubernetes.io/control-plane", "" });
}

static void a_pool_has_a_cap_of_a_third_where_the_fleet_would_allow_more(void **state)
{
	static const struct {
		uint64_t pool, fleet, fleet_cap, cap;
	} cases[] = {
		{ 5, 20, 5, 1 },	   { 3, 6, 2, 1 },	    { 2, 5000, 1250, 1 },
		{ 1000, 5000, 1250, 333 }, { 1001, 5000, 1250, 0 }, { 1, 20, 5, 0 },
		{ 20, 20, 5, 0 },	   { 15, 20, 5, 0 },	    { 3, 3, 2, 0 },
		{ 8, 20, 15, 6 },	   { 5, 20, 20, 0 },	    { 5, 20, 0, 0 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(pool_cap(cases[i].pool, cases[i].fleet, cases[i].fleet_cap),
				 cases[i].cap);
}

static void a_pool_is_counted_again_when_the_fleet_changes_and_a_large_one_seldom(void **state)
{
	(void)state;
	assert_true(pool_count_is_stale(5, true, 25000));
	assert_false(pool_count_is_stale(5, false, 25000));
	assert_true(pool_count_is_stale(5, false, 600000));
	assert_false(pool_count_is_stale(1001, true, 3600000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_provider_names_the_pool_unless_the_option_does),
		cmocka_unit_test(otherwise_nodes_with_the_same_labels_are_one_wherever_they_are),
		cmocka_unit_test(a_pool_has_a_cap_of_a_third_where_the_fleet_would_allow_more),
		cmocka_unit_test(
			a_pool_is_counted_again_when_the_fleet_changes_and_a_large_one_seldom),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
