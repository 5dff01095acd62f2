#include "act/contain_events.h"

#include "act/contain_account.h"
#include "act/eviction_report.h"
#include "base/alloc.h"
#include "base/cleanup.h"

/* What has been said of one holder's limit, or of its containment on one filesystem. */
struct told {
	uint64_t seen_ms;
	uint64_t told_ms;  /* 0 while it is news */
	uint64_t ended_ms; /* when an end was last sent */
	bool end_due;
};

static uint64_t told_key(const struct holder *holder, enum trigger trigger, enum fs_role role)
{
	return holder->key + (trigger == TRIGGER_LIMIT ? FS_ROLES : role);
}

static struct told *told_get(struct contain_events *sender, const struct holder *holder,
			     enum trigger trigger, enum fs_role role)
{
	sender->told.value_size = sizeof(struct told);
	return table_get(&sender->told, told_key(holder, trigger, role));
}

static struct told *told_of(struct contain_events *sender, const struct gauge_verdict *verdict,
			    const struct holder_row *row)
{
	return told_get(sender, row->holder, row->containment.trigger, gauge_role(verdict->id));
}

void contain_events_see(struct contain_events *sender, const struct gauge_verdict *verdict,
			const struct holder_row *row, bool begins)
{
	struct told *told = sender->events ? told_of(sender, verdict, row) : NULL;

	if (!told)
		return;
	if (!told->seen_ms && !begins)
		told->told_ms = verdict->now_ms;
	told->seen_ms = verdict->now_ms;
	told->end_due = false;
}

void contain_events_end(struct contain_events *sender, const struct holder *holder,
			enum fs_role role, uint64_t now_ms)
{
	struct told *told = sender->events ? told_get(sender, holder, TRIGGER_HARD, role) : NULL;

	/* It can still be contained there for the other resource. */
	if (!told || told->seen_ms == now_ms)
		return;
	told->end_due = told->told_ms || !told->seen_ms;
	told->seen_ms = now_ms;
}

/* The node and the controller get one Event for all the replicas. */
static void emit(struct contain_events *sender, const struct holder *holder, enum event_type type,
		 const char *reason, const char *message, uint64_t now_ms)
{
	const struct pod *pod = holder->pod;

	if (pod)
		emit_on_pod(sender->events, pod, type, reason, message);
	if (pod && pod->controller.kind && !pod->mirror) {
		if (!notice_is_due(&sender->workloads, now_ms, "%s %s", reason,
				   pod->controller.uid))
			return;
		emit_on_controller(sender->events, pod, type, reason, message);
	}
	emit_on_node(sender->events, sender->node_name, type, reason, message);
}

static void tell(struct contain_events *sender, const struct gauge_verdict *verdict,
		 const struct holder_row *row)
{
	struct sentence advice;

	told_of(sender, verdict, row)->told_ms = verdict->now_ms;
	contain_advice(verdict, row, &advice);
	if (row->containment.trigger == TRIGGER_LIMIT)
		emit_on_pod(sender->events, row->holder->pod, EVENT_WARNING, "InodeLimitReached",
			    advice.text);
	else
		emit(sender, row->holder, EVENT_WARNING, "InodeContained", advice.text,
		     verdict->now_ms);
}

/* A pod that rests at its limit, and tries nothing, needs none. */
static bool wants_reminder(const struct holder_row *row, const struct told *told, uint64_t now_ms)
{
	return now_ms >= told->told_ms + NOTICE_PERIOD_MS &&
	       (row->containment.trigger != TRIGGER_LIMIT ||
		row->holder->refusals.last_ms > told->told_ms);
}

static void send_for(struct contain_events *sender, enum trigger trigger,
		     const struct verdict *verdict, uint64_t now_ms)
{
	const struct gauge_verdict *oldest_on = NULL;
	const struct holder_row *oldest = NULL;
	uint64_t oldest_ms = UINT64_MAX;

	for (const struct gauge_verdict *on = verdict->gauges; on < verdict->gauges + GAUGES; on++)
		FOR_EACH_CONTAINED(row, on)
		{
			const struct told *told;

			if (row->containment.state != CONTAINMENT_ACTIVE ||
			    row->containment.trigger != trigger ||
			    (trigger == TRIGGER_LIMIT && !row->holder->pod))
				continue;
			told = told_of(sender, on, row);
			if (!told->told_ms) {
				if (allowance_take(&sender->spent_until_ms[trigger], sender->events,
						   now_ms))
					tell(sender, on, row);
			} else if (told->told_ms < oldest_ms && wants_reminder(row, told, now_ms)) {
				oldest_ms = told->told_ms;
				oldest_on = on;
				oldest = row;
			}
		}
	if (oldest && now_ms >= sender->reminded_ms[trigger] + REMINDER_PACE_MS &&
	    allowance_take(&sender->spent_until_ms[trigger], sender->events, now_ms)) {
		sender->reminded_ms[trigger] = now_ms;
		tell(sender, oldest_on, oldest);
	}
}

/*
 * Of a containment that comes and goes, it is the end that waits. So the last Event never says that
 * creates work while they fail.
 */
static void send_end(struct contain_events *sender, const struct holder *holder, enum fs_role role,
		     uint64_t now_ms)
{
	const struct told *told = table_find(&sender->told, told_key(holder, TRIGGER_HARD, role));
	AUTO(free_memory) char *message = NULL;
	struct sentence name;

	if (!told || !told->end_due ||
	    (told->ended_ms && now_ms < told->ended_ms + NOTICE_PERIOD_MS) ||
	    !allowance_take(&sender->spent_until_ms[TRIGGER_HARD], sender->events, now_ms))
		return;
	*(struct told *)table_edit(told) = (struct told){ .seen_ms = now_ms, .ended_ms = now_ms };
	message = xasprintf("The creates of %s on %s no longer fail for the node's pressure.",
			    explain_holder(holder, &name), fs_role_name(role));
	emit(sender, holder, EVENT_NORMAL, "InodeContainmentEnded", message, now_ms);
}

void contain_events_send(struct contain_events *sender, const struct snapshot *snapshot,
			 const struct verdict *verdict)
{
	if (!table_count(&sender->told))
		return;
	send_for(sender, TRIGGER_HARD, verdict, snapshot->now_ms);
	for (size_t i = 0; i < snapshot->holder_count; i++)
		for (enum fs_role role = 0; role < FS_ROLES; role++)
			send_end(sender, &snapshot->holders[i], role, snapshot->now_ms);
	send_for(sender, TRIGGER_LIMIT, verdict, snapshot->now_ms);

	TABLE_EACH(struct told, told, &sender->told)
		if (snapshot->now_ms >= told->seen_ms + TOLD_MEMORY_MS)
			table_drop(&sender->told, told);
	table_forget_changes(&sender->told);
}

void contain_events_free(struct contain_events *sender)
{
	table_free(&sender->told);
}
