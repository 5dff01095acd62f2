#include "policy/pressure.h"

#include <math.h>

#include "growth/record.h"
#include "growth/series.h"
#include "policy/leap_wait.h"
#include "policy/levels.h"

#define LOOK_MIN_MS  5
#define LOOK_NEAR_MS 50
#define LOOK_HELD_MS 250
#define LOOK_MAX_MS  1000

/* What it takes to see a leak and stop it. */
#define REACTION_MS 50

/* Use that leaves this long until the kubelet's threshold is as good as still. */
#define TRICKLE_MS 600000

/* What a still filesystem is assumed able to start losing at any moment, in a second. */
static const double sudden_rates[FS_RESOURCES] = { [FS_INODES] = 500e3, [FS_BYTES] = 2e9 };

/* Use is still while it moves by less than this part of the filesystem in a second. */
#define STILL_PARTS 4096

/* The least step, as a part of the filesystem, at which the alarm rings on the way to a threshold.
 */
#define HALFWAY_PARTS 200

/* The gain, as a part of the filesystem, that takes use across a threshold that came to it. */
#define CROSSING_PARTS 100

/* One threshold of one signal. */
struct threshold {
	struct amount amount;
	uint64_t reclaim;
	uint64_t grace_ms;
	bool movable;	/* it is a hard one that follows the kubelet's */
	uint64_t stock; /* where that lies beside a kubelet as it ships */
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
	bool roomy = threshold->movable && verdict->free >= threshold->stock;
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
	if (verdict->leap_ms && !timer->fired && !moved)
		return;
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
			  enum gauge_id signal, bool watched, struct nt_pressure *timers,
			  struct gauge_verdict *verdict)
{
	enum fs_role role = gauge_role(signal);
	uint64_t reclaim = amount_of(config->reclaim.of[signal], verdict->total);
	const struct threshold hard = { levels->hard[role], reclaim, 0,
					config->hard.follows[signal], levels->stock_hard };
	const struct threshold soft = { levels->soft[role], reclaim,
					.grace_ms = config->soft_grace.ms[signal] };
	uint64_t soft_level = amount_of(soft.amount, verdict->total);

	timer_advance(&timers->hard[role], &hard, watched, verdict);
	timer_advance(&timers->soft[role], &soft, watched, verdict);

	if (timers->hard[role].fired)
		verdict_fire(verdict, &hard, &timers->hard[role]);
	if (timers->soft[role].fired)
		verdict_fire(verdict, &soft, &timers->soft[role]);
	else if (timers->soft[role].met)
		verdict_wait(verdict, soft_level,
			     timers->soft[role].since_ms + soft.grace_ms - verdict->now_ms);
}

static uint64_t still_gain(const struct gauge_verdict *verdict)
{
	return verdict->total / STILL_PARTS + 1;
}

void pressure_assess(const struct eviction_config *config, const struct snapshot *snapshot,
		     enum gauge_id id, bool watched, struct nt_pressure *timers,
		     struct gauge_verdict *verdict)
{
	const struct gauge *gauge = &snapshot->gauges[id];
	uint64_t now_ms = snapshot->now_ms;
	struct levels levels;

	*verdict = (struct gauge_verdict){
		.id = id, .gauge = gauge, .now_ms = now_ms, .exhaustion_ms = NEVER_MS
	};
	if (!gauge->present || gauge->total == 0) {
		*timers = (struct nt_pressure){ 0 };
		return;
	}

	verdict->total = gauge->total;
	verdict->free = gauge->free;
	levels = levels_assess(config, snapshot, verdict);
	verdict->exhaustion_ms =
		verdict->free
			? pressure_time_ms(verdict->free,
					   (double)growth_trend(&gauge->used_growth, now_ms).rate)
			: 0;
	/* An agent that ended during such a wait had seen the crossing. */
	watched |= timers->leap_deadline_ms != 0;
	leap_wait_advance(timers, verdict,
			  pressure_time_ms(pressure_room(verdict), gauge->leaps.steady_rate),
			  still_gain(verdict));

	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		enum gauge_id signal = gauge_of(gauge_resource(id), role);

		if (signal_applies(snapshot, signal, id))
			signal_assess(config, &levels, signal, watched, timers, verdict);
		else
			timers->hard[role] = timers->soft[role] = (struct nt_timer){ 0 };
	}
}

void pressure_conclude(const struct eviction_config *config, struct nt_pressure *timers,
		       struct gauge_verdict *verdict)
{
	uint64_t left_ms = timers->last_met_ms ? excess(timers->last_met_ms + config->transition_ms,
							verdict->now_ms)
					       : 0;
	bool met = verdict->pressure != PRESSURE_NONE && !verdict->routine;

	verdict->alarming = met || left_ms;
	if (met) {
		timers->last_met_ms = verdict->now_ms;
	} else if (left_ms && verdict->pressure == PRESSURE_NONE) {
		verdict->pressure = PRESSURE_EASING;
		verdict->pressure_ms = left_ms;
	}
}

