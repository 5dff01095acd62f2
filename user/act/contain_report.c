#include "act/contain_report.h"

#include "act/contain_account.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/utc.h"
#include "history/evidence.h"
#include "policy/wording.h"

/* A new agent waits this long for its first walk and the pods before it calls anyone released. */
#define START_PATIENCE_MS 60000

static const struct outcome {
	const char *result, *verb;
} outcomes[CONTAINMENT_STATES] = {
	[CONTAINMENT_OBSERVED] = { "observed", "would contain" },
	[CONTAINMENT_UNABLE] = { "failed", "cannot contain" },
	[CONTAINMENT_ACTIVE] = { "contained", "contained" },
};

/* A limit is on all filesystems together, whichever shows it. */
static uint64_t key_of(const struct holder_row *row, enum trigger trigger, enum gauge_id id)
{
	return decision_key("contain %s %d %s", outcomes[row->containment.state].result,
			    trigger == TRIGGER_LIMIT ? GAUGES : id, row->holder->id);
}

/* Returns whether it has just begun. */
static bool containment_note(struct history *history, const struct snapshot *snapshot,
			     const struct gauge_verdict *verdict, const struct holder_row *row)
{
	const struct containment *containment = &row->containment;
	const struct outcome *outcome = &outcomes[containment->state];
	const char *problem =
		containment->state == CONTAINMENT_UNABLE ? snapshot->contain_problem : NULL;
	uint64_t key = key_of(row, containment->trigger, verdict->id);
	AUTO(free_memory) char *message = NULL;
	struct sentence name, account;
	json_auto_t *fields = NULL;

	/* Pressure hides that it is at its limit too, and has not ended that. */
	if (containment->trigger != TRIGGER_LIMIT)
		history_extend(history, key_of(row, TRIGGER_LIMIT, verdict->id), NOTICE_PERIOD_MS,
			       snapshot->now_ms);
	if (history_extend(history, key, NOTICE_PERIOD_MS, snapshot->now_ms))
		return false;
	fields = evidence_of_containment(outcome->result, verdict, row);
	evidence_set_text(fields, "answer", problem);
	evidence_set_text(fields, "explanation", contain_account(verdict, row, &account));
	message = xasprintf("%s %s (trigger %s): %s%s%s", outcome->verb,
			    explain_holder(row->holder, &name), trigger_name(containment->trigger),
			    account.text, problem ? " The reason: " : "", problem ?: "");
	return history_note(history,
			    &(struct decision){ key, fields, .lasting = true, LOG_LEVEL_WARN,
						message, NOTICE_PERIOD_MS },
			    snapshot->now_ms);
}

/* An entry made before the pods were listed has the pod's host UID as its `holder`. */
static const struct holder *holder_named(const struct snapshot *snapshot, const json_t *fields)
{
	const char *uid = member_text(fields, "uid");

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		struct holder unlisted = snapshot->holders[i];
		const struct pod *pod = TAKE(unlisted.pod);
		struct sentence name;

		if (*uid ? pod && streq(pod->uid, uid)
			 : streq(explain_holder(&unlisted, &name), member_text(fields, "holder")))
			return &snapshot->holders[i];
	}
	return NULL;
}

static const char *release_cause(const struct snapshot *snapshot, const struct holder *holder,
				 bool of_limit, const struct gauge_verdict *verdict)
{
	if (snapshot->contain != CONTAIN_READY)
		return "This agent does not contain.";
	if (!holder)
		return "It is gone.";
	if (of_limit)
		return holder->quota ? "It is under its limit." : "It has no quota any more.";
	return verdict->hard ? "The pressure goes on, but it is no longer a cause to contain."
			     : "The filesystem is above the hard threshold again.";
}

