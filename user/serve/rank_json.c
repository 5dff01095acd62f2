#include "serve/rank_json.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "growth/record.h"
#include "policy/explain.h"
#include "policy/levels.h"
#include "policy/resource_math.h"
#include "policy/summary.h"
#include "serve/holder_json.h"
#include "serve/json_values.h"

static json_t *victim_json(const struct gauge_verdict *verdict)
{
	json_t *json = holder_identity_json(verdict->victim->holder);

	set(json, "grace_seconds", json_integer(verdict->victim_grace_s));
	set(json, "freeze", json_boolean(verdict->freeze));
	if (verdict->victim->observed)
		set(json, "observed", json_true());
	return json;
}

static json_t *observed_json(const struct gauge_verdict *verdict)
{
	json_t *list = json_array();

	for (size_t i = 0; i < verdict->observed_count; i++) {
		json_t *json = holder_identity_json(verdict->observed[i].row->holder);

		set(json, "trigger", text(trigger_name(verdict->observed[i].trigger)));
		json_array_append_new(list, json);
	}
	return list;
}

static json_t *cause_json(const struct gauge_verdict *verdict)
{
	const struct holder_row *row = verdict->cause.row;
	struct trend trend = growth_trend(verdict->cause.growth, verdict->now_ms);
	json_t *json = row ? holder_identity_json(row->holder)
			   : json_pack("{s:s}", "kind", "unattributed");

	set(json, unit_of(verdict), count(verdict->cause.amount));
	set(json, "growth", json_integer(MAX(trend.growth, 0)));
	holder_set_group(json, row, verdict->cause.group);
	set(json, "elsewhere", json_boolean(verdict->cause.elsewhere));
	if (row && row->holder->volume)
		holder_set_writers(json, verdict, row->holder->volume);
	if (verdict->cause.volume)
		set(json, "volume", holder_identity_json(verdict->cause.volume->holder));
	set(json, "growing_in", spot_json(cause_spot(&verdict->cause)));
	if (row && verdict->cause.elsewhere)
		holder_set_kept(json, &row->holding->kept, unit_of(verdict));
	return json;
}

static void set_thresholds(json_t *json, const struct gauge_verdict *verdict)
{
	static const char *const names[] = { "soft", "hard", "kubelet" };
	const uint64_t levels[] = { verdict->soft_threshold, verdict->hard_threshold,
				    verdict->kubelet_threshold };
	json_t *thresholds = json_object(), *times = json_object();
	AUTO(buffer_free) struct buffer words = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		set(thresholds, names[i], count(levels[i]));
		set(times, names[i], seconds(summary_time_to_ms(verdict, levels[i])));
	}
	set(json, "thresholds", thresholds);
	set(json, "threshold_seconds", times);
	set(json, "kubelet",
	    json_pack("{s:s, s:o, s:o}", "source", kubelet_source_name(verdict->kubelet_source),
		      "soft", count(verdict->kubelet_soft), "hard", count(verdict->kubelet_hard)));
	set(json, "follows_kubelet",
	    json_pack("{s:b, s:b}", "soft", verdict->soft_follows, "hard", verdict->hard_follows));
	levels_describe(verdict, &words);
	set(json, "threshold_summary", text(buffer_text(&words)));
}

/* The members that inodes and bytes do not share. Those of the filesystem go with its inodes. */
static json_t *capacity_json(const struct gauge_verdict *verdict)
{
	const struct gauge *gauge = verdict->gauge;

	if (gauge_resource(verdict->id) == FS_BYTES)
		return json_pack("{s:o, s:o, s:o, s:b, s:o}", "total", count(gauge->total),
				 "available", count(gauge->free), "reserved",
				 count(gauge->reserved), "exact", gauge->exact, "lag",
				 count(gauge->lag));
	return json_pack("{s:s, s:o, s:o, s:o, s:o}", "fs", fs_role_name(gauge_role(verdict->id)),
			 "type", text(gauge->type), "path", text(gauge->path), "inodes",
			 count(gauge->total), "inodes_free", count(gauge->free));
}

