#include "serve/explain_json.h"

#include <math.h>

#include "base/cleanup.h"
#include "growth/record.h"
#include "growth/series.h"
#include "policy/explain.h"
#include "serve/explain_target.h"
#include "serve/holder_json.h"
#include "serve/json_values.h"

#define MINUTES 60
#define HOURS	3600
#define DAYS	86400

/* Rates are of the last part of a climb, so that what was loaded at its start has none. */
#define WINDOW_PARTS  4
#define WINDOW_MIN_MS 1000

/* One resource of one holder, on all filesystems. */
struct subject {
	const struct report *report;
	const struct holder *holder;
	enum fs_resource resource;
};

static const struct holding *holding_on(const struct subject *subject, enum fs_role role)
{
	return &subject->holder->holdings[gauge_of(subject->resource, role)];
}

static const struct gauge_verdict *verdict_on(const struct subject *subject, enum fs_role role)
{
	return &subject->report->verdict->gauges[gauge_of(subject->resource, role)];
}

static const struct holder_row *row_on(const struct subject *subject, enum fs_role role)
{
	const struct gauge_verdict *verdict = verdict_on(subject, role);

	for (size_t i = 0; i < verdict->row_count; i++)
		if (verdict->rows[i].holder == subject->holder)
			return &verdict->rows[i];
	return NULL;
}

static uint64_t held_in(const struct subject *subject, enum part part)
{
	uint64_t (*amount)(const struct holding *) =
		part == PART_OWN ? holding_reclaimable : holding_elsewhere;

	return amount(holding_on(subject, FS_NODE)) + amount(holding_on(subject, FS_IMAGE));
}

static uint64_t held(const struct subject *subject)
{
	return held_in(subject, PART_OWN) + held_in(subject, PART_ELSEWHERE);
}

static double gain_in(const struct subject *subject, double span_ms)
{
	double gain = 0;

	for (enum fs_role role = 0; role < FS_ROLES; role++)
		for (enum part part = 0; part < PARTS; part++)
			gain += series_gain_for_chart(
				growth_series(&holding_on(subject, role)->growth[part]),
				subject->report->snapshot->now_ms, span_ms);
	return gain;
}

static struct climb greatest_climb(const struct subject *subject)
{
	struct climb climb = { 0 };

	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		const struct holder_row *row = row_on(subject, role);

		if (row && row->climb.gain > climb.gain)
			climb = row->climb;
	}
	return climb;
}

static uint64_t window_ms(const struct subject *subject)
{
	struct climb climb = greatest_climb(subject);

	return climb.gain ? MAX(climb.span_ms / WINDOW_PARTS, WINDOW_MIN_MS) : 0;
}

static double recent_rate(const struct subject *subject)
{
	double span_ms = (double)window_ms(subject);

	return span_ms > 0 ? gain_in(subject, span_ms) * 1000 / span_ms : 0;
}

/* The shortest round span that shows the whole climb or, without one, how it came by its amount. */
static uint64_t chart_seconds(const struct subject *subject)
{
	static const unsigned spans[] = {
		4,	     10,	   20,		 30,	   MINUTES,   2 * MINUTES,
		4 * MINUTES, 10 * MINUTES, 30 * MINUTES, HOURS,	   2 * HOURS, 4 * HOURS,
		6 * HOURS,   12 * HOURS,   DAYS,	 2 * DAYS, 4 * DAYS,  8 * DAYS,
		14 * DAYS,   28 * DAYS,	   40 * DAYS
	};
	struct climb climb = greatest_climb(subject);
	double whole = fabs(gain_in(subject, (double)SERIES_REACH_MS));
	size_t i = 0;

	if (!climb.gain && whole < 1)
		return HOURS;
	while (i + 1 < ARRAY_SIZE(spans) &&
	       (climb.gain ? spans[i] * UINT64_C(1000) < climb.span_ms
			   : fabs(gain_in(subject, spans[i] * 900.0)) < 0.9 * whole))
		i++;
	/* What it loaded just before the climb would flatten that. */
	if (i && climb.gain && gain_in(subject, spans[i] * 1000.0) > 2 * (double)climb.gain)
		i--;
	return spans[i];
}

static json_t *chart_json(const struct subject *subject)
{
	uint64_t span_s = chart_seconds(subject);
	json_t *values = json_array();

	for (int left = CHART_POINTS - 1; left >= 0; left--) {
		double gain = gain_in(subject, 1000.0 * (double)span_s * left / (CHART_POINTS - 1));

		json_array_append_new(values,
				      json_integer(llround(fmax((double)held(subject) - gain, 0))));
	}
	return json_pack("{s:o, s:o}", "seconds", count(span_s), "values", values);
}

static json_t *filesystems_json(const struct subject *subject)
{
	json_t *list = json_array();
	struct sentence sentence;

	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		const struct holder_row *row = row_on(subject, role);
		json_t *json =
			row ? holder_row_json(subject->report, verdict_on(subject, role), row)
			    : NULL;

		if (!json)
			continue;
		set(json, "fs", text(fs_role_name(role)));
		set(json, "verdict", text(explain_row(verdict_on(subject, role), row, &sentence)));
		json_array_append_new(list, json);
	}
	return list;
}

/* Those that it writes to. */
static json_t *volumes_json(const struct subject *subject)
{
	const struct snapshot *snapshot = subject->report->snapshot;
	json_t *list = json_array();

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct volume *volume = snapshot->holders[i].volume;
		const struct volume_writer *writer =
			volume ? volume_writer_of(volume, subject->holder) : NULL;

		if (writer)
			json_array_append_new(
				list,
				json_pack(
					"{s:o, s:o}", "path", text(volume->path), "amount",
					count(writer->amount[gauge_of(subject->resource, FS_NODE)] +
					      writer->amount[gauge_of(subject->resource,
								      FS_IMAGE)])));
	}
	return list;
}