/* The entry is all that is known of the containment, since an earlier agent may have made it. */
static void release_note(struct contain_reporter *reporter, const struct nt_decision *entry,
			 const json_t *contained, const struct snapshot *snapshot,
			 const struct verdict *verdict)
{
	const char *trigger = member_text(contained, "trigger"), *fs = member_text(contained, "fs");
	bool of_limit = streq(trigger, trigger_name(TRIGGER_LIMIT));
	enum fs_role role = streq(fs, fs_role_name(FS_IMAGE)) ? FS_IMAGE : FS_NODE;
	bool of_bytes = streq(member_text(contained, "resource"), fs_resource_name(FS_BYTES));
	enum gauge_id id = gauge_of(of_bytes ? FS_BYTES : FS_INODES, role);
	const struct holder *holder = holder_named(snapshot, contained);
	json_auto_t *fields = evidence_of_release(contained, holder);
	AUTO(buffer_free) struct buffer why = { 0 }, name = { 0 };
	AUTO(free_memory) char *message = NULL;

	buffer_puts(&why, release_cause(snapshot, holder, of_limit, &verdict->gauges[id]));
	if (entry->seen_ms < reporter->history->begun_ms)
		buffer_printf(&why, " An earlier agent last saw it contained at %s.",
			      utc_format(entry->last_utc_ms).text);
	evidence_set_text(fields, "explanation", why.data);

	buffer_puts(&name, member_text(contained, "holder"));
	if (!name.length)
		buffer_printf(&name, "pod %s/%s", member_text(contained, "namespace"),
			      member_text(contained, "pod"));
	message = xasprintf("released %s (trigger %s): %s", name.data, trigger, why.data);
	history_end(reporter->history, entry);
	history_note(reporter->history,
		     &(struct decision){ decision_key("contain released %s %d %s %s", trigger, id,
						      member_text(contained, "uid"), name.data),
					 fields, .level = LOG_LEVEL_INFO, .message = message },
		     snapshot->now_ms);
	if (holder && !of_limit)
		contain_events_end(&reporter->sender, holder, role, snapshot->now_ms);
}

/* Returns whether the history has changed. */
static bool end_if_over(struct contain_reporter *reporter, const struct nt_decision *entry,
			const struct snapshot *snapshot, const struct verdict *verdict)
{
	json_auto_t *fields = NULL;

	if ((entry->kind != NT_DECISION_CONTAINMENT && entry->kind != NT_DECISION_LIMIT) ||
	    !entry->seen_ms || snapshot->now_ms < entry->seen_ms + EXTEND_MS)
		return false;
	fields = json_loads(entry->json, 0, NULL);
	release_note(reporter, entry, fields, snapshot, verdict);
	return true;
}

static void releases_note(struct contain_reporter *reporter, const struct snapshot *snapshot,
			  const struct verdict *verdict)
{
	const struct table *entries = &reporter->history->entries;
	bool informed = snapshot->seeded && (!snapshot->clustered || snapshot->pods_synced);

	if (snapshot->now_ms < reporter->releases_due_ms ||
	    (!informed && snapshot->now_ms < reporter->history->begun_ms + START_PATIENCE_MS))
		return;
	reporter->releases_due_ms = snapshot->now_ms + EXTEND_MS / 2;

	/* A new entry can push out any other, so the search begins again after each. */
	for (const struct nt_decision *entry = table_next(entries, NULL); entry;)
		entry = table_next(entries,
				   end_if_over(reporter, entry, snapshot, verdict) ? NULL : entry);
}

void contain_report(struct contain_reporter *reporter, const struct snapshot *snapshot,
		    const struct verdict *verdict)
{
	for (const struct gauge_verdict *on = verdict->gauges; on < verdict->gauges + GAUGES; on++)
		FOR_EACH_CONTAINED(row, on)
		{
			bool begins = containment_note(reporter->history, snapshot, on, row);

			if (row->containment.state == CONTAINMENT_ACTIVE)
				contain_events_see(&reporter->sender, on, row, begins);
		}
	releases_note(reporter, snapshot, verdict);
	contain_events_send(&reporter->sender, snapshot, verdict);
}

void contain_reporter_free(struct contain_reporter *reporter)
{
	contain_events_free(&reporter->sender);
}
