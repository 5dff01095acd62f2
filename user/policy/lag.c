#include "policy/lag.h"

#include "growth/series.h"
#include "policy/groups.h"
#include "policy/pressure.h"
#include "policy/protection.h"
#include "policy/unused_images.h"
#include "policy/volume_blame.h"

/* A threshold is near within a hundredth of the filesystem, or within this time. */
#define NEAR_PARTS 100
#define NEAR_MS	   10000

/* A limit is near within a tenth of it. */
#define LIMIT_NEAR_PARTS 10

/* Use is moving if it has risen by a thousandth of the filesystem in this time. */
#define MOVING_PARTS 1000
#define MOVING_MS    60000

bool lag_may_mislead(const struct gauge_verdict *verdict, const struct group *cause,
		     const struct holder_row *chosen)
{
	uint64_t lag = verdict->gauge->lag, least, rival = 0;

	if (!lag || (cause && cause->lead->evicted))
		return false;
	FOR_EACH_GROUP(group, verdict)
		if (group != cause)
			rival = MAX(rival, group->blame.gain);
	if (verdict->volume_count && (!cause || group_has_volumes_for_rivals(cause)))
		rival = MAX(rival, verdict->volumes->blame.gain);
	if (!cause)
		return excess(chosen->reclaimable, lag) <= gauge_used(verdict->gauge) / 2 ||
		       rival + lag >= verdict->need;
	least = excess(cause->blame.gain, lag);
	return excess(least, verdict->gauge->error_bound) < verdict->need || rival + lag > least ||
	       images_excuse(verdict, least);
}

static double lately_gained(const struct growth *growth, uint64_t now_ms)
{
	return series_gain(growth_series(growth), now_ms, MOVING_MS);
}

/* Nearness alone will not do: images keep a healthy node near the threshold for days. */
bool lag_threshold_is_near(const struct gauge_verdict *verdict)
{
	const struct growth *used = &verdict->gauge->used_growth;
	uint64_t threshold = MAX(verdict->hard_threshold, verdict->soft_threshold);
	uint64_t margin = excess(verdict->free, threshold);
	double rate = series_peak_rate(growth_series(used), verdict->now_ms);

	return threshold &&
	       lately_gained(used, verdict->now_ms) * MOVING_PARTS >= (double)verdict->total &&
	       (verdict->pressure == PRESSURE_ACTIVE || margin <= verdict->total / NEAR_PARTS ||
		pressure_time_ms(margin, rate) <= NEAR_MS);
}

static bool is_limit_near(const struct policy_context *context, const struct gauge_verdict *verdict,
			  const struct holder *holder)
{
	const struct holding *here = &holder->holdings[verdict->id];
	uint64_t limit = pod_limit(context->config, holder, FS_BYTES).amount;
	uint64_t held = holding_reclaimable(&holder->holdings[NODE_BYTES]) +
			holding_reclaimable(&holder->holdings[IMAGE_BYTES]);

	if (!limit || held < limit - limit / LIMIT_NEAR_PARTS || !holding_reclaimable(here) ||
	    pod_protection(context->config, holder) ||
	    rank_exceeds(context->snapshot, holder, FS_BYTES, limit))
		return false;
	return held > limit || lately_gained(&here->growth[PART_OWN], verdict->now_ms) > 0;
}

bool lag_must_end(const struct policy_context *context, const struct gauge_verdict *verdict)
{
	const struct snapshot *snapshot = context->snapshot;

	if (gauge_resource(verdict->id) != FS_BYTES || !verdict->gauge->counted)
		return false;
	if (verdict->lag_holds || lag_threshold_is_near(verdict))
		return true;
	for (size_t i = 0; i < snapshot->holder_count; i++)
		if (is_limit_near(context, verdict, &snapshot->holders[i]))
			return true;
	return false;
}
