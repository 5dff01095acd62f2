/* The simulated ledger: turns the actors into a snapshot. */
#include <math.h>

#include "base/hash.h"
#include "growth/series.h"
#include "timeline/sim_caps.h"
#include "timeline/sim_volumes.h"

#define BIRTH_STEPS 4096

/* A pod with a curve is there from its first file until it has none for good. */
static bool is_present(const struct sim *sim, const struct actor *actor)
{
	if ((actor->volume && actor_has_stopped(sim, actor)) || actor->exited ||
	    sim->elapsed_ms < actor->back_ms)
		return false;
	if (actor->amount)
		return true;
	if (actor->points) {
		size_t next = actor_next_point(actor, (double)sim->elapsed_ms);

		if (next <= 1 || next == actor->point_count)
			return false;
	}
	return !actor_has_stopped(sim, actor);
}

static uint64_t hidden_of(const struct actor *actor, uint64_t held)
{
	return actor->seen_up_to ? excess(held, actor->seen_up_to) : 0;
}

static int64_t hidden_gain(const struct actor *actor)
{
	return (int64_t)(hidden_of(actor, actor->amount) -
			 hidden_of(actor, actor->amount - (uint64_t)actor->gained));
}

static void holder_measure(struct sim *sim, struct actor *actor, struct holder *holder)
{
	bool is_pod = actor->name[0] != '/';
	bool listed = is_pod && !actor->unlisted && sim->snapshot.clustered &&
		      sim->snapshot.pods_synced && !actor_has_stopped(sim, actor);
	struct holding *holding = &holder->holdings[sim_gauge(sim, actor->fs)];
	enum part part = actor->host_path ? PART_ELSEWHERE : PART_OWN;
	uint64_t hidden = hidden_of(actor, actor->amount);

	*holder = (struct holder){
		.kind = is_pod ? HOLDER_POD : HOLDER_CGROUP,
		.id = actor->name,
		.key = actor->key,
		.pod = listed ? &actor->pod : NULL,
		.namespace = listed ? &actor->namespace : NULL,
		.running = !actor->pod.finished && !actor_has_stopped(sim, actor),
		.is_self = actor->self,
		.asked = actor->asked,
		.walking = actor->walking,
		.quota = actor->cap.limit,
		.refusals = actor->refusals,
		.standing = actor->standing,
	};
	holding->amount[actor->host_path ? LOCATION_ELSEWHERE : LOCATION_EMPTYDIR] =
		excess(actor->amount - hidden, actor->left);
	holding->spare[part] = actor->spare;
	holding->hidden[part] = hidden;
	if (sim->resource == FS_INODES)
		holding->created = actor->created_read;
	else
		holding->growth[part].freed = (uint64_t)actor->freed;
	holding->growth[part].gained = actor->gained - hidden_gain(actor);
	if (actor->bytes_each) {
		holding = &holder->holdings[gauge_of(FS_BYTES, actor->fs)];
		holding->metadata[part] = actor->amount * actor->bytes_each;
		holding->growth[part].gained = actor->gained * (int64_t)actor->bytes_each;
	}
}

static void images_measure(struct sim *sim, const struct actor *actor, struct holder *images)
{
	struct gauge *gauge = &sim->snapshot.gauges[sim_gauge(sim, actor->fs)];
	struct holding *holding = &images->holdings[sim_gauge(sim, actor->fs)];

	images->id = IMAGES_ID;
	holding->amount[LOCATION_ELSEWHERE] += actor->amount;
	holding->growth[PART_ELSEWHERE].gained += actor->gained;
	if (actor->images == IMAGES_UNUSED) {
		gauge->images_unused += actor->walking ? 0 : actor->amount;
		gauge->images_unused_most += actor->amount;
	}
}

/* Files are deleted newest first, unless they have a lifetime. */
void actor_births(const struct sim *sim, const struct actor *actor, struct nt_series *series)
{
	double now_ms = (double)sim->elapsed_ms, left = (double)actor->amount;
	double reach_ms = (double)(actor->lifetime_ms ?: sim->elapsed_ms);

	for (int step = 1; step <= BIRTH_STEPS; step++) {
		double share = pow((double)step / BIRTH_STEPS, 2), ms = now_ms - share * reach_ms;
		double older = actor->lifetime_ms ? (double)actor->amount * (1 - share)
						  : MIN(actor_curve(actor, ms), left);

		series_backdate(series, llround(left) - llround(older), SIM_EPOCH_MS + (int64_t)ms,
				SIM_EPOCH_MS + (int64_t)ms);
		left = older;
	}
}