/* Every member but the holders. */
static json_t *gauge_json(const struct report *report, const struct gauge_verdict *verdict)
{
	const struct gauge *gauge = verdict->gauge;
	struct trend used = growth_trend(&gauge->used_growth, verdict->now_ms);
	struct image_usage images = report_images(report, verdict->id);
	json_t *json = capacity_json(verdict);
	struct sentence sentence;

	set(json, "counted", json_boolean(gauge->counted));
	if (gauge->problem)
		set(json, "problem", text(gauge->problem));
	set(json, "unattributed", count(report_unattributed(report, verdict->id)));
	set(json, "images",
	    json_pack("{s:o, s:o, s:b}", "in_use", count(images.in_use), "unused",
		      count(images.unused), "complete", images.complete));
	set(json, "growth", json_integer(used.growth));
	set(json, "rate", json_integer(used.rate));
	set(json, "exhaustion_seconds", seconds(verdict->exhaustion_ms));
	set_thresholds(json, verdict);

	set(json, "pressure", text(pressure_name(verdict->pressure)));
	set(json, "routine", json_boolean(verdict->routine));
	set(json, "trigger", text(trigger_name(verdict->trigger)));
	set(json, "shortfall", count(verdict->shortfall));
	set(json, "returning", count(verdict->returning));
	set(json, "immovable", count(verdict->immovable));
	set(json, "held", text(held_reason_name(verdict->held)));
	set(json, "victim", verdict->victim ? victim_json(verdict) : json_null());
	if (verdict->observed_count)
		set(json, "observed", observed_json(verdict));
	gauge_set_contained(json, verdict);
	set(json, "cause", cause_json(verdict));
	set(json, "summary", text(explain_verdict(verdict, &sentence)));
	return json;
}

static json_t *cpu_holder_json(const struct holder *holder, bool times_waits)
{
	int64_t milli = holder->pod ? resources_get(&holder->pod->requests, "cpu") : 0;
	json_t *json = json_object();

	set(json, "seconds", number((double)holder->cpu_ns / 1e9));
	if (times_waits) {
		set(json, "wait_seconds", number((double)holder->wait_ns / 1e9));
		set(json, "throttled_seconds", number((double)holder->throttled_ns / 1e9));
	}
	if (milli > 0 && !holder->pod->finished)
		set(json, "requested_cores", number((double)milli / 1000));
	return json;
}

static json_t *run_json(const struct room *run)
{
	if (!run)
		return json_null();
	return json_pack("{s:o, s:o, s:{s:o, s:o}}", "inodes", count(run[FS_INODES].total),
			 "inodes_free", count(run[FS_INODES].free), "bytes", "total",
			 count(run[FS_BYTES].total), "available", count(run[FS_BYTES].free));
}

/* Every member of the page but the filesystems and the CPU. */
static json_t *node_json(const struct report *report)
{
	json_t *json = json_object(), *taints = json_array();

	set(json, "version", text(NODETALLY_VERSION));
	set(json, "node", text(report->node_name));
	set(json, "enforce",
	    json_pack("[s*, s*, s*, s*]", report->evicts ? "evict" : NULL,
		      report->taints ? "taint" : NULL, report->reclaims ? "reclaim" : NULL,
		      report->snapshot->contain ? "contain" : NULL));
	set(json, "contain", contain_json(report->snapshot));
	set(json, "monotonic_ms", count(report->snapshot->now_ms));
	set(json, "seeded", json_boolean(report->snapshot->seeded));
	set(json, "degraded", json_boolean(report->snapshot->degraded));
	if (report->snapshot->clustered)
		set(json, "api_healthy", json_boolean(report->api_healthy));
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++) {
		const struct taint_status *taint = &report->tainter->taints[kind];

		json_array_append_new(taints,
				      json_pack("{s:o, s:b, s:b}", "key", text(taint->key),
						"wanted", taint->wanted, "active", taint->active));
	}
	set(json, "taints", taints);
	set(json, "run", run_json(report->run));
	return json;
}

