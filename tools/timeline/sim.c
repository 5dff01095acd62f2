#include "timeline/sim.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "config/command_line.h"
#include "timeline/sim_caps.h"

struct eviction_config sim_default_config(void)
{
	AUTO(options_free) struct options options = { 0 };
	char *argv[] = { "run", "--config=", "--node-name=", NULL }; /* not the environment's */
	struct error error;

	if (options_parse(FOR_RUN, 3, argv, &options, &error) < 0)
		abort();
	return options.eviction;
}

static struct gauge counted_gauge(uint64_t total, uint64_t unattributed)
{
	return (struct gauge){
		.present = true, .counted = true, .total = total, .unattributed = unattributed
	};
}

struct sim *sim_new(enum fs_resource resource, uint64_t total, uint64_t images, size_t most_actors)
{
	struct sim *sim = xcalloc(1, sizeof(*sim));

	sim->resource = resource;
	sim->config = sim_default_config();
	record_init(&sim->record);
	record_init(&sim->pinned);
	sim->policy = (struct eviction_policy){ .config = &sim->config, .record = &sim->record };
	sim->actors = xcalloc(most_actors + 1, sizeof(*sim->actors));
	sim->births = xcalloc(most_actors + 1, sizeof(*sim->births));
	sim->lowest_free = total;
	sim->snapshot = (struct snapshot){
		.holders = xcalloc(2 * most_actors + 2, sizeof(struct holder)),
		.births = sim->births,
		.seeded = true,
		.clustered = true,
		.pods_synced = true,
	};
	sim->snapshot.gauges[sim_gauge(sim, FS_NODE)] = counted_gauge(total, images);
	return sim;
}

void sim_free(struct sim *sim)
{
	for (struct actor *actor = sim->actors; actor->name; actor++)
		free(actor->points);
	verdict_free(&sim->verdict);
	record_free(&sim->record);
	record_free(&sim->pinned);
	free(sim->snapshot.holders);
	arena_free(&sim->arena);
	free(sim->births);
	free(sim->actors);
	free(sim);
}

void sim_add_imagefs(struct sim *sim, uint64_t total, uint64_t images)
{
	sim->snapshot.gauges[sim_gauge(sim, FS_IMAGE)] = counted_gauge(total, images);
}

uint64_t actor_weight(const struct sim *sim, const struct actor *actor, enum gauge_id id)
{
	if (id == sim_gauge(sim, actor->fs))
		return 1;
	return id == gauge_of(FS_BYTES, actor->fs) ? actor->bytes_each : 0;
}

uint64_t sim_room(const struct sim *sim, enum gauge_id id)
{
	uint64_t used = sim->snapshot.gauges[id].unattributed;

	for (const struct actor *actor = sim->actors; actor->name; actor++)
		used += actor->amount * actor_weight(sim, actor, id);
	return excess(sim->snapshot.gauges[id].total, used);
}

struct actor *sim_add(struct sim *sim, const struct actor *actor)
{
	struct actor *added = &sim->actors[sim->actor_count++];

	*added = *actor;
	added->key = hash_text(actor->name);
	added->host_path |= actor->name[0] == '/' || actor->volume;
	added->pod.name = added->pod.uid = added->pod.host_uid = (char *)actor->name;
	added->pod.namespace = actor->pod.namespace ?: "default";
	added->pod.controller.api_version = actor->pod.controller.api_version ?: "apps/v1";
	added->pod.controller.name = actor->pod.controller.name ?: (char *)actor->name;
	added->pod.grace_s = actor->pod.grace_s ?: 30;
	return added;
}

struct actor *sim_actor(struct sim *sim, const char *name)
{
	for (struct actor *actor = sim->actors; actor->name; actor++)
		if (streq(actor->name, name))
			return actor;
	abort();
}

