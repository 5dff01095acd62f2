#include "policy/explain.h"

#include "check.h"

#include "inode_sim.h"
#include <unistr.h>

static const struct account_case {
	const char *name;
	uint64_t images;
	struct actor actor;
	const char *verdict;
	const char *row;
} accounts[] = {
	{ "no pressure",
	  0,
	  { "web", .amount = 10 },
	  "nodefs has 999990 of 1000000 inodes free (100.0%).",
	  "stays: is not growing" },
	{ "a grace period",
	  590000,
	  { "web", 300000, .past_gain = 150000 },
	  "nodefs has 110000 of 1000000 inodes free (11.0%), under the soft threshold of 119999; "
	  "its grace period ends in 2m. At this pace it reaches the hard threshold in 60 seconds. "
	  "The main holder is pod default/web, which is filling the filesystem. It gained 150k in 5 minutes. It holds 300000 inodes.",
	  "would go under pressure: is filling the filesystem" },
	{ "a victim",
	  630000,
	  { "web", 300000, .past_gain = 150000 },
	  "nodefs has 70000 of 1000000 inodes free (7.0%), under the hard threshold of 79999, and "
	  "needs 29998 more. The victim is pod default/web, which is filling the filesystem. "
	  "It gained 150k in 5 minutes. It holds 300000 inodes.",
	  "goes: is filling the filesystem" },
	{ "a workload",
	  0,
	  { "web-0", 300000, .past_gain = 150000,
	    .pod.controller = { .kind = "StatefulSet", .name = "web" } },
	  "StatefulSet default/web gained 150k in 5 minutes. The pod holds 300000 inodes.",
	  "would go under pressure: is filling the filesystem" },
	{ "a limit",
	  0,
	  { "web", 600, .pod.inode_limit = "500" },
	  "nodefs has 999400 of 1000000 inodes free (99.9%). The victim is pod default/web, which "
	  "is over its inode limit of 500, set by its own annotation. It holds 600 inodes.",
	  "goes: is over its inode limit of 500, set by its own annotation" },
	{ "a hostPath",
	  630000,
	  { "web", 300000, .past_gain = 150000, .host_path = true },
	  "Nobody is evicted: no pod that could be evicted is the cause. The main holder is pod "
	  "default/web, which writes to a volume that eviction would not empty. It gained 150k "
	  "in 5 minutes. It holds 300000 inodes outside its own directories.",
	  "would contain: writes to a volume that eviction would not empty" },
	{ "images",
	  929000,
	  { "web", 1000, .past_gain = 1000 },
	  "The main holder is unknown: 929000 inodes, such as those of images,",
	  "stays: is growing, but too little to be the cause" },
	{ "a name that is an escape sequence",
	  0,
	  { "/a\033[2J\n\xff", .amount = 930000 },
	  "The main holder is cgroup /a\\x1b[2J\\x0a\\xff, which is not a pod.",
	  "stays: is not a pod" },
};

static void check_account(void **state)
{
	const struct account_case *want = *state;
	struct sim *sim = sim_node(1000000, want->images);
	const struct gauge_verdict *verdict;
	struct sentence words;

	sim_add(sim, &want->actor);
	verdict = sim_verdict(sim);
	if (!strstr(explain_verdict(verdict, &words), want->verdict))
		fail_msg("got: %s", words.text);
	assert_string_equal(explain_row(verdict, verdict->rows, &words), want->row);
	sim_free(sim);
}

static void long_names_leave_the_sentence_whole_and_valid(void **state)
{
	struct sim *sim = sim_node(1000000, 0);
	const struct gauge_verdict *verdict;
	struct sentence words;
	char name[3002] = "x";

	(void)state;
	for (size_t i = 1; i < sizeof(name) - 1; i++)
		name[i] = "\u20ac"[(i - 1) % 3];
	sim_add(sim, &(struct actor){ name + 1, .amount = 930000 });
	verdict = sim_verdict(sim);
	sim->snapshot.holders[0].holdings[NODE_INODES].largest_dir = name;
	assert_non_null(strstr(explain_verdict(verdict, &words), "It holds 930000 inodes"));
	assert_int_equal(words.text[strlen(words.text) - 1], '.');
	assert_null(u8_check((const uint8_t *)words.text, strlen(words.text)));
	sim_free(sim);
}

static void every_reason_has_a_name_of_its_own(void **state)
{
	(void)state;
	for (enum blame a = 0; a < BLAMES; a++) {
		for (enum blame b = 0; b < a; b++)
			assert_string_not_equal(blame_name(a), blame_name(b));
		for (enum obstacle b = 0; b < OBSTACLES; b++)
			assert_string_not_equal(blame_name(a), obstacle_name(b));
	}
	for (enum obstacle a = 0; a < OBSTACLES; a++)
		for (enum obstacle b = 0; b < a; b++)
			assert_string_not_equal(obstacle_name(a), obstacle_name(b));
	for (enum held_reason a = 0; a < HELD_REASONS; a++)
		for (enum held_reason b = 0; b < a; b++)
			assert_string_not_equal(held_reason_name(a), held_reason_name(b));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(long_names_leave_the_sentence_whole_and_valid),
		cmocka_unit_test(every_reason_has_a_name_of_its_own),
	};

	return RUN_TABLE(accounts, check_account) + cmocka_run_group_tests(tests, NULL, NULL);
}