static void births_read(const struct sim *sim, const struct actor *actor, struct births *births)
{
	*births = (struct births){ actor->key, sim_gauge(sim, actor->fs),
				   .series.at_ms = sim->snapshot.now_ms };
	actor_births(sim, actor, &births->series);
}

static void past_gain_record(struct sim *sim, struct actor *actor, const struct holder *holder)
{
	const struct growth *growth =
		&holder->holdings[sim_gauge(sim, actor->fs)]
			 .growth[actor->host_path ? PART_ELSEWHERE : PART_OWN];
	struct nt_track *track = table_edit(growth->track);
	struct nt_series past = { 0 };

	series_add(&past, actor->past_gain, sim->snapshot.now_ms - (actor->past_s ?: 300) * 1000,
		   sim->snapshot.now_ms);
	series_merge(&track->series, &past);
	actor->past_gain = 0;
}

static void snapshot_take(struct sim *sim)
{
	struct snapshot *snapshot = &sim->snapshot;
	struct holder images = { .kind = HOLDER_IMAGES, .key = hash_text(IMAGES_ID) };
	bool counters = record_needs_created(&sim->record, SIM_EPOCH_MS + sim->elapsed_ms);

	snapshot->now_ms = SIM_EPOCH_MS + sim->elapsed_ms;
	snapshot->holder_count = 0;
	snapshot->asking = false;
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		struct gauge *gauge = &snapshot->gauges[id];

		gauge->free = sim_room(sim, id);
		gauge->used_growth.gained = gauge->unattributed_growth.gained;
		gauge->images_unused = gauge->images_unused_most = 0;
	}
	for (struct actor *actor = sim->actors; actor->name; actor++) {
		snapshot->asking |= actor->asked;
		if (counters)
			actor->created_read = (uint64_t)actor->created;
		if (actor->images)
			images_measure(sim, actor, &images);
		else if (is_present(sim, actor))
			holder_measure(sim, actor, &snapshot->holders[snapshot->holder_count++]);
		for (enum gauge_id id = 0; id < GAUGES; id++)
			snapshot->gauges[id].used_growth.gained +=
				actor->gained * (int64_t)actor_weight(sim, actor, id);
		snapshot->gauges[sim_gauge(sim, actor->fs)].unattributed_growth.gained +=
			hidden_gain(actor);
	}
	sim_volumes_measure(sim);
	sim_exits_measure(sim);
	for (struct actor *actor = sim->actors; actor->name; actor++) {
		actor->gained = 0;
		actor->freed = 0;
	}
	if (images.id)
		snapshot->holders[snapshot->holder_count++] = images;
	record_observe(&sim->record, snapshot);
	for (enum gauge_id id = 0; id < GAUGES; id++)
		snapshot->gauges[id].unattributed_growth.gained = 0;
	snapshot->dated = false;
	snapshot->births_count = snapshot->transfer_count = 0;
	sim->lowest_free = MIN(sim->lowest_free, snapshot->gauges[sim_gauge(sim, FS_NODE)].free);
}

void sim_measure(struct sim *sim)
{
	struct snapshot *snapshot = &sim->snapshot;
	struct actor *actor = sim->actors;

	snapshot_take(sim);
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];

		if (holder->volume)
			sim_volume_date(sim, holder);
		while (actor->name && actor->name != holder->id)
			actor++;
		if (!actor->name)
			continue;
		for (enum gauge_id id = 0; id < GAUGES; id++)
			snapshot->dated |= holder->holdings[id].undated_ms > 0;
		if (actor->past_gain)
			past_gain_record(sim, actor, holder);
		if (holder->holdings[sim_gauge(sim, actor->fs)].undated_ms && actor->points &&
		    !actor->host_path)
			births_read(sim, actor, &sim->births[snapshot->births_count++]);
	}
	if (snapshot->dated)
		snapshot_take(sim);
}
