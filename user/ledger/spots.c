#include "ledger/spots.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "growth/spot_choice.h"

#define KIB 1024

/* So little does not displace the place where a holder last grew. */
static const double least_gains[FS_RESOURCES] = { [FS_INODES] = 8, [FS_BYTES] = 8 << 20 };

struct spot_source {
	const struct slot_sample_set *set;
	uint64_t unit; /* what one of its weight is in the gauge */
	uint32_t root;
};

struct known_spot {
	UT_hash_handle hh;
	uint64_t key; /* of its holder, gauge and part */
	enum gauge_id gauge;
	enum part part;
	struct arena arena;	  /* holds the text of `spot` */
	struct spot spot;	  /* has no `host_path` if there is none */
	uint64_t inputs, wording; /* hashes of what the choice was made from, and of its result */
	uint64_t all_paths, own_paths; /* the pods' `changes` as last seen, and its holder's last */

	/* For one report. */
	const struct account *account;
	struct spot_source *sources;
	size_t source_count;
};

static void spot_free(struct spots *spots, struct known_spot *known)
{
	HASH_DEL(spots->table, known);
	arena_free(&known->arena);
	free(known->sources);
	free(known);
}

void spots_close(struct spots *spots)
{
	while (spots->table)
		spot_free(spots, spots->table);
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		arena_free(&spots->fs[fs].arena);
}

static bool are_same_mounts(const struct fs_mounts *a, const struct fs_mounts *b)
{
	for (size_t i = 0; i < a->count && a->count == b->count; i++)
		if (!streq(a->items[i].root, b->items[i].root) ||
		    !streq(a->items[i].point, b->items[i].point))
			return false;
	return a->count == b->count;
}

void spots_take_mounts(struct spots *spots, const struct search_job *search)
{
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++) {
		const struct fs_mounts *found = &search->fs_mounts[fs];
		struct spot_mounts *own = &spots->fs[fs];

		if (!found->count || are_same_mounts(found, &own->mounts))
			continue;
		arena_free(&own->arena);
		own->mounts = (struct fs_mounts){};
		for (size_t i = 0; i < found->count; i++)
			*ARENA_APPEND(&own->arena, own->mounts.items, own->mounts.count) =
				(struct fs_mount){ arena_strdup(&own->arena, found->items[i].root),
						   arena_strdup(&own->arena,
								found->items[i].point) };
		spots->mount_changes++;
	}
}

/* NULL if the host has it under no mount. */
static char *host_path_of(const struct spots *spots, enum gauge_id id, const char *path,
			  size_t length, struct arena *arena)
{
	AUTO(free_memory) char *start = xstrndup(path, length);

	return arena_take(arena, fs_mounts_host_path(&spots->fs[gauge_role(id)].mounts, start));
}

static void spot_describe(const struct spots *spots, struct known_spot *known,
			  const struct spot_choice *choice)
{
	AUTO(container_paths_free) struct container_paths paths = {};
	const struct file_sample *sample = choice->sample;
	const struct container_path *mount;
	struct arena *arena = &known->arena;
	struct spot *spot = &known->spot;

	spot->host_path = host_path_of(spots, known->gauge, sample->path, choice->length, arena);
	if (!spot->host_path)
		return;
	spot->command = *sample->command ? arena_strdup(arena, sample->command) : NULL;
	pod_paths_copy(spots->paths, known->account, &paths);
	mount = container_paths_find(&paths, spot->host_path, sample->cgroup_id);
	if (!mount)
		return;
	spot->container = arena_strdup(arena, mount->container);
	spot->path = arena_take(arena, container_path_inside(mount, spot->host_path));
}

/* Returns false if nothing has been gained. */
static bool spot_vote(const struct known_spot *known, struct spot_choice *choice)
{
	AUTO(free_memory)
	struct spot_vote *votes = xcalloc(known->source_count * SAMPLE_SET_SIZE, sizeof(*votes));
	size_t count = 0;

	for (size_t i = 0; i < known->source_count; i++) {
		const struct spot_source *source = &known->sources[i];
		const struct sample_set *set = &source->set->set;
		uint64_t gains[SAMPLE_SET_SIZE];

		sample_set_gains(set, source->set->level, gains);
		for (size_t j = 0; j < set->count; j++)
			votes[count++] = (struct spot_vote){ set->items[j],
							     (double)(gains[j] * source->unit),
							     source->root };
	}
	return spot_choose(votes, count, least_gains[gauge_resource(known->gauge)], choice);
}

