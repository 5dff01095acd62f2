#include "growth/sample_set.h"

#include "base/alloc.h"
#include "base/hash.h"

/* Samples that are younger than this are as good to merge as those of this age. */
#define LEAST_AGE_MS 10000
/* Merging two paths costs as much as blurring a sample's age by half. */
#define MIXING_COST 0.5

struct file_sample *file_sample_new(const struct file_sample *fields, const char *path)
{
	size_t size = strlen(path) + 1;
	struct file_sample *sample = xcalloc(1, sizeof(*sample) + size);

	*sample = *fields;
	memcpy(sample->path, path, size);
	return sample;
}

static bool comes_before(const struct file_sample *a, const struct file_sample *b)
{
	return a->from_ms != b->from_ms ? a->from_ms > b->from_ms : a->weight < b->weight;
}

static void set_insert(struct sample_set *set, struct file_sample *sample)
{
	size_t at = set->count++;

	for (; at && comes_before(sample, set->items[at - 1]); at--)
		set->items[at] = set->items[at - 1];
	set->items[at] = sample;
}

struct file_sample *sample_set_remove(struct sample_set *set, size_t index)
{
	struct file_sample *sample = set->items[index];

	for (set->count--; index < set->count; index++)
		set->items[index] = set->items[index + 1];
	return sample;
}

static void find_closest(const struct sample_set *set, uint64_t now_ms, size_t *newer,
			 size_t *older)
{
	double least = 2;

	for (size_t i = 0; i < set->count; i++) {
		for (size_t j = i + 1; j < set->count; j++) {
			const struct file_sample *a = set->items[i], *b = set->items[j];
			double cost = (double)(MAX(a->to_ms, b->to_ms) - b->from_ms) /
				      (double)(excess(now_ms, b->from_ms) + LEAST_AGE_MS);

			if (cost < least && !streq(a->path, b->path))
				cost += MIXING_COST;
			if (cost < least) {
				least = cost;
				*newer = i;
				*older = j;
			}
		}
	}
}

/* Each survives in proportion to its weight, so on average no path gains or loses by it. */
static struct file_sample *merge(struct sample_set *set, struct file_sample *newer,
				 struct file_sample *older)
{
	uint64_t dice = (newer->stamp ^ older->stamp << 21 ^ newer->to_ms << 42) + older->weight;
	uint64_t weight = newer->weight + older->weight;
	bool newer_stays =
		(hash_add(HASH_START, &dice, sizeof(dice)) >> 8) % weight < newer->weight;
	struct file_sample *kept = newer_stays ? newer : older,
			   *dropped = newer_stays ? older : newer;

	if (dropped->weight >= weight / 4 && (dropped->mixed || !streq(kept->path, dropped->path)))
		kept->mixed = true;
	if (!*kept->command && streq(kept->path, dropped->path)) {
		memcpy(kept->command, dropped->command, sizeof(kept->command));
		kept->cgroup_id = dropped->cgroup_id;
	}
	kept->weight = weight;
	kept->to_ms = MAX(newer->to_ms, older->to_ms);
	kept->from_ms = older->from_ms;
	kept->level = older->level;
	kept->inherited = older->inherited;
	kept->stored = false;
	set_insert(set, kept);
	return dropped;
}

struct file_sample *sample_set_add(struct sample_set *set, struct file_sample *sample,
				   uint64_t now_ms)
{
	size_t newer = 0, older = 1;
	struct file_sample *second;

	set_insert(set, sample);
	if (set->count <= SAMPLE_SET_SIZE)
		return NULL;
	find_closest(set, now_ms, &newer, &older);
	second = sample_set_remove(set, older);
	return merge(set, sample_set_remove(set, newer), second);
}

void sample_set_gains(const struct sample_set *set, uint32_t level, uint64_t gains[SAMPLE_SET_SIZE])
{
	uint64_t given = 0;

	for (size_t i = 0; i < set->count; i++) {
		const struct file_sample *sample = set->items[i];
		int32_t gained = (int32_t)(level - sample->level);

		gains[i] = sample->weight;
		if (sample->inherited)
			continue;
		gains[i] = MIN(gains[i], excess((uint64_t)MAX(gained, 0), given));
		given += sample->doubtful ? 0 : gains[i];
	}
}
