#include "serve/holder_json.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "growth/record.h"
#include "growth/workload.h"
#include "policy/explain.h"
#include "policy/explain_bar.h"
#include "policy/summary.h"
#include "serve/json_values.h"

json_t *holder_identity_json(const struct holder *holder)
{
	const struct pod *pod = holder->pod;

	if (holder->kind == HOLDER_IMAGES)
		return json_pack("{s:s}", "kind", "images");
	if (holder->volume)
		return json_pack("{s:s, s:o, s:o}", "kind", "volume", "path",
				 text(holder->volume->path), "claim", text(holder->volume->claim));
	if (holder->kind == HOLDER_CGROUP)
		return json_pack("{s:s, s:o}", "kind", "cgroup", "cgroup", text(holder->id));
	if (!pod)
		return json_pack("{s:s, s:o}", "kind", "pod", "uid", text(holder->id));
	return json_pack("{s:s, s:o, s:o, s:o}", "kind", "pod", "namespace", text(pod->namespace),
			 "pod", text(pod->name), "uid", text(pod->uid));
}

static json_t *workload_json(const struct pod *pod)
{
	struct workload workload = pod ? workload_of(pod) : (struct workload){ 0 };
	AUTO(free_memory) char *name = NULL;

	if (!workload.kind)
		return json_null();
	name = xstrndup(workload.name, workload.name_length);
	return json_pack("{s:o, s:o}", "kind", text(workload.kind), "name", text(name));
}

static json_t *climb_json(struct climb climb, size_t pods)
{
	if (!climb.gain)
		return json_null();
	return json_pack("{s:o, s:o, s:o*}", "gain", count(climb.gain), "seconds",
			 seconds(climb.span_ms), "pods", pods ? count(pods) : NULL);
}

void holder_set_group(json_t *json, const struct holder_row *row, const struct group *group)
{
	size_t pods = group && row && row->rank ? group->count : 0;

	set(json, "workload", workload_json(row ? row->holder->pod : NULL));
	set(json, "climb", group ? climb_json(group->blame, pods) : json_null());
}

void holder_set_kept(json_t *json, const struct kept *kept, const char *unit)
{
	if (kept->amount)
		set(json, "kept_open",
		    json_pack("{s:o, s:o, s:o}", "files", count(kept->files), unit,
			      count(kept->amount), "maker",
			      kept->maker ? holder_identity_json(kept->maker) : json_null()));
}

static json_t *largest_dir_json(const struct holding *holding, const char *unit)
{
	if (!holding->largest_dir)
		return json_null();
	return json_pack("{s:o, s:s, s:o}", "path", text(holding->largest_dir), "location",
			 location_name(holding->largest_dir_location), unit,
			 count(holding->largest_dir_amount));
}

static json_t *containment_json(const struct gauge_verdict *verdict, const struct holder_row *row)
{
	const struct containment *containment = &row->containment;
	struct sentence sentence;

	return json_pack("{s:s, s:s, s:s, s:o, s:o, s:o}", "state",
			 containment_state_name(containment->state), "trigger",
			 trigger_name(containment->trigger), "part",
			 containment_part_name(containment->part), "seconds",
			 seconds(excess(verdict->now_ms, containment->since_ms)), "climb",
			 climb_json(containment->climb, 0), "explanation",
			 text(containment_sentence(verdict, row, &sentence)));
}

static void set_containment(json_t *json, const struct gauge_verdict *verdict,
			    const struct holder_row *row)
{
	const struct refusals *refusals = &row->holder->refusals;
	uint64_t hard = refusals->for_pressure[FS_NODE] + refusals->for_pressure[FS_IMAGE];

	if (row->containment.state)
		set(json, "containment", containment_json(verdict, row));
	set(json, "creates_refused", count(hard + refusals->for_limit));
	if (hard || refusals->for_limit)
		set(json, "refusals",
		    json_pack("{s:o, s:o, s:o}", "hard", count(hard), "limit",
			      count(refusals->for_limit), "seconds_ago",
			      seconds(excess(verdict->now_ms, refusals->last_ms))));
}

static void set_bar(json_t *json, const struct report *report, const struct gauge_verdict *verdict,
		    const struct holder_row *row)
{
	struct sentence sentence;
	const char *name = explain_bar(report->config, report->snapshot, verdict, row, &sentence);

	if (name)
		set(json, "not_contained",
		    json_pack("{s:s, s:o}", "reason", name, "explanation", text(sentence.text)));
}

