#include "policy/unused_images.h"

#include "policy/cgroup_list.h"
#include "policy/levels.h"
#include "policy/pressure.h"
#include "policy/volume_blame.h"

static bool has_images(const struct snapshot *snapshot, enum gauge_id id)
{
	return signal_applies(snapshot, gauge_of(gauge_resource(id), FS_IMAGE), id);
}

/*
 * The upper bound can be all that is outside pods. A listed service is not the runtime, and its own
 * files must not excuse it. A slice may have those of an earlier runtime.
 */
static uint64_t unused_at_most(const struct snapshot *snapshot, enum gauge_id id)
{
	uint64_t most = snapshot->gauges[id].images_unused_most;

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];

		if (holder->standing == STANDING_LISTED && !cgroup_is_slice(holder->id))
			most = excess(most, holding_elsewhere(&holder->holdings[id]));
	}
	return MAX(most, snapshot->gauges[id].images_unused);
}

void images_take_as_unused(struct gauge_verdict *verdict, uint64_t amount)
{
	verdict->images_unused = amount;
	/* No pod goes for the minimum reclaim alone, so they need not cover that. */
	verdict->images_cover =
		amount && verdict->free + verdict->returning + amount >= verdict->threshold;
}

void images_assess(const struct policy_context *context, struct gauge_verdict *verdict)
{
	const struct gauge *gauge = verdict->gauge;
	enum reclaim_state runtime = context->snapshot->reclaim;

	if (verdict->pressure == PRESSURE_NONE || !gauge->counted || gauge->blocks_full ||
	    !has_images(context->snapshot, verdict->id))
		return;
	if (verdict->trigger && runtime != RECLAIM_OFF)
		verdict->reclaim = excess(verdict->shortfall, verdict->returning);
	/* The upper bound, so that no decision waits for their walk. */
	images_take_as_unused(verdict, runtime == RECLAIM_EXHAUSTED
					       ? 0
					       : unused_at_most(context->snapshot, verdict->id));
	verdict->kubelet_removes_images =
		!levels_kubelet_has_none(verdict) ||
		(gauge_resource(verdict->id) == FS_BYTES && !context->config->kubelet.keeps_images);
}

bool images_excuse(const struct gauge_verdict *verdict, uint64_t gain)
{
	return verdict->images_cover && gain <= verdict->images_unused;
}

uint64_t images_rival_gain(const struct group *group)
{
	const struct holder_row *row = group->lead->row;

	return (row ? row->holder->kind != HOLDER_IMAGES : group_is_left_behind(group))
		       ? group->blame.gain
		       : 0;
}

bool images_make_routine(const struct gauge_verdict *verdict)
{
	uint64_t greatest = 0;

	FOR_EACH_GROUP_AND_VOLUME(group, verdict)
		greatest = MAX(greatest, images_rival_gain(group));
	return gauge_resource(verdict->id) == FS_BYTES && verdict->kubelet_removes_images &&
	       images_excuse(verdict, greatest);
}