size_t actor_next_point(const struct actor *actor, double ms)
{
	size_t low = 0, high = actor->point_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (actor->points[middle].ms <= ms)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

double actor_curve(const struct actor *actor, double ms)
{
	size_t next = actor_next_point(actor, ms);
	const struct point *from, *to;

	if (next == 0 || next == actor->point_count)
		return actor->points[next ? next - 1 : 0].amount;
	from = &actor->points[next - 1];
	to = &actor->points[next];
	return from->amount + (to->amount - from->amount) * (ms - from->ms) / (to->ms - from->ms);
}

/* What it would have by then, from an origin of its own. */
static int64_t demand(const struct actor *actor, uint64_t ms)
{
	if (actor->points)
		return llround(actor_curve(actor, (double)ms));
	ms = excess(ms, actor->start_s * 1000);
	if (actor->batch_s)
		ms = roundup(ms, actor->batch_s * 1000);
	return actor->rate * (int64_t)ms / 1000;
}

bool actor_has_stopped(const struct sim *sim, const struct actor *actor)
{
	return actor->stops_ms && !actor->never_stops && sim->elapsed_ms >= actor->stops_ms;
}

/* What it wants to gain, or what it loses, in the time that has just passed. */
static int64_t actor_change(const struct sim *sim, const struct actor *actor, uint64_t from_ms)
{
	uint64_t to_ms = sim->elapsed_ms, frees_ms = actor->stops_ms + actor->linger_s * 1000;
	int64_t change = 0;

	if (actor_has_stopped(sim, actor)) {
		if (!actor->host_path && to_ms >= frees_ms)
			return sim->free_per_s ? -(int64_t)(sim->free_per_s *
							    (to_ms - MAX(from_ms, frees_ms)) / 1000)
					       : -(int64_t)actor->amount;
		to_ms = MAX(actor->stops_ms, from_ms);
	}
	if (!actor->frozen)
		change = demand(actor, to_ms) - demand(actor, from_ms);
	/* Others may go on deleting what it has left in a volume. */
	if (actor->volume && actor_has_stopped(sim, actor))
		change += MIN(demand(actor, sim->elapsed_ms) - demand(actor, to_ms), 0);
	return actor->up_to ? MIN(change, (int64_t)excess(actor->up_to, actor->amount)) : change;
}

void sim_advance(struct sim *sim, uint64_t ms)
{
	uint64_t free[FS_ROLES] = { sim_room(sim, sim_gauge(sim, FS_NODE)),
				    sim_room(sim, sim_gauge(sim, FS_IMAGE)) };

	sim->elapsed_ms += ms;
	sim->moved = 0;
	for (struct actor *actor = sim->actors; actor->name; actor++) {
		int64_t change = actor_change(sim, actor, sim->elapsed_ms - ms);
		double replaced;

		change = MAX(MIN(change, (int64_t)free[actor->fs]), -(int64_t)actor->amount);
		change = sim_caps_allow(sim, actor, change);
		actor->amount += (uint64_t)change;
		actor->gained += change;
		replaced = actor->lifetime_ms
				   ? (double)actor->amount * (double)ms / (double)actor->lifetime_ms
				   : 0;
		actor->created += (double)MAX(change, 0) + replaced;
		actor->freed += (double)MAX(-change, 0) + replaced;
		sim->moved += (uint64_t)llabs(change);
		free[actor->fs] -= (uint64_t)change;
	}
	sim->lowest_free = MIN(sim->lowest_free, free[FS_NODE]);
}

uint64_t sim_remove_images(struct sim *sim, uint64_t amount)
{
	uint64_t left = 0;

	for (struct actor *actor = sim->actors; actor->name; actor++) {
		uint64_t removed = MIN(amount, actor->amount);

		if (actor->images != IMAGES_UNUSED)
			continue;
		actor->amount -= removed;
		actor->gained -= (int64_t)removed;
		amount -= removed;
		left += actor->amount;
	}
	return left;
}

void sim_delete(struct sim *sim, struct actor *actor, int64_t grace_s)
{
	uint64_t stops_ms = MAX(sim->elapsed_ms + sim->stop_ms, 1);

	if (actor->ignores_sigterm || (actor->frozen && sim->stop_ms))
		stops_ms += (uint64_t)grace_s * 1000;
	actor->stops_ms = actor->stops_ms ? MIN(actor->stops_ms, stops_ms) : stops_ms;
	actor->pod.terminating = true;
	actor->pod.grace_s = grace_s;
}

static void request(struct sim *sim, const struct gauge_verdict *verdict)
{
	struct actor *actor = sim_actor(sim, verdict->victim->holder->id);
	bool refused = actor->budget && !actor->pod.terminating && !actor->pod.finished;
	struct eviction_answer answer = answer_awaited(verdict);

	actor->requests++;
	actor->asked = actor->unanswered;
	if (actor->asked)
		return;
	answer.kind = refused ? ANSWER_BUDGET : ANSWER_ACCEPTED;
	answer.retry_ms = SIM_RETRY_MS;
	departures_note_answer(&sim->record, &answer, sim->snapshot.now_ms);
	if (refused)
		return;
	if (!actor->evicted) {
		actor->evicted = ++sim->evictions;
		actor->evicted_ms = sim->elapsed_ms;
	}
	actor->trigger = verdict->trigger;
	actor->frozen |= verdict->freeze;
	sim_delete(sim, actor, verdict->victim_grace_s);
}

static void observed_note(struct sim *sim, const struct gauge_verdict *verdict)
{
	for (size_t i = 0; i < verdict->observed_count; i++) {
		struct actor *actor = sim_actor(sim, verdict->observed[i].row->holder->id);

		if (!actor->observed) {
			actor->observed = verdict->observed[i].trigger;
			actor->observed_ms = sim->elapsed_ms;
		}
	}
}

static void row_pin(uint64_t key, const void *value, void *pinned)
{
	if (value)
		table_load(pinned, key, value);
	else if (table_find(pinned, key))
		table_drop(pinned, table_find(pinned, key));
}

static void row_copy(uint64_t key, const void *value, void *table)
{
	if (value)
		table_load(table, key, value);
}

void sim_look(struct sim *sim)
{
	const struct gauge_verdict *urgent;
	struct verdict verdict;
	unsigned wait_ms;

	sim->looks++;
	sim_measure(sim);
	eviction_step(&sim->policy, &sim->snapshot, &verdict);
	wait_ms = verdict.next_look_ms;
	urgent = verdict.urgent;
	if (sim->on_verdict)
		sim->on_verdict(sim, urgent ?: &verdict.gauges[sim_gauge(sim, FS_NODE)]);
	sim_caps_set(sim, &verdict);
	for (enum gauge_id id = 0; id < GAUGES; id++)
		observed_note(sim, &verdict.gauges[id]);
	if (urgent) {
		request(sim, urgent);
		wait_ms = urgent->freeze ? 0 : MIN(wait_ms, SIM_REQUEST_MS);
	}
	sim->next_look_ms = sim->elapsed_ms + wait_ms;
	memcpy(sim->alarm_lines, verdict.alarm_lines, sizeof(sim->alarm_lines));
	verdict_free(&verdict);
	for (enum record_table table = 0; table < RECORD_TABLES; table++)
		table_save(&sim->record.tables[table], row_pin, &sim->pinned.tables[table]);
}

uint64_t sim_alarm_headroom(const struct sim *sim)
{
	uint64_t least = UINT64_MAX;

	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		enum gauge_id id = sim_gauge(sim, role);

		if (sim->alarm_lines[id])
			least = MIN(least, excess(sim_room(sim, id) + 1, sim->alarm_lines[id]));
	}
	return least;
}

void sim_restart(struct sim *sim)
{
	record_free(&sim->record);
	record_init(&sim->record);
	for (enum record_table table = 0; table < RECORD_TABLES; table++) {
		struct table *pinned = &sim->pinned.tables[table];

		TABLE_EACH(void, row, pinned)
			table_edit(row);
		table_save(pinned, row_copy, &sim->record.tables[table]);
	}
	sim->policy = (struct eviction_policy){ .config = &sim->config, .record = &sim->record };
	sim->next_look_ms = 0;
}