static json_t *resource_json(const struct subject *subject)
{
	json_t *json = json_object();

	set(json, "amount", count(held(subject)));
	set(json, "reclaimable", count(held_in(subject, PART_OWN)));
	set(json, "rate", rate_json(recent_rate(subject)));
	set(json, "filesystems", filesystems_json(subject));
	set(json, "volumes", volumes_json(subject));
	return json;
}

static void note_spot(struct explanation *explanation, struct kernel_account *account,
		      const struct spot *spot, bool leads)
{
	struct arena *arena = &explanation->arena;
	struct spot *added = ARENA_APPEND(arena, account->spots, account->spot_count);

	if (leads) {
		*added = account->spots[0];
		added = account->spots;
	}
	*added = (struct spot){ arena_strdup(arena, spot->host_path),
				arena_strdup(arena, spot->container),
				arena_strdup(arena, spot->path),
				arena_strdup(arena, spot->command) };
}

static void note_kernel_account(struct explanation *explanation, const struct subject *subject)
{
	struct kernel_account *account = &explanation->kernel[subject->resource];
	uint64_t span_ms = explanation->window_ms[subject->resource] = window_ms(subject);
	double most = 0;

	account->rate = recent_rate(subject);
	for (enum part part = 0; part < PARTS; part++) {
		account->counted[part] = held_in(subject, part);
		for (enum fs_role role = 0; role < FS_ROLES; role++) {
			const struct holding *holding = holding_on(subject, role);
			double gain =
				series_gain(growth_series(&holding->growth[part]),
					    subject->report->snapshot->now_ms, (double)span_ms);

			account->counted[part] =
				excess(account->counted[part], holding->spare[part]);
			if (holding->spots[part])
				note_spot(explanation, account, holding->spots[part], gain > most);
			if (holding->spots[part])
				most = fmax(most, gain);
		}
	}
}

static json_t *match_json(struct explanation *explanation, const struct report *report,
			  const struct target_match *match, bool is_first)
{
	json_t *json = holder_title_json(match->holder);

	set(json, "score", json_real(match->score));
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++) {
		const struct subject subject = { report, match->holder, resource };
		json_t *member;

		if (!report->snapshot->gauges[gauge_of(resource, FS_NODE)].counted &&
		    !report->snapshot->gauges[gauge_of(resource, FS_IMAGE)].counted)
			continue;
		member = resource_json(&subject);
		set(json, fs_resource_name(resource), member);
		if (!is_first)
			continue;
		set(member, "chart", chart_json(&subject));
		note_kernel_account(explanation, &subject);
	}
	return json;
}

static json_t *gauges_json(const struct report *report)
{
	json_t *list = json_array();
	struct sentence sentence;

	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct gauge_verdict *verdict = &report->verdict->gauges[id];
		json_t *json;

		if (!report->snapshot->gauges[id].present)
			continue;
		json = json_pack("{s:s, s:s, s:s, s:o}", "fs", fs_role_name(gauge_role(id)),
				 "resource", fs_resource_name(gauge_resource(id)), "pressure",
				 pressure_name(verdict->pressure), "summary",
				 text(explain_verdict(verdict, &sentence)));
		gauge_set_contained(json, verdict);
		json_array_append_new(list, json);
	}
	return list;
}

static json_t *near_json(const struct snapshot *snapshot, const char *target)
{
	AUTO(arena_free) struct arena arena = { 0 };
	struct strings names = target_near(snapshot, target, &arena);
	json_t *list = json_array();

	for (size_t i = 0; i < names.count; i++)
		json_array_append_new(list, text(names.items[i]));
	return list;
}

const struct holder *explanation_begin(struct explanation *explanation, const struct report *report,
				       const char *target)
{
	size_t found;
	AUTO(free_memory)
	struct target_match *matches =
		target_find(report->snapshot, report->verdict, target, &found);
	json_t *page = json_object(), *holders = json_array();

	*explanation = (struct explanation){ .page = page };
	set(page, "version", text(NODETALLY_VERSION));
	set(page, "node", text(report->node_name));
	set(page, "target", text(target));
	set(page, "evicts", json_boolean(report->evicts));
	set(page, "contain", contain_json(report->snapshot));
	set(page, "gauges", gauges_json(report));
	set(page, "holders", holders);
	for (size_t i = 0; i < found; i++)
		json_array_append_new(holders,
				      match_json(explanation, report, &matches[i], i == 0));
	if (!found && *target)
		set(page, "near", near_json(report->snapshot, target));
	return found ? matches[0].holder : NULL;
}

unsigned explanation_end(struct explanation *explanation, enum walk_state state,
			 const struct usage *usage, struct buffer *out)
{
	static const char *const states[] = { "done", "not_asked", "nowhere", "busy", "stalled" };
	json_t *page = explanation->page, *walk = json_object();
	json_t *holder = json_array_get(json_object_get(page, "holders"), 0);
	AUTO(free_memory) char *dumped = NULL;

	set(page, "walk", walk);
	set(walk, "state", text(usage && usage->partial ? "partial" : states[state]));
	if (usage) {
		set(walk, "entries", count(usage->entries));
		set(walk, "seconds", seconds(usage->took_ms));
	}
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++) {
		json_t *member = json_object_get(holder, fs_resource_name(resource));

		if (member)
			places_describe(member, resource, &explanation->kernel[resource], usage);
	}
	dumped = json_dumps(page, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	buffer_printf(out, "%s\n", dumped);
	return json_object_get(page, "near") ? 404 : 200;
}

void explanation_free(struct explanation *explanation)
{
	json_decref(explanation->page);
	arena_free(&explanation->arena);
}
