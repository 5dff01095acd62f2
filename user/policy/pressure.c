#include "policy/pressure.h"

#include "growth/record.h"
#include "growth/series.h"
#include "policy/levels.h"

#define LOOK_MIN_MS  5
#define LOOK_NEAR_MS 50
#define LOOK_HELD_MS 250
#define LOOK_MAX_MS  1000

/* Inodes a second that a still filesystem is assumed able to start losing at any moment. */
#define SUDDEN_RATE 500000

/* The gain, as a part of the filesystem, that takes use across a threshold that came to it. */
#define CROSSING_PARTS 100

/* One threshold of one signal. */
struct threshold {
	struct amount amount;
	uint64_t reclaim;
	uint64_t grace_ms;
	bool movable; /* it is a hard one that follows the kubelet's */
};

/* It is pinned, so it must stay the same for the same threshold from version to version. */
static uint64_t setting_of(struct amount amount)
{
	return amount.count + (amount.share > 0 ? ~(uint64_t)(amount.share * 1e9) : 0);
}

/*
 * Nobody has crossed a hard threshold that moved up past what is free. It is met, but fires only
 * once use has grown, or is high by any standard. Until then the soft one alone applies.
 */
static void timer_advance(struct nt_timer *timer, const struct threshold *threshold, bool watched,
			  const struct gauge_verdict *verdict)
{
	uint64_t setting = setting_of(threshold->amount), now_ms = verdict->now_ms;
	uint64_t level = amount_of(threshold->amount, verdict->total);
	bool roomy = threshold->movable && verdict->free >= levels_stock_hard(verdict->total);
	bool moved = timer->setting != setting, begins, reclaiming;
	double gain;

	/* A crossing that was seen must not turn into an unseen one, where size counts. */
	if (moved && !(threshold->movable && timer->fired && (watched || !roomy)))
		*timer = (struct nt_timer){ 0 };
	timer->setting = setting;
	reclaiming = timer->fired && now_ms < timer->last_under_ms + RECLAIM_PATIENCE_MS;
	if (level == 0 || verdict->free >= level + (reclaiming ? threshold->reclaim : 0)) {
		*timer = (struct nt_timer){ .setting = setting };
		return;
	}
	begins = !timer->met;
	if (begins)
		*timer = (struct nt_timer){ .setting = setting,
					    .met = true,
					    .unseen = !watched && !(roomy && moved),
					    .since_ms = now_ms };
	if (verdict->free < level)
		timer->last_under_ms = now_ms;
	gain = series_gain(growth_series(&verdict->gauge->used_growth), now_ms,
			   (double)excess(now_ms, timer->since_ms));
	if (roomy && (begins ? moved : gain * CROSSING_PARTS < (double)verdict->total))
		return;
	if (excess(now_ms, timer->since_ms) >= threshold->grace_ms)
		timer->fired = true;
}

/* Of several thresholds that fire, the highest hard one sets the goal, else the highest. */
static void verdict_fire(struct gauge_verdict *verdict, const struct threshold *threshold,
			 const struct nt_timer *timer)
{
	enum trigger trigger = threshold->grace_ms ? TRIGGER_SOFT : TRIGGER_HARD;
	uint64_t level = amount_of(threshold->amount, verdict->total);

	if (verdict->hard && trigger != TRIGGER_HARD)
		return;
	if (verdict->trigger != trigger)
		verdict->threshold = verdict->shortfall = 0;
	verdict->trigger = trigger;
	verdict->hard = trigger == TRIGGER_HARD;
	verdict->unseen_ms = verdict->hard && timer->unseen ? timer->since_ms : 0;
	verdict->pressure = PRESSURE_ACTIVE;
	verdict->pressure_ms = 0;
	verdict->threshold = MAX(verdict->threshold, level);
	verdict->shortfall =
		MAX(verdict->shortfall, excess(level + threshold->reclaim, verdict->free));
}

static void verdict_wait(struct gauge_verdict *verdict, uint64_t threshold, uint64_t left_ms)
{
	if (verdict->pressure == PRESSURE_ACTIVE ||
	    (verdict->pressure == PRESSURE_GRACE && verdict->pressure_ms <= left_ms))
		return;
	verdict->pressure = PRESSURE_GRACE;
	verdict->threshold = threshold;
	verdict->pressure_ms = left_ms;
}

static void signal_assess(const struct eviction_config *config, const struct levels *levels,
			  enum fs_role signal, bool watched, struct nt_pressure *timers,
			  struct gauge_verdict *verdict)
{
	uint64_t reclaim = amount_of(config->reclaim.of[signal], verdict->total);
	const struct threshold hard = { levels->hard[signal], reclaim, 0, config->hard.follows };
	const struct threshold soft = { levels->soft[signal], reclaim,
					config->soft_grace.ms[signal], false };
	uint64_t soft_level = amount_of(soft.amount, verdict->total);

	timer_advance(&timers->hard[signal], &hard, watched, verdict);
	timer_advance(&timers->soft[signal], &soft, watched, verdict);

