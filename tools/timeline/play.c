/*
 * The agent looks when it asks to, but a look at which nothing can have changed is left out. The
 * record loses nothing by that: it draws a straight line between two samples, and so do the curves.
 */
#include <math.h>

#include "timeline/timeline.h"

/* While a threshold is met, no look is left out for longer, or while more of the total moves. */
#define SKIP_MOST_MS 3600000
#define SKIP_SHARE   0.0005

/* What the agent asks for by the time that a threshold is near. */
#define NEAR_MS 50

/* How long the kubelet takes to notice, and the runtime to remove what it is asked to. */
#define KUBELET_REMOVAL_MS 10000
#define RUNTIME_REMOVAL_MS 2000

/* The kubelet's clean-up of bytes leaves this much free. */
#define CLEAN_SHARE 0.2

/* The next point of any curve, and how fast the amounts move until then, for each millisecond. */
static double next_turn_ms(const struct sim *sim, double *speed)
{
	double now_ms = (double)sim->elapsed_ms, turn_ms = INFINITY;

	*speed = 0;
	for (const struct actor *actor = sim->actors; actor->name; actor++) {
		size_t next = actor_next_point(actor, now_ms);
		uint64_t frees_ms = actor->stops_ms + actor->linger_s * 1000;
		const struct point *to = &actor->points[next];

		if (actor->stops_ms && actor->amount && frees_ms > sim->elapsed_ms)
			turn_ms = MIN(turn_ms, (double)frees_ms);
		if (actor->evicted || next == actor->point_count)
			continue;
		turn_ms = MIN(turn_ms, ceil(to->ms));
		if (next)
			*speed += fabs(to->amount - to[-1].amount) / (to->ms - to[-1].ms);
	}
	return turn_ms;
}

/* What the last look found. */
struct outlook {
	double may_move;    /* by so much before the next */
	uint64_t latest_ms; /* when something may happen by time alone */
	uint64_t wait_ms;   /* that the agent asked for */
	uint64_t alarm_ms;  /* from when the alarm may end that wait */
	uint64_t changed_ms;
	enum held_reason held;

	enum remover remover;
	uint64_t removal, removal_ms; /* of unused images, that is under way */

	/* The caller's. */
	void (*on_verdict)(struct sim *sim, const struct gauge_verdict *verdict);
	void *context;
};

static void removal_begin(const struct sim *sim, struct outlook *outlook,
			  const struct gauge_verdict *verdict)
{
	if (outlook->removal || outlook->remover == REMOVER_NOBODY ||
	    !verdict->gauge->images_unused)
		return;
	if (verdict->reclaim) {
		outlook->removal = verdict->reclaim;
		outlook->removal_ms = sim->elapsed_ms + RUNTIME_REMOVAL_MS;
	} else if (verdict->free < verdict->kubelet_threshold) {
		outlook->removal =
			sim->resource == FS_INODES
				? verdict->total
				: excess((uint64_t)((double)verdict->total * CLEAN_SHARE),
					 verdict->free);
		outlook->removal_ms = sim->elapsed_ms + KUBELET_REMOVAL_MS;
	}
}

static void removal_end(struct sim *sim, struct outlook *outlook)
{
	uint64_t left;

	if (!outlook->removal || sim->elapsed_ms < outlook->removal_ms)
		return;
	left = sim_remove_images(sim, outlook->removal);
	outlook->removal = 0;
	if (outlook->remover == REMOVER_RUNTIME)
		sim->snapshot.reclaim = left ? RECLAIM_READY : RECLAIM_EXHAUSTED;
}

static void outlook_note(struct sim *sim, const struct gauge_verdict *verdict)
{
	struct outlook *outlook = sim->context;
	uint64_t calm = verdict->trigger ? 0
					 : excess(verdict->free, MAX(verdict->soft_threshold,
								     verdict->hard_threshold));
	uint64_t now_ms = sim->elapsed_ms;
	double speed;

	if ((verdict->victim && !verdict->victim->observed) || verdict->held != outlook->held)
		outlook->changed_ms = now_ms;
	for (size_t i = 0; i < verdict->observed_count; i++)
		if (verdict->observed[i].fresh)
			outlook->changed_ms = now_ms;
	outlook->held = verdict->held;
	outlook->may_move = MAX((double)calm, (double)verdict->total * SKIP_SHARE);
	outlook->latest_ms =
		verdict->pressure == PRESSURE_GRACE ? now_ms + verdict->pressure_ms : NEVER_MS;
	if (verdict->trigger)
		outlook->latest_ms = now_ms + MIN((now_ms - outlook->changed_ms) / 4, SKIP_MOST_MS);
	if (verdict->leap_ms)
		outlook->latest_ms = MIN(outlook->latest_ms, now_ms + verdict->leap_ms);
	/* A new pod may have to be capped before its first file. */
	if (verdict->contains)
		outlook->latest_ms =
			(uint64_t)MIN((double)outlook->latest_ms, next_turn_ms(sim, &speed));
	removal_begin(sim, outlook, verdict);
	if (outlook->removal)
		outlook->latest_ms = MIN(outlook->latest_ms, outlook->removal_ms);

	sim->context = outlook->context;
	if (outlook->on_verdict)
		outlook->on_verdict(sim, verdict);
	sim->context = outlook;
}

