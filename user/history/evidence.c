#include "history/evidence.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/text.h"
#include "growth/workload.h"
#include "policy/explain.h"

void evidence_set_text(json_t *fields, const char *key, const char *text)
{
	AUTO(free_memory) char *valid = text ? text_to_utf8(text) : NULL;

	if (valid)
		json_object_set_new(fields, key, json_string_nocheck(valid));
}

void evidence_set_amount(json_t *fields, const char *key, uint64_t amount)
{
	json_object_set_new(fields, key, json_integer((json_int_t)MIN(amount, INT64_MAX)));
}

json_t *evidence_new(const char *action, const char *result, const char *trigger)
{
	return json_pack("{ss ss ss}", "action", action, "result", result, "trigger", trigger);
}

json_t *evidence_of_gauge(const char *action, const char *result,
			  const struct gauge_verdict *verdict)
{
	json_t *fields = evidence_new(action, result, trigger_name(verdict->trigger));

	evidence_set_text(fields, "resource", fs_resource_name(gauge_resource(verdict->id)));
	evidence_set_text(fields, "fs", fs_role_name(gauge_role(verdict->id)));
	evidence_set_amount(fields, "free", verdict->free);
	evidence_set_amount(fields, "total", verdict->total);
	if (verdict->trigger != TRIGGER_LIMIT)
		evidence_set_amount(fields, "threshold", verdict->threshold);
	return fields;
}

static void set_pod(json_t *fields, const struct pod *pod)
{
	AUTO(free_memory) char *name = workload_name(pod);

	evidence_set_text(fields, "namespace", pod->namespace);
	evidence_set_text(fields, "pod", pod->name);
	evidence_set_text(fields, "uid", pod->uid);
	evidence_set_text(fields, "workload", name);
	evidence_set_text(fields, "workload_kind", workload_kind(pod));
}

static void set_holder(json_t *fields, const struct holder_row *row)
{
	struct sentence name;

	evidence_set_text(fields, "holder", row ? explain_holder(row->holder, &name) : "unknown");
}

static void set_climb(json_t *fields, struct climb climb)
{
	if (!climb.gain)
		return;
	evidence_set_amount(fields, "climb", climb.gain);
	json_object_set_new(fields, "climb_seconds", json_real((double)climb.span_ms / 1000));
}

static void set_spot(json_t *fields, const struct spot *spot)
{
	json_t *json;

	if (!spot)
		return;
	json = json_object();
	evidence_set_text(json, "host_path", spot->host_path);
	evidence_set_text(json, "container", spot->container);
	evidence_set_text(json, "path", spot->path);
	evidence_set_text(json, "command", spot->command);
	json_object_set_new(fields, "growing_in", json);
}

static void set_limit(json_t *fields, const struct holder_row *row)
{
	if (!row->limit)
		return;
	evidence_set_amount(fields, "limit", row->limit);
	evidence_set_text(fields, "limit_source", limit_source_name(row->limit_source));
}

/* The greatest climb of anyone else. */
static void set_runner_up(json_t *fields, const struct gauge_verdict *verdict)
{
	FOR_EACH_GROUP(group, verdict) {
		json_t *json;

		if (!group->blame.gain || group == verdict->cause.group ||
		    group->lead->row == verdict->cause.row)
			continue;
		json = json_object();
		set_holder(json, group->lead->row);
		evidence_set_amount(json, "amount", group->lead->held);
		set_climb(json, group->blame);
		json_object_set_new(fields, "runner_up", json);
		return;
	}
}

/* A limit is on the sum of the filesystems. */
static uint64_t amount_of(const struct gauge_verdict *verdict)
{
	if (verdict->trigger != TRIGGER_LIMIT || !verdict->cause.row)
		return verdict->cause.amount;
	return holder_reclaimable(verdict->cause.row->holder, gauge_resource(verdict->id));
}

void evidence_add_cause(json_t *fields, const struct gauge_verdict *verdict,
			const struct pod *blamed)
{
	const struct cause *cause = &verdict->cause;
	const struct holder_row *row = cause->row;

	if (blamed)
		set_pod(fields, blamed);
	if (!blamed || !row || row->holder->pod != blamed)
		set_holder(fields, row);
	evidence_set_amount(fields, "amount", amount_of(verdict));
	if (cause->group) {
		set_climb(fields, cause->group->blame);
		if (row && row->rank)
			evidence_set_amount(fields, "climb_pods", cause->group->count);
	} else if (row) {
		set_climb(fields, row->climb);
	}
	if (verdict->trigger != TRIGGER_LIMIT)
		set_runner_up(fields, verdict);
	if (!row)
		return;
	evidence_set_text(fields, "reason",
			  verdict->victim ? blame_name(victim_blame(verdict)) : reason_name(row));
	set_limit(fields, row);
	set_spot(fields, cause_spot(cause));
}

static void set_refusals(json_t *fields, const struct holder *holder)
{
	enum trigger trigger = streq(member_text(fields, "trigger"), trigger_name(TRIGGER_LIMIT))
				       ? TRIGGER_LIMIT
				       : TRIGGER_HARD;

	if (holder && refusals_for(&holder->refusals, trigger))
		evidence_set_amount(fields, "creates_refused",
				    refusals_for(&holder->refusals, trigger));
}

json_t *evidence_of_containment(const char *result, const struct gauge_verdict *verdict,
				const struct holder_row *row)
{
	struct gauge_verdict view = *verdict;
	json_t *fields;

	view.trigger = row->containment.trigger;
	view.threshold = verdict->hard_threshold;
	fields = evidence_of_gauge("contain", result, &view);
	if (row->holder->pod)
		set_pod(fields, row->holder->pod);
	else
		set_holder(fields, row);
	evidence_set_amount(fields, "amount", containment_amount(row));
	evidence_set_text(fields, "part", containment_part_name(row->containment.part));
	if (view.trigger == TRIGGER_LIMIT) {
		evidence_set_text(fields, "reason", REASON_AT_LIMIT);
	} else {
		evidence_set_text(fields, "reason",
				  row->obstacle ? obstacle_name(row->obstacle)
						: blame_name(BLAME_GROWING));
		set_climb(fields, row->containment.climb);
		if (row->rank && row->group && row->containment.climb.gain)
			evidence_set_amount(fields, "climb_pods", row->group->count);
	}
	set_limit(fields, row);
	set_refusals(fields, row->holder);
	set_spot(fields, containment_spot(row));
	return fields;
}

json_t *evidence_of_release(const json_t *contained, const struct holder *holder)
{
	static const char *const kept[] = { "resource", "fs",	    "namespace",     "pod",
					    "uid",	"workload", "workload_kind", "holder" };
	json_t *fields = evidence_new("contain", "released", member_text(contained, "trigger"));

	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		evidence_set_text(fields, kept[i],
				  json_string_value(json_object_get(contained, kept[i])));
	set_refusals(fields, holder);
	return fields;
}
