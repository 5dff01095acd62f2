#include "policy/departures.h"

#include "base/util.h"
#include "growth/workload.h"
#include "policy/protection.h"

#define SERVER_KEY 0

static const struct nt_departure blank;

static enum nt_sign sign_read(const struct snapshot *snapshot, const struct holder *holder,
			      const struct nt_departure *known)
{
	if (!snapshot->pods_synced)
		return known->sign;
	if (!holder->pod)
		return NT_SIGN_UNLISTED;
	if (holder->pod->terminating)
		return NT_SIGN_TERMINATING;
	if (known->requested)
		return NT_SIGN_REQUESTED;
	/* A request that fails half way leaves the condition on a pod that nobody is stopping. */
	return holder->pod->disrupted && !known->refused ? NT_SIGN_DISRUPTED : NT_SIGN_NONE;
}

static int64_t grace_of(const struct nt_departure *known, const struct holder *holder)
{
	bool stopped = !holder->pod || holder->pod->finished || !holder->running;
	int64_t grace_s = stopped ? 0 : holder->pod->grace_s;

	if (known->requested)
		grace_s = MIN(grace_s, known->requested_grace_s);
	return MAX(MIN(grace_s, INT32_MAX), 0);
}

/* Where the pod's departure stands at this snapshot. */
static struct nt_departure departure_advance(const struct record *record,
					     const struct snapshot *snapshot,
					     const struct holder *holder)
{
	const struct nt_departure *known =
		table_find(&record->tables[RECORD_DEPARTURES], holder->key) ?: &blank;
	struct nt_departure next = *known;
	uint64_t grace_end_ms = snapshot->now_ms + (uint64_t)grace_of(known, holder) * 1000;
	/* Bytes come back as files are deleted, so the inodes show the progress of both. */
	uint64_t held = holder_reclaimable(holder, FS_INODES);

	next.sign = sign_read(snapshot, holder, known);
	if (next.sign != known->sign ||
	    (snapshot->pods_synced && grace_end_ms < known->grace_end_ms)) {
		next.grace_end_ms = grace_end_ms;
		next.deadline_ms = grace_end_ms + RETURN_PATIENCE_MS;
		next.mark = held;
	} else if (held < next.mark) {
		next.deadline_ms = MAX(next.deadline_ms, snapshot->now_ms + RETURN_PATIENCE_MS);
		next.mark = held;
	} else if (!holder->running || holder->walking) {
		/* A running pod must set a new low, or everyday churn would pass for progress. */
		next.mark = held;
	}
	next.refused &= snapshot->now_ms < next.retry_at_ms + REFUSAL_MEMORY_MS;
	return next;
}

void departures_observe(struct record *record, const struct snapshot *snapshot)
{
	struct table *departures = &record->tables[RECORD_DEPARTURES];
	struct table *backoffs = &record->tables[RECORD_BACKOFFS];

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];
		struct nt_departure next, *kept;

		if (holder->kind != HOLDER_POD)
			continue;
		next = departure_advance(record, snapshot, holder);
		if (next.sign == NT_SIGN_NONE && !next.refused && !next.requested)
			continue;
		kept = table_get(departures, holder->key);
		*kept = next;
		table_mark(kept);
	}
	TABLE_EACH(struct nt_departure, departure, departures)
		if (!table_take_mark(departure))
			table_drop(departures, departure);
	TABLE_EACH(struct nt_backoff, backoff, backoffs)
		if (snapshot->now_ms >= backoff->until_ms + LIMIT_BACKOFF_MAX_MS)
			table_drop(backoffs, backoff);
}

static enum departure departure_stage(const struct nt_departure *departure, uint64_t now_ms)
{
	if (departure->sign == NT_SIGN_NONE)
		return DEPARTURE_NONE;
	if (now_ms < departure->deadline_ms)
		return DEPARTURE_UNDER_WAY;
	/* An eviction that never became a deletion has come to nothing. */
	return departure->sign >= NT_SIGN_TERMINATING ? DEPARTURE_STUCK : DEPARTURE_NONE;
}

static bool is_backing_off(const struct record *record, uint64_t key, uint64_t now_ms)
{
	const struct nt_backoff *backoff = table_find(&record->tables[RECORD_BACKOFFS], key);

	return backoff && now_ms < backoff->until_ms;
}

