/* Sample sets and the choice of a spot, over spans that the kernel tests cannot wait for. */
#include "growth/spot_choice.h"

#include <stdio.h>

#include "check.h"

#define MINUTE 60
#define HOUR   3600
#define DAY    86400

#define WRITERS	 3
#define READINGS 1500 /* in a case, however long it is */
#define SEEDS	 5

struct writer {
	const char *path; /* a trailing slash stands for a new directory each time */
	double rate;	  /* a second */
	unsigned from_s, to_s;
};

static const struct choice_case {
	const char *name;
	unsigned seconds;
	const char *spot;
	struct writer writers[WRITERS];
} choices[] = {
	{ "a month's leak after a load of ten times as much",
	  30 * DAY,
	  "/var/sessions",
	  { { "/var/sessions", 0.2, 0, 30 * DAY }, { "/var/db", 1500, 0, HOUR } } },
	{ "a load in its last days does not displace it",
	  30 * DAY,
	  "/var/sessions",
	  { { "/var/sessions", 0.2, 0, 30 * DAY }, { "/var/db", 20, 27 * DAY, 27 * DAY + HOUR } } },
	{ "a fast leak displaces a trickle",
	  25 * MINUTE,
	  "/tmp",
	  { { "/var/log", 1, 0, 25 * MINUTE }, { "/tmp", 20000, 25 * MINUTE - 3, 25 * MINUTE } } },
	{ "a leak that has stopped stays while next to nothing else grows",
	  25 * MINUTE,
	  "/tmp",
	  { { "/tmp", 100, 0, MINUTE }, { "/var/log", 0.003, 0, 25 * MINUTE } } },
	{ "a week of new directories is named by their parent",
	  7 * DAY,
	  "/srv/jobs",
	  { { "/srv/jobs/", 3, 0, 7 * DAY }, { "/srv/log", 0.1, 0, 7 * DAY } } },
	{ "of two leaks the larger is named, and not their parent",
	  DAY,
	  "/var/a",
	  { { "/var/a", 6, 0, DAY }, { "/var/b", 4, 0, DAY } } },
	{ "a name that only starts like another is not its child",
	  HOUR,
	  "/var/ab",
	  { { "/var/a", 1, 0, HOUR }, { "/var/ab", 9, 0, HOUR } } },
};

static uint64_t made_by(const struct writer *writer, uint64_t ms)
{
	uint64_t active_ms = excess(MIN(ms, writer->to_s * 1000ULL), writer->from_s * 1000ULL);

	return (uint64_t)(writer->rate * (double)active_ms / 1000);
}

static uint32_t play(const struct choice_case *row, struct sample_set *set, uint64_t stamp)
{
	uint64_t step_ms = row->seconds * 1000ULL / READINGS;
	uint32_t level = UINT32_MAX - 100; /* it wraps */

	for (uint64_t ms = step_ms; ms <= step_ms * READINGS; ms += step_ms) {
		struct file_sample fields = { .from_ms = ms - step_ms,
					      .to_ms = ms,
					      .level = level };

		for (const struct writer *at = row->writers;
		     at < row->writers + WRITERS && at->path; at++) {
			char path[64];

			fields.weight = made_by(at, ms) - made_by(at, ms - step_ms);
			fields.stamp = ++stamp;
			level += (uint32_t)fields.weight;
			snprintf(path, sizeof(path), "%s%.0u", at->path,
				 at->path[strlen(at->path) - 1] == '/' ? (unsigned)stamp : 0);
			if (fields.weight)
				free(sample_set_add(set, file_sample_new(&fields, path), ms));
		}
	}
	return level;
}

static void check_choice(void **state)
{
	const struct choice_case *row = *state;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct sample_set set = {};
		struct spot_vote votes[SAMPLE_SET_SIZE];
		uint64_t gains[SAMPLE_SET_SIZE];
		struct spot_choice choice;
		char spot[64];

		sample_set_gains(&set, play(row, &set, seed * 100000), gains);
		assert_in_range(set.count, 1, SAMPLE_SET_SIZE);
		for (size_t i = 0; i < set.count; i++)
			votes[i] = (struct spot_vote){ set.items[i], .gain = (double)gains[i] };
		assert_true(spot_choose(votes, set.count, 8, &choice));
		snprintf(spot, sizeof(spot), "%.*s", (int)choice.length, choice.sample->path);
		while (set.count)
			free(sample_set_remove(&set, 0));
		assert_string_equal(spot, row->spot);
	}
}

int main(void)
{
	return RUN_TABLE(choices, check_choice);
}