/* It steps, or only takes a sample, and sets the time for the next of either. */
static void agent_wake(struct sim *sim, struct outlook *outlook, uint64_t limit_ms)
{
	double speed, next_ms;

	if (outlook->may_move <= 0 || sim->elapsed_ms >= MIN(outlook->latest_ms, limit_ms)) {
		sim_look(sim);
		outlook->wait_ms = sim->next_look_ms - sim->elapsed_ms;
	} else {
		sim_measure(sim);
		outlook->wait_ms = MIN(outlook->wait_ms, NEAR_MS);
	}
	next_ms = MIN(next_turn_ms(sim, &speed), (double)MIN(outlook->latest_ms, limit_ms));
	if (speed > 0)
		next_ms = MIN(next_ms, (double)sim->elapsed_ms + ceil(outlook->may_move / speed));
	sim->next_look_ms = MAX((uint64_t)next_ms, sim->elapsed_ms + outlook->wait_ms);
	outlook->alarm_ms = MAX((uint64_t)next_ms, sim->elapsed_ms + 1);
}

/* The next look, or else the first millisecond in which the alarm can ring. */
static uint64_t next_wake_ms(const struct sim *sim, const struct outlook *outlook)
{
	double headroom = (double)sim_alarm_headroom(sim), speed, ms = 0;

	next_turn_ms(sim, &speed);
	if (headroom > 0)
		ms = speed > 0 ? ceil(headroom / speed) : INFINITY;
	return (uint64_t)MIN(MAX((double)sim->elapsed_ms + ms, (double)outlook->alarm_ms),
			     (double)sim->next_look_ms);
}

static void time_pass(struct sim *sim, struct outlook *outlook, uint64_t until_ms)
{
	double speed, turn_ms = next_turn_ms(sim, &speed);

	sim_advance(sim, (uint64_t)MIN((double)until_ms, turn_ms) - sim->elapsed_ms);
	outlook->may_move -= (double)sim->moved;
	removal_end(sim, outlook);
}

static void event_happen(const struct timeline *timeline, const struct event *event)
{
	struct sim *sim = timeline->sim;

	if (event->kind == EVENT_RESTART || event->kind == EVENT_ENFORCE) {
		sim->config.observes &= event->kind != EVENT_ENFORCE;
		sim_restart(sim);
	} else if (event->kind == EVENT_ASK) {
		sim_measure(sim);
		verdict_free(&sim->verdict);
		eviction_judge(&sim->policy, &sim->snapshot, &sim->verdict);
		timeline->on_answer(sim, &sim->verdict.gauges[sim_gauge(sim, FS_NODE)],
				    timeline->answers);
	} else if (!event->actor->stops_ms) {
		event->actor->ignores_sigterm = true;
		sim_delete(sim, event->actor, event->grace_s);
	}
}

void timeline_play(struct timeline *timeline)
{
	struct sim *sim = timeline->sim;
	struct outlook outlook = { .remover = timeline->remover,
				   .on_verdict = sim->on_verdict,
				   .context = sim->context };
	size_t done = 0;

	sim->on_verdict = outlook_note;
	sim->context = &outlook;
	sim_advance(sim, 0);
	for (;;) {
		uint64_t event_ms =
			done < timeline->event_count ? timeline->events[done].ms : NEVER_MS;
		/* The agent has taken its last step a second before any event. */
		uint64_t limit_ms = MIN(excess(event_ms, 1000), timeline->end_ms);

		if (sim->elapsed_ms >= MAX(next_wake_ms(sim, &outlook), timeline->installed_ms))
			agent_wake(sim, &outlook, limit_ms);
		if (sim->elapsed_ms >= event_ms) {
			event_happen(timeline, &timeline->events[done++]);
			outlook.may_move = 0;
		} else if (sim->elapsed_ms < timeline->end_ms) {
			time_pass(sim, &outlook,
				  MIN(MIN(event_ms, timeline->end_ms),
				      MAX(next_wake_ms(sim, &outlook), timeline->installed_ms)));
		} else {
			break;
		}
	}
	sim->on_verdict = outlook.on_verdict;
	sim->context = outlook.context;
}