struct pod_state departures_state(const struct record *record, const struct snapshot *snapshot,
				  const struct holder *holder)
{
	const struct nt_departure now = departure_advance(record, snapshot, holder);
	uint64_t controller = holder->pod ? controller_key(holder->pod) : 0;
	bool deleted = now.sign == NT_SIGN_TERMINATING || now.sign == NT_SIGN_REQUESTED;
	uint64_t now_ms = snapshot->now_ms;

	return (struct pod_state){
		.departure = departure_stage(&now, now_ms),
		.requested = now.requested,
		.grace_s = deleted ? grace_of(&now, holder) : 0,
		.grace_left_ms = excess(now.grace_end_ms, now_ms),
		.refused = now.refused,
		.refused_by_budget = now.refused_by_budget,
		.may_ask = now_ms >= now.retry_at_ms,
		.backing_off = controller && is_backing_off(record, controller, now_ms),
	};
}

struct eviction_answer answer_awaited(const struct gauge_verdict *verdict)
{
	const struct holder *holder = verdict->victim->holder;
	bool comes_back = verdict->trigger == TRIGGER_LIMIT || pod_is_of_daemonset(holder->pod);

	return (struct eviction_answer){
		.holder = holder->key,
		.controller = comes_back ? controller_key(holder->pod) : 0,
		.grace_s = verdict->victim_grace_s,
	};
}

void departures_note_answer(struct record *record, const struct eviction_answer *answer,
			    uint64_t now_ms)
{
	struct nt_departure *pod = table_get(&record->tables[RECORD_DEPARTURES], answer->holder);
	struct table *backoffs = &record->tables[RECORD_BACKOFFS];

	pod->refused = answer->kind != ANSWER_ACCEPTED && answer->kind != ANSWER_GONE;
	if (pod->refused) {
		pod->refused_by_budget = answer->kind == ANSWER_BUDGET;
		pod->retry_at_ms = now_ms + answer->retry_ms;
	} else {
		pod->requested = true;
		pod->requested_grace_s = answer->kind == ANSWER_ACCEPTED ? answer->grace_s : 0;
		pod->sign = NT_SIGN_NONE; /* the wait starts again */
		record_note_eviction(record, answer->holder);
	}

	if (answer->kind == ANSWER_UNSURE)
		((struct nt_backoff *)table_get(backoffs, SERVER_KEY))->until_ms = pod->retry_at_ms;
	if (answer->kind == ANSWER_ACCEPTED && answer->controller) {
		struct nt_backoff *backoff = table_get(backoffs, answer->controller);

		backoff->period_ms = MIN(MAX(2 * backoff->period_ms, LIMIT_BACKOFF_FIRST_MS),
					 LIMIT_BACKOFF_MAX_MS);
		backoff->until_ms = now_ms + backoff->period_ms;
	}
}

bool departures_are_paused(const struct record *record, uint64_t now_ms)
{
	return is_backing_off(record, SERVER_KEY, now_ms);
}

bool pod_was_observed(const struct holder *holder)
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		for (enum part part = 0; part < PARTS; part++) {
			const struct nt_track *track = holder->holdings[id].growth[part].track;

			if (track && track->flags & NT_TRACK_OBSERVED)
				return true;
		}
	}
	return false;
}

/* Until its Namespace has been read, a limit may only seem to have gone. */
static bool limit_was_raised(const struct eviction_config *config, const struct holder *holder,
			     enum gauge_id id, uint64_t old)
{
	if (!old || (holder->namespace && holder->namespace->pending))
		return false;
	return (pod_limit(config, holder, gauge_resource(id)).amount ?: UINT64_MAX) > old;
}

bool pod_would_be_gone(const struct eviction_config *config, const struct record *record,
		       const struct holder *holder)
{
	bool known = false;

	if (holder->kind != HOLDER_POD || !pod_was_observed(holder))
		return false;
	if (holder->pod && (pod_is_enforced(config, holder->pod) || pod_protection(config, holder)))
		return false;
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct nt_observed *kept = record_observed(record, holder->key, id);

		if (kept && holder->pod && limit_was_raised(config, holder, id, kept->limit))
			return false;
		known |= kept != NULL;
	}
	return known;
}
