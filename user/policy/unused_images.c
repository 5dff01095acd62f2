#include "policy/unused_images.h"

#include "policy/levels.h"
#include "policy/pressure.h"
#include "policy/volume_blame.h"

static bool has_images(const struct snapshot *snapshot, enum gauge_id id)
{
	return signal_applies(snapshot, gauge_of(gauge_resource(id), FS_IMAGE), id);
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
	verdict->images_unused = runtime == RECLAIM_EXHAUSTED ? 0 : gauge->images_unused_most;
	/* No pod goes for the minimum reclaim alone, so they need not cover that. */
	verdict->images_cover =
		verdict->images_unused &&
		verdict->free + verdict->returning + verdict->images_unused >= verdict->threshold;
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