static void spot_update(const struct spots *spots, struct known_spot *known)
{
	uint64_t names, inputs, wording;
	struct spot_choice choice;
	bool found;

	if (known->all_paths != spots->paths->changes)
		known->own_paths = pod_paths_changed(spots->paths, known->account);
	known->all_paths = spots->paths->changes;
	names = spots->mount_changes + known->own_paths;
	inputs = wording = hash_add(HASH_START, &names, sizeof(names));
	for (size_t i = 0; i < known->source_count; i++)
		inputs = hash_add(inputs, &known->sources[i].set->changed, sizeof(uint64_t));
	if (inputs == known->inputs)
		return;
	known->inputs = inputs;
	found = spot_vote(known, &choice);
	if (found) {
		wording = hash_add(wording, choice.sample->path, choice.length);
		wording = hash_add(wording, choice.sample->command, strlen(choice.sample->command));
		wording = hash_add(wording, &choice.sample->cgroup_id, sizeof(uint64_t));
	}
	if (wording == known->wording)
		return;
	known->wording = wording;
	arena_free(&known->arena);
	known->spot = (struct spot){};
	if (found)
		spot_describe(spots, known, &choice);
}

static void spot_add_source(struct spots *spots, const struct account *account, enum gauge_id id,
			    enum part part, struct spot_source source)
{
	uint64_t key = (account->key * GAUGES + id) * PARTS + part;
	struct known_spot *known;

	HASH_FIND(hh, spots->table, &key, sizeof(key), known);
	if (!known) {
		known = xcalloc(1, sizeof(*known));
		*known = (struct known_spot){ .key = key, .gauge = id, .part = part };
		HASH_ADD(hh, spots->table, key, sizeof(key), known);
	}
	known->account = account;
	*APPEND(known->sources, known->source_count) = source;
}

static uint64_t unit_of(enum gauge_id id)
{
	return gauge_resource(id) == FS_BYTES ? KIB : 1;
}

/* NULL unless its files count for an account. */
static const struct owner_slot *slot_of(const struct spots *spots,
					const struct slot_sample_set *set)
{
	const struct owner_slot *slot = slot_find(spots->slots, set->slot);

	return slot && slot->account && !slot->disowned && set->set.count ? slot : NULL;
}

static void add_sources(struct spots *spots, const struct slot_sample_set *set,
			const struct account *account, enum part part,
			const struct snapshot *snapshot)
{
	enum gauge_id bytes = gauge_of(FS_BYTES, gauge_role(set->gauge));
	struct spot_source source = { set, unit_of(set->gauge), part == PART_OWN ? set->slot : 0 };

	if (!account->holder)
		return;
	spot_add_source(spots, account, set->gauge, part, source);
	/* On XFS empty files use up the bytes. */
	source.unit = snapshot->gauges[bytes].inode_bytes;
	if (set->gauge != bytes && source.unit)
		spot_add_source(spots, account, bytes, part, source);
}

/* The deleted files that a holder keeps open are another's work, and in no directory. */
static void spot_lend(const struct known_spot *known)
{
	struct holding *holding = &known->account->holder->holdings[known->gauge];
	bool mostly_kept = known->part == PART_ELSEWHERE &&
			   holding->kept.amount > holding_elsewhere(holding) / 2;

	if (known->spot.host_path && !mostly_kept)
		holding->spots[known->part] = &known->spot;
}

void spots_report(struct spots *spots, const struct snapshot *snapshot)
{
	struct known_spot *known, *next;

	for (const struct slot_sample_set *set = spots->samples->table; set; set = set->hh.next) {
		const struct owner_slot *slot = slot_of(spots, set);

		if (slot)
			add_sources(spots, set, slot->account, slot_part(slot), snapshot);
		if (slot && slot->volume)
			add_sources(spots, set, slot->volume, PART_ELSEWHERE, snapshot);
	}
	HASH_ITER(hh, spots->table, known, next) {
		if (!known->source_count) {
			spot_free(spots, known);
			continue;
		}
		spot_update(spots, known);
		spot_lend(known);
		known->source_count = 0;
		free(TAKE(known->sources));
	}
}

static void list_set(const struct spots *spots, const struct slot_sample_set *set, enum part part,
		     struct places *places)
{
	struct arena *arena = &places->arena;
	uint64_t gains[SAMPLE_SET_SIZE];

	sample_set_gains(&set->set, set->level, gains);
	for (size_t i = 0; i < set->set.count; i++) {
		const struct file_sample *sample = set->set.items[i];
		const char *path =
			host_path_of(spots, set->gauge, sample->path, strlen(sample->path), arena);

		if (path)
			*ARENA_APPEND(arena, places->samples,
				      places->sample_count) = (struct place_sample){
				set->gauge,
				part,
				path,
				*sample->command ? arena_strdup(arena, sample->command) : NULL,
				sample->cgroup_id,
				gains[i] * unit_of(set->gauge),
				sample->from_ms,
				sample->to_ms,
			};
	}
}

void spots_list_samples(const struct spots *spots, const struct account *account,
			struct places *places)
{
	for (const struct slot_sample_set *set = spots->samples->table; set; set = set->hh.next) {
		const struct owner_slot *slot = slot_of(spots, set);

		if (slot && (slot->account == account || slot->volume == account))
			list_set(spots, set, slot_part(slot), places);
	}
}