static int append_chunk(const char *chunk, size_t size, void *out)
{
	buffer_append(out, chunk, size);
	return 0;
}

/* Appends the members of `object` between two pieces of JSON text, and frees the object. */
static void dump(struct buffer *out, const char *before, json_t *object, const char *after)
{
	/* With more than 15 digits, 0.1 would be written as 0.10000000000000001. */
	const size_t flags =
		JSON_EMBED | JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);

	buffer_puts(out, before);
	json_dump_callback(object, append_chunk, out, flags);
	buffer_puts(out, after);
	json_decref(object);
}

struct rank_page {
	const struct report *report;
	struct buffer *out;
	struct buffer *identities; /* as text, since a holder is named in up to five lists */
};

/* One holder at a time: a tree of them all takes nine times the memory of its text. */
static void dump_holder(const struct rank_page *page, const struct holder *holder, json_t *members)
{
	const struct snapshot *snapshot = page->report->snapshot;
	AUTO(buffer_free) struct buffer of_absent = { 0 };
	struct buffer *identity = snapshot_has(snapshot, holder)
					  ? &page->identities[holder - snapshot->holders]
					  : &of_absent;

	if (!identity->length)
		dump(identity, "{", holder_identity_json(holder), ",");
	if (page->out->data[page->out->length - 1] != '[')
		buffer_putc(page->out, ',');
	dump(page->out, identity->data, members, "}");
}

static bool runs_tasks(const struct holder *holder)
{
	return holder->kind == HOLDER_POD || holder->kind == HOLDER_CGROUP;
}

static void dump_gauge(const struct rank_page *page, enum gauge_id id)
{
	const struct gauge_verdict *verdict = &page->report->verdict->gauges[id];

	dump(page->out, "", gauge_json(page->report, verdict), ",\"holders\":[");
	for (size_t i = 0; i < verdict->row_count; i++)
		if (runs_tasks(verdict->rows[i].holder))
			dump_holder(page, verdict->rows[i].holder,
				    holder_row_json(page->report, verdict, &verdict->rows[i]));
	buffer_puts(page->out, "],\"volumes\":[");
	for (size_t i = 0; i < verdict->row_count; i++)
		if (verdict->rows[i].holder->volume)
			dump_holder(page, verdict->rows[i].holder,
				    holder_row_json(page->report, verdict, &verdict->rows[i]));
	buffer_putc(page->out, ']');
}

void rank_json_render(const struct report *report, struct buffer *out)
{
	const struct snapshot *snapshot = report->snapshot;
	double usage = report_cpu_ratio(report);
	struct rank_page page = { report, out,
				  xcalloc(snapshot->holder_count, sizeof(*page.identities)) };
	size_t filesystems = 0;

	dump(out, "{", node_json(report), ",\"filesystems\":[");
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		if (!snapshot->gauges[gauge_of(FS_INODES, role)].present)
			continue;
		buffer_puts(out, filesystems++ ? ",{" : "{");
		dump_gauge(&page, gauge_of(FS_INODES, role));
		if (snapshot->gauges[gauge_of(FS_BYTES, role)].present) {
			buffer_puts(out, ",\"bytes\":{");
			dump_gauge(&page, gauge_of(FS_BYTES, role));
			buffer_putc(out, '}');
		}
		buffer_putc(out, '}');
	}
	dump(out, "],\"cpu\":{",
	     json_pack("{s:o?}", "usage_ratio", usage >= 0 ? number(usage) : NULL),
	     ",\"holders\":[");
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		if (runs_tasks(&snapshot->holders[i]))
			dump_holder(&page, &snapshot->holders[i],
				    cpu_holder_json(&snapshot->holders[i], snapshot->times_waits));
		buffer_free(&page.identities[i]);
	}
	free(page.identities);
	buffer_puts(out, "]}}\n");
}
