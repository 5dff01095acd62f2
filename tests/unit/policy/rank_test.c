#include "check.h"
#include "inode_sim.h"
#include "policy/explain.h"

#define LEAKED		  100000, .past_gain = 100000
#define LABEL(key, value) .pod.labels = &(struct label){ key, value }, .pod.label_count = 1

/* Each is alone with images of 30% and a host cgroup that has gained 3%. A cause needs 2%. */
static const struct reason_case {
	const char *name;
	struct actor actor;
	const char *reason;
} reason_cases[] = {
	{ "more growth than the host", { "p", 100000, .past_gain = 30100 }, "growing" },
	{ "less growth than the host", { "p", 100000, .past_gain = 29900 }, "outgrown" },
	{ "too little growth", { "p", 100000, .past_gain = 19900 }, "small" },
	{ "more growth than it still holds", { "p", 19000, .past_gain = 90000 }, "small" },
	{ "more than all else, on a node with room", { "p", .amount = 500000 }, "quiet" },
	{ "finished", { "p", 5, .pod.finished = true }, "finished" },
	{ "a hostPath", { "p", LEAKED, .host_path = true }, "elsewhere" },
	{ "an annotation", { "p", 11, .pod.inode_limit = "10" }, "over_limit" },
	{ "the agent", { "p", LEAKED, .self = true }, "self" },
	{ "a mirror pod", { "p", LEAKED, .pod.mirror = true }, "static" },
	{ "a DaemonSet pod", { "p", LEAKED, .pod.controller.kind = "DaemonSet" }, "daemonset" },
	{ "a DaemonSet that no controller answers for",
	  { "p", LEAKED, .pod.controller = { "apps/v2", "DaemonSet" } },
	  "growing" },
	{ "a critical pod", { "p", LEAKED, .pod.priority = 2000000000 }, "priority" },
	{ "just under critical", { "p", LEAKED, .pod.priority = 1900099999 }, "growing" },
	{ "a listed namespace", { "p", LEAKED, .pod.namespace = "monitoring" }, "namespace" },
	{ "the start of a listed namespace", { "p", LEAKED, .pod.namespace = "kube" }, "growing" },
	{ "a listed key", { "p", LEAKED, LABEL("example.com/keep", "") }, "label" },
	{ "a listed key and value", { "p", LEAKED, LABEL("tier", "db") }, "label" },
	{ "labels that may hold a listed one",
	  { "p", LEAKED, .pod.labels_unknown = true },
	  "label" },
	{ "another value", { "p", LEAKED, LABEL("tier", "db2") }, "growing" },
	{ "terminating", { "p", LEAKED, .pod.terminating = true }, "leaving" },
	{ "unlisted", { "p", LEAKED, .unlisted = true }, "unlisted" },
	{ "a cgroup", { "/p", LEAKED }, "host" },
};

static void check_reason(void **state)
{
	const struct reason_case *want = *state;
	struct sim *sim = sim_node(1000000, 300000);

	sim->config.protect_namespaces = "kube-system, monitoring";
	sim->config.protect_label = "example.com/keep,tier=db";
	sim_add(sim, &(struct actor){ "/host", 30000, .past_gain = 30000 });
	sim_add(sim, &want->actor);
	assert_string_equal(reason_name(sim_row(sim, want->actor.name)), want->reason);
	sim_free(sim);
}

static void the_order_is_inodes_then_priority_then_qos_then_name(void **state)
{
	static const struct actor ranked[] = {
		{ "z", 11, .pod.priority = 9, .pod.qos = QOS_GUARANTEED, .pod.mirror = true },
		{ "y", 10, .pod.priority = -1, .pod.qos = QOS_GUARANTEED },
		{ "x", 10, .pod.qos = QOS_BEST_EFFORT },
		{ "w", 10, .pod.qos = QOS_BURSTABLE },
		{ "a", 10, .pod.qos = QOS_GUARANTEED },
		{ "b", 10, .pod.qos = QOS_GUARANTEED },
		{ "writer", 100000, .host_path = true },
		{ "/larger", .amount = 500 },
		{ "/a", .amount = 400 },
	};
	struct sim *sim = sim_node(1000000, 0);
	const struct gauge_verdict *verdict;

	(void)state;
	sim_add(sim, &(struct actor){ "/empty", .amount = 0 });
	for (size_t i = ARRAY_SIZE(ranked); i-- > 0;)
		sim_add(sim, &ranked[i]);
	verdict = sim_verdict(sim);
	assert_int_equal(verdict->row_count, ARRAY_SIZE(ranked));
	for (size_t i = 0; i < ARRAY_SIZE(ranked); i++) {
		assert_string_equal(verdict->rows[i].holder->id, ranked[i].name);
		assert_int_equal(verdict->rows[i].rank, ranked[i].name[0] == '/' ? 0 : i + 1);
	}
	sim_free(sim);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_order_is_inodes_then_priority_then_qos_then_name),
	};

	return RUN_TABLE(reason_cases, check_reason) + cmocka_run_group_tests(tests, NULL, NULL);
}