	if (timers->hard[signal].fired)
		verdict_fire(verdict, &hard, &timers->hard[signal]);
	if (timers->soft[signal].fired)
		verdict_fire(verdict, &soft, &timers->soft[signal]);
	else if (timers->soft[signal].met)
		verdict_wait(verdict, soft_level,
			     timers->soft[signal].since_ms + soft.grace_ms - verdict->now_ms);
}

void pressure_assess(const struct eviction_config *config, const struct snapshot *snapshot,
		     enum fs_role role, bool watched, struct nt_pressure *timers,
		     struct gauge_verdict *verdict)
{
	const struct gauge *fs = &snapshot->gauges[role];
	uint64_t now_ms = snapshot->now_ms;
	struct levels levels;

	*verdict = (struct gauge_verdict){ .id = gauge_of(FS_INODES, role),
					   .gauge = fs,
					   .now_ms = now_ms,
					   .exhaustion_ms = NEVER_MS };
	if (!fs->present || fs->total == 0) {
		*timers = (struct nt_pressure){ 0 };
		return;
	}

	verdict->total = fs->total;
	verdict->free = fs->free;
	levels = levels_assess(config, snapshot, verdict);
	verdict->exhaustion_ms =
		verdict->free
			? pressure_time_ms(verdict->free,
					   (double)growth_trend(&fs->used_growth, now_ms).rate)
			: 0;

	for (enum fs_role signal = 0; signal < FS_ROLES; signal++) {
		if (signal_applies(snapshot, signal, role))
			signal_assess(config, &levels, signal, watched, timers, verdict);
		else
			timers->hard[signal] = timers->soft[signal] = (struct nt_timer){ 0 };
	}

	if (verdict->pressure != PRESSURE_NONE) {
		timers->last_met_ms = now_ms;
	} else if (timers->last_met_ms) {
		verdict->pressure_ms = excess(timers->last_met_ms + config->transition_ms, now_ms);
		if (verdict->pressure_ms)
			verdict->pressure = PRESSURE_EASING;
	}
}

uint64_t pressure_minimum_reclaim(const struct eviction_config *config,
				  const struct snapshot *snapshot, enum fs_role role)
{
	uint64_t most = 0;

	for (enum fs_role signal = 0; signal < FS_ROLES; signal++)
		if (signal_applies(snapshot, signal, role))
			most = MAX(most, amount_of(config->reclaim.of[signal],
						   snapshot->gauges[role].total));
	return most;
}

uint64_t pressure_room(const struct gauge_verdict *verdict)
{
	uint64_t free = verdict->free;

	if (free >= verdict->kubelet_threshold)
		return free - verdict->kubelet_threshold;
	return free >= verdict->last_line ? free - verdict->last_line : free;
}

uint64_t pressure_time_ms(uint64_t amount, double rate)
{
	double ms = rate > 0 ? (double)amount * 1000 / rate : (double)NEVER_MS;

	return ms < (double)INT64_MAX ? (uint64_t)ms : NEVER_MS;
}

static double peak_rate(const struct gauge_verdict *verdict)
{
	return series_peak_rate(growth_series(&verdict->gauge->used_growth), verdict->now_ms);
}

uint64_t pressure_time_left_ms(const struct gauge_verdict *verdict)
{
	return pressure_time_ms(pressure_room(verdict), peak_rate(verdict));
}

int64_t pressure_grace_s(const struct eviction_config *config, enum trigger trigger,
			 const struct pod *pod)
{
	int64_t grace_s = pod->grace_s;

	if (trigger == TRIGGER_HARD)
		return URGENT_GRACE_S;
	if (config->max_pod_grace_s >= 0)
		grace_s = MIN(grace_s, config->max_pod_grace_s);
	return MAX(grace_s, URGENT_GRACE_S);
}

unsigned pressure_next_look_ms(const struct gauge_verdict *verdict)
{
	uint64_t margin = excess(verdict->free, verdict->hard_threshold), wait_ms;
	double rate = peak_rate(verdict);

	if (!verdict->gauge->counted || verdict->total == 0)
		return LOOK_MAX_MS;
	/* A node can sit under the hard threshold for days, with no line left to cross. */
	if (rate <= 0 && (verdict->hard ? margin == 0 : verdict->free < verdict->hard_threshold))
		return LOOK_HELD_MS;

	if (verdict->free >= verdict->soft_threshold)
		margin = MIN(margin, verdict->free - verdict->soft_threshold);
	/* Twice the rate, because a leak that has just begun shows only in part. */
	wait_ms = pressure_time_ms(margin, MAX(SUDDEN_RATE, 2 * rate));
	if (verdict->pressure == PRESSURE_GRACE)
		wait_ms = MIN(wait_ms, verdict->pressure_ms);
	wait_ms = MAX(MIN(wait_ms, LOOK_MAX_MS), LOOK_NEAR_MS);
	/* However fast the leak, it is seen several times in the room that is left. */
	if (pressure_room(verdict))
		wait_ms = MIN(wait_ms, MAX(pressure_time_left_ms(verdict) / 8, LOOK_MIN_MS));
	return (unsigned)wait_ms;
}