uint64_t pressure_minimum_reclaim(const struct eviction_config *config,
				  const struct snapshot *snapshot, enum gauge_id id)
{
	uint64_t most = 0;

	for (enum gauge_id signal = 0; signal < GAUGES; signal++)
		if (signal_applies(snapshot, signal, id))
			most = MAX(most, amount_of(config->reclaim.of[signal],
						   snapshot->gauges[id].total));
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

uint64_t pressure_small_gain(const struct gauge_verdict *verdict)
{
	return verdict->need / 8;
}

bool pressure_room_is_gone(const struct gauge_verdict *verdict)
{
	return excess(verdict->free, verdict->last_line) <= pressure_small_gain(verdict);
}

bool pressure_is_last_moment(const struct gauge_verdict *verdict)
{
	uint64_t room = excess(verdict->free, verdict->last_line);
	double rate = series_rate(growth_series(&verdict->gauge->used_growth), verdict->now_ms,
				  NT_TICK_MS);

	return verdict->hard && verdict->free < verdict->threshold &&
	       (pressure_room_is_gone(verdict) ||
		(pressure_time_ms(room, rate) <= REACTION_MS && !verdict->leap_ms));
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

/* What is free above the next of our thresholds. */
static uint64_t margin_of(const struct gauge_verdict *verdict)
{
	uint64_t margin = excess(verdict->free, verdict->hard_threshold);

	return verdict->free >= verdict->soft_threshold
		       ? MIN(margin, verdict->free - verdict->soft_threshold)
		       : margin;
}

/*
 * Whether the alarm can stand in for polling until use moves again. Not for bytes: the hooks see
 * neither metadata nor, until a writeback, what is written to small files.
 */
static bool waits_for_alarm(const struct gauge_verdict *verdict)
{
	const struct nt_series *used = growth_series(&verdict->gauge->used_growth);

	return gauge_resource(verdict->id) == FS_INODES && !verdict->trigger &&
	       fmax(fabs(series_gain(used, verdict->now_ms, 1000)),
		    fabs(series_gain(used, verdict->now_ms, 125))) < (double)still_gain(verdict);
}

/* Seen first at the crossing, a sudden leak would pass for a leap. So it is seen halfway, again and
 * again. */
static uint64_t halfway_line(const struct gauge_verdict *verdict)
{
	uint64_t half = excess(verdict->free, verdict->hard_threshold) / 2;

	return gauge_resource(verdict->id) == FS_BYTES && verdict->hard_threshold &&
			       half >= verdict->total / HALFWAY_PARTS
		       ? verdict->free - half
		       : 0;
}

uint64_t pressure_alarm_line(const struct gauge_verdict *verdict)
{
	const uint64_t lines[] = {
		verdict->soft_threshold,
		verdict->hard_threshold,
		halfway_line(verdict),
		verdict->hard ? excess(verdict->threshold, verdict->returning) : 0,
		verdict->hard ? verdict->last_line + pressure_small_gain(verdict) + 1 : 0,
	};
	uint64_t line = 0;

	if (!verdict->gauge->counted)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		line = lines[i] <= verdict->free ? MAX(line, lines[i]) : line;
	/* The record spreads a gain over the time since the last look, which would hide a speed. */
	if (waits_for_alarm(verdict) &&
	    pressure_time_ms(margin_of(verdict), sudden_rates[FS_INODES]) < LOOK_MAX_MS)
		line = MAX(line, excess(verdict->free + 1, still_gain(verdict)));
	return line;
}

static unsigned time_to_look_ms(const struct gauge_verdict *verdict)
{
	/* Twice the rate, because a leak that has just begun shows only in part. */
	double rate = 2 * peak_rate(verdict);
	uint64_t wait_ms;

	if (!verdict->gauge->counted || verdict->total == 0)
		return LOOK_MAX_MS;
	/* Until the victims' room is back, a replacement can take what is left at any moment. */
	if (verdict->hard && verdict->returning && verdict->free > verdict->last_line &&
	    pressure_room_is_gone(verdict))
		return LOOK_MIN_MS;
	/* A node can sit under the hard threshold for days, with no line left to cross. */
	if (pressure_time_left_ms(verdict) > TRICKLE_MS &&
	    (verdict->hard ? verdict->free <= verdict->hard_threshold
			   : verdict->free < verdict->hard_threshold))
		return LOOK_HELD_MS;

	if (!waits_for_alarm(verdict))
		rate = MAX(rate, sudden_rates[gauge_resource(verdict->id)]);
	wait_ms = pressure_time_ms(margin_of(verdict), rate);
	if (verdict->pressure == PRESSURE_GRACE)
		wait_ms = MIN(wait_ms, verdict->pressure_ms);
	wait_ms = MAX(MIN(wait_ms, LOOK_MAX_MS), LOOK_NEAR_MS);
	/* However fast the leak, it is seen several times in the room that is left. */
	if (pressure_room(verdict))
		wait_ms = MIN(wait_ms, MAX(pressure_time_left_ms(verdict) / 8, LOOK_MIN_MS));
	return (unsigned)wait_ms;
}

unsigned pressure_next_look_ms(const struct gauge_verdict *verdict)
{
	/* A leap that is seen undone ends its wait, so that the next gets one of its own. */
	return verdict->leap_ms ? (unsigned)MIN(verdict->leap_ms, LOOK_MIN_MS)
				: time_to_look_ms(verdict);
}