/* Every member but its identity. */
static json_t *pod_or_cgroup_json(const struct report *report, const struct gauge_verdict *verdict,
				  const struct holder_row *row)
{
	const struct holding *holding = row->holding;
	struct trend own = growth_trend(&holding->growth[PART_OWN], verdict->now_ms);
	struct trend elsewhere = growth_trend(&holding->growth[PART_ELSEWHERE], verdict->now_ms);
	json_t *json = json_object(), *amounts = json_object();
	struct sentence sentence;

	if (row->rank)
		set(json, "rank", count(row->rank));
	set(json, "reclaimable", count(row->reclaimable));
	for (enum location at = 0; at < LOCATIONS; at++)
		set(amounts, location_name(at), count(holding->amount[at]));
	set(json, unit_of(verdict), amounts);
	if (gauge_resource(verdict->id) == FS_INODES)
		set(json, "created", count(holding->created));
	set(json, "growth", json_integer(own.growth));
	set(json, "rate", json_integer(own.rate));
	set(json, "elsewhere_growth", json_integer(elsewhere.growth));
	set(json, "elsewhere_rate", json_integer(elsewhere.rate));
	set(json, "largest_dir", largest_dir_json(holding, unit_of(verdict)));
	set(json, "growing_in",
	    spot_json(row == verdict->cause.row ? cause_spot(&verdict->cause) : row_spot(row)));
	holder_set_kept(json, &holding->kept, unit_of(verdict));
	holder_set_group(json, row, row->group);
	set(json, "own_climb", climb_json(row->climb, 0));
	if (row->limit) {
		set(json, "limit", count(row->limit));
		set(json, "limit_source", text(limit_source_name(row->limit_source)));
	}
	if (gauge_resource(verdict->id) == FS_INODES && row->holder->quota)
		set(json, "quota", count(row->holder->quota));
	if (gauge_resource(verdict->id) == FS_INODES || row->containment.state)
		set_containment(json, verdict, row);
	set_bar(json, report, verdict, row);
	if (row->observed)
		set(json, "observed", json_true());
	if (row->holder->walking)
		set(json, "walking", json_true());
	set(json, "would_go", json_boolean(row_would_go(row)));
	set(json, "blame", json_string_nocheck(blame_name(row->blame)));
	set(json, "obstacle", json_string_nocheck(obstacle_name(row->obstacle)));
	set(json, "reason", json_string_nocheck(reason_name(row)));
	set(json, "explanation", text(explain_row(verdict, row, &sentence)));
	return json;
}

void holder_set_writers(json_t *json, const struct gauge_verdict *verdict,
			const struct volume *volume)
{
	AUTO(free_memory) struct volume_writer *sorted = explain_writer_order(volume, verdict->id);
	json_t *writers = json_array();

	for (size_t i = 0; i < volume->writer_count; i++) {
		json_t *writer = holder_identity_json(sorted[i].holder);

		set(writer, unit_of(verdict), count(sorted[i].amount[verdict->id]));
		json_array_append_new(writers, writer);
	}
	set(json, "writers", writers);
	set(json, "former_writers", text(volume->former_writers));
}

/* Every member but its identity. */
static json_t *volume_json(const struct gauge_verdict *verdict, const struct holder_row *row)
{
	struct trend trend = growth_trend(&row->holding->growth[PART_ELSEWHERE], verdict->now_ms);
	json_t *json = json_object();
	struct sentence sentence;

	set(json, unit_of(verdict), count(row->holding->amount[LOCATION_ELSEWHERE]));
	set(json, "unattributed", count(volume_unowned(row->holder, verdict->id)));
	set(json, "growth", json_integer(trend.growth));
	set(json, "rate", json_integer(trend.rate));
	set(json, "climb", climb_json(row->climb, 0));
	set(json, "growing_in", spot_json(row_spot(row)));
	holder_set_writers(json, verdict, row->holder->volume);
	if (row->holder->walking)
		set(json, "walking", json_true());
	set(json, "blame", json_string_nocheck(blame_name(row->blame)));
	set(json, "explanation",
	    text(explain_writers(row->holder->volume, verdict->id, &sentence)));
	return json;
}

json_t *holder_title_json(const struct holder *holder)
{
	json_t *json = holder_identity_json(holder);

	if (holder->pod)
		set(json, "workload", workload_json(holder->pod));
	return json;
}

json_t *holder_row_json(const struct report *report, const struct gauge_verdict *verdict,
			const struct holder_row *row)
{
	return row->holder->volume ? volume_json(verdict, row)
				   : pod_or_cgroup_json(report, verdict, row);
}

void gauge_set_contained(json_t *gauge, const struct gauge_verdict *verdict)
{
	json_auto_t *list = json_array();

	FOR_EACH_CONTAINED(row, verdict)
	{
		json_t *json = holder_title_json(row->holder);

		set_containment(json, verdict, row);
		json_array_append_new(list, json);
	}
	if (json_array_size(list))
		set(gauge, "contained", json_incref(list));
}
