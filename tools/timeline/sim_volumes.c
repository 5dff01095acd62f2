#include "timeline/sim_volumes.h"

#include "base/hash.h"

#define HEIR "/kubepods/besteffort"

/* No eviction may wait for a volume's birth times, so they are slow to come. */
#define BIRTHS_MS 120000

static struct holder *holder_find(struct sim *sim, const char *id)
{
	for (size_t i = 0; i < sim->snapshot.holder_count; i++)
		if (streq(sim->snapshot.holders[i].id, id))
			return &sim->snapshot.holders[i];
	return NULL;
}

static struct holder *holder_get(struct sim *sim, enum holder_kind kind, const char *id)
{
	struct holder *holder = holder_find(sim, id);

	if (!holder) {
		holder = &sim->snapshot.holders[sim->snapshot.holder_count++];
		*holder = (struct holder){ .kind = kind, .id = id, .key = hash_text(id) };
	}
	return holder;
}

static void holding_add(struct holding *holding, uint64_t amount, int64_t gained)
{
	holding->amount[LOCATION_ELSEWHERE] += amount;
	holding->growth[PART_ELSEWHERE].gained += gained;
}

static struct volume *volume_get(struct sim *sim, const struct actor *actor)
{
	const char *id = arena_printf(&sim->arena, VOLUME_ID_PREFIX "%s", actor->volume);
	struct holder *holder = holder_get(sim, HOLDER_VOLUME, id);

	if (!holder->volume) {
		struct volume *volume = arena_alloc(&sim->arena, sizeof(*volume));

		*volume = (struct volume){ .path = actor->volume };
		holder->volume = volume;
	}
	holding_add(&holder->holdings[sim_gauge(sim, actor->fs)], actor->amount, actor->gained);
	return (struct volume *)holder->volume;
}

/* What an actor had made before the first agent came is not known to be its own. */
static void writer_measure(struct sim *sim, struct actor *actor, struct holder *writer)
{
	enum gauge_id id = sim_gauge(sim, actor->fs);
	uint64_t found = sim->measured ? MIN(actor->found, actor->amount) : actor->amount;
	int64_t gained = sim->measured ? actor->gained + (int64_t)(actor->found - found) : 0;
	uint64_t made = actor->amount - found;
	struct volume *volume = sim->without_volumes ? NULL : volume_get(sim, actor);

	actor->found = found;
	if (writer) {
		writer->holdings[id].amount[LOCATION_ELSEWHERE] = made;
		writer->holdings[id].growth[PART_ELSEWHERE].gained = gained;
	} else if (!volume) {
		holding_add(&holder_get(sim, HOLDER_CGROUP, HEIR)->holdings[id], made, gained);
	}
	if (!volume)
		return;
	volume->claim = volume->claim ?: actor->claim;
	if (writer) {
		struct volume_writer *writers = (struct volume_writer *)volume->writers;
		struct volume_writer *added =
			ARENA_APPEND(&sim->arena, writers, volume->writer_count);

		*added = (struct volume_writer){ .holder = writer };
		added->amount[id] = writer->holdings[id].in_volumes = made;
		volume->writers = writers;
	} else if (made) {
		volume->former_writers =
			arena_printf(&sim->arena, "%s/%s", actor->pod.namespace, actor->name);
	}
}

void sim_volumes_measure(struct sim *sim)
{
	struct transfer *transfers = NULL;
	size_t count = 0;

	arena_free(&sim->arena);
	for (struct actor *actor = sim->actors; actor->name; actor++) {
		struct holder *writer = actor->volume ? holder_find(sim, actor->name) : NULL;

		if (!actor->volume || (!writer && !actor->amount && !actor->gained))
			continue;
		if (!writer && !actor->passed_on) {
			struct transfer *added = ARENA_APPEND(&sim->arena, transfers, count);

			*added = (struct transfer){ actor->key, .to = hash_text(HEIR) };
			if (!sim->without_volumes)
				added->in_volumes[sim_gauge(sim, actor->fs)] = UINT64_MAX;
		}
		actor->passed_on = !writer;
		writer_measure(sim, actor, writer);
	}
	if (transfers) {
		sim->snapshot.transfers = transfers;
		sim->snapshot.transfer_count = count;
	}
	sim->measured = true;
}

void sim_volume_date(struct sim *sim, const struct holder *volume)
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		uint64_t undated_ms = volume->holdings[id].undated_ms;
		struct births *births = &sim->births[sim->snapshot.births_count];

		if (!undated_ms || sim->snapshot.now_ms < undated_ms + BIRTHS_MS)
			continue;
		*births = (struct births){ volume->key, id, .series.at_ms = undated_ms };
		sim->snapshot.births_count++;
		sim->snapshot.dated = true;
		for (const struct actor *actor = sim->actors; actor->name; actor++)
			if (actor->points && streq(actor->volume ?: "", volume->volume->path))
				actor_births(sim, actor, &births->series);
	}
}
