#include "serve/explain_target.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "growth/workload.h"
#include "host/paths.h"
#include "serve/report.h"

#define NEAR_NAMES	  5
#define NEAR_DISTANCE	  2
#define NEAR_LENGTH_MAX	  128 /* the distance takes the square of the length */
#define NEAR_PREFIX_BYTES 3

/* In a score, what is merely held counts for this much of a climb. */
#define HELD_WEIGHT (1.0 / 16)

/* Of the holders that a target fits, it names those that it fits best. */
enum target_fit {
	FITS_NOT,
	FITS_CLAIM,
	FITS_WORKLOAD,
	FITS_NAME,
	FITS_EXACTLY = TARGET_MAX_BYTES + FITS_NAME,
};

static const char *const short_names[][2] = {
	{ "po", "Pod" },	{ "pvc", "PersistentVolumeClaim" },
	{ "cj", "CronJob" },	{ "deploy", "Deployment" },
	{ "ds", "DaemonSet" },	{ "sts", "StatefulSet" },
	{ "rs", "ReplicaSet" }, { "rc", "ReplicationController" },
	{ "job", "Job" },
};

bool target_is_kind(const char *typed, const char *kind)
{
	size_t length = strlen(kind);

	if (!typed)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(short_names); i++)
		if (streq(typed, short_names[i][0]))
			return streq(kind, short_names[i][1]);
	if (strncasecmp(typed, kind, length) != 0)
		return false;
	/* kubectl prints a kind with its group: deployment.apps. */
	typed += length + (typed[length] == 's');
	return !*typed || *typed == '.';
}

const char *target_kind_in_full(const char *typed)
{
	for (size_t i = 0; i < ARRAY_SIZE(short_names); i++)
		if (target_is_kind(typed, short_names[i][1]))
			return short_names[i][1];
	return typed;
}

static unsigned object_fit(const struct holder *holder, const struct object_name *object)
{
	const struct pod *pod = holder->pod;
	const char *claim = holder->volume ? holder->volume->claim : NULL;
	struct workload workload;

	claim = claim ? skip_prefix(claim, object->namespace) : NULL;
	if (claim && *claim == '/' && streq(claim + 1, object->name) &&
	    target_is_kind(object->kind, "PersistentVolumeClaim"))
		return FITS_CLAIM;
	if (!pod || !streq(pod->namespace, object->namespace))
		return FITS_NOT;
	if (streq(pod->name, object->name) && target_is_kind(object->kind, "Pod"))
		return FITS_NAME;
	workload = workload_of(pod);
	if (!workload.kind)
		return FITS_NOT;
	if (strlen(object->name) == workload.name_length &&
	    !memcmp(object->name, workload.name, workload.name_length) &&
	    target_is_kind(object->kind, workload.kind))
		return FITS_WORKLOAD;
	/* One Job of a CronJob, or one ReplicaSet of a Deployment. */
	return streq(object->name, pod->controller.name ?: "") &&
			       target_is_kind(object->kind, pod->controller.kind)
		       ? FITS_WORKLOAD
		       : FITS_NOT;
}

/* A name with odd bytes may be typed as the views show it. */
static unsigned path_fit(const struct holder *holder, const char *target)
{
	const char *path = holder->volume ? holder->volume->path : holder->id;
	AUTO(free_memory) char *in_json = text_to_utf8(path);
	AUTO(free_memory) char *in_table = text_to_printable(in_json);
	AUTO(free_memory) char *in_sentence = text_to_printable(path);
	const char *rest = path_below(path, target) ?: path_below(in_json, target) ?: path_below(in_table, target) ?: path_below(in_sentence, target);

	if (!rest)
		return FITS_NOT;
	if (!*rest)
		return FITS_EXACTLY;
	return holder->volume ? FITS_NAME + (unsigned)(rest - target) : FITS_NOT;
}

bool target_parse_object(char *text, struct object_name *out)
{
	out->namespace = strsep(&text, "/");
	out->kind = text && strchr(text, '/') ? strsep(&text, "/") : NULL;
	out->name = text;
	return text && *text && *out->namespace;
}

static double row_score(const struct gauge_verdict *verdict, const struct holder_row *row)
{
	uint64_t held = holding_reclaimable(row->holding) + holding_elsewhere(row->holding);
	bool is_culprit = row->over_limit || row->containment.state ||
			  (verdict->trigger && row == verdict->cause.row);

	return is_culprit + ((double)row->climb.gain + HELD_WEIGHT * (double)held) /
				    (double)MAX(verdict->total, 1);
}

/* By the index of each holder. The caller frees it. */
static double *scores_of(const struct snapshot *snapshot, const struct verdict *verdict)
{
	double *scores = xcalloc(snapshot->holder_count, sizeof(*scores));

	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct gauge_verdict *gauge = &verdict->gauges[id];

		for (size_t i = 0; i < gauge->row_count; i++) {
			const struct holder *holder = gauge->rows[i].holder;
			double *score;

			if (!snapshot_has(snapshot, holder))
				continue;
			score = &scores[holder - snapshot->holders];
			*score = fmax(*score, row_score(gauge, &gauge->rows[i]));
		}
	}
	return scores;
}

/* A cause under a trigger comes before one that climbs, and that before a mere main holder. */
static const struct holder *main_cause(const struct verdict *verdict)
{
	const struct holder_row *best = NULL;
	double best_weight = -1;

	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct gauge_verdict *gauge = &verdict->gauges[id];
		const struct holder_row *row = gauge->cause.row;
		double weight = (gauge->trigger ? 8 : 0) + (gauge->cause.group ? 4 : 0) +
				(row ? row_score(gauge, row) : 0);

		if (gauge->total && weight > best_weight) {
			best = row;
			best_weight = weight;
		}
	}
	return best ? best->holder : NULL;
}

static int worst_first(const void *left, const void *right)
{
	const struct target_match *a = left, *b = right;

	return ORDER(b->score, a->score) ?: strcmp(a->holder->id, b->holder->id);
}

/* A service that has exited at its EDQUOT is just what is asked about. */
static bool absent_find(const struct snapshot *snapshot, const struct verdict *verdict,
			const char *target, const struct holder *cause, struct target_match *out)
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		FOR_EACH_CONTAINED(row, &verdict->gauges[id])
		{
			if (snapshot_has(snapshot, row->holder) ||
			    (row->holder != cause && !path_fit(row->holder, target)))
				continue;
			*out = (struct target_match){ row->holder,
						      row_score(&verdict->gauges[id], row) };
			return true;
		}
	}
	return false;
}

struct target_match *target_find(const struct snapshot *snapshot, const struct verdict *verdict,
				 const char *target, size_t *count)
{
	struct target_match *matches = xcalloc(snapshot->holder_count + 1, sizeof(*matches));
	const struct holder *cause = *target ? NULL : main_cause(verdict);
	AUTO(free_memory) double *scores = scores_of(snapshot, verdict);
	AUTO(free_memory) char *parts = xstrdup(target);
	struct object_name object;
	bool is_object = target_parse_object(parts, &object);
	unsigned best = FITS_NOT;

	*count = 0;
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];
		unsigned fit = holder == cause || streq(holder->id, target) ? FITS_EXACTLY
			       : *target == '/' ? path_fit(holder, target)
			       : is_object	? object_fit(holder, &object)
						: FITS_NOT;

		if (fit > best) {
			best = fit;
			*count = 0;
		}
		if (fit && fit == best)
			matches[(*count)++] = (struct target_match){ holder, scores[i] };
	}
	if (best < FITS_EXACTLY && absent_find(snapshot, verdict, target, cause, matches))
		*count = 1;
	qsort(matches, *count, sizeof(*matches), worst_first);
	return matches;
}

static const char *last_part(const char *name)
{
	const char *slash = strrchr(name, '/');

	return slash ? slash + 1 : name;
}

/* By their last parts, so a wrong or missing namespace is no distance. SIZE_MAX if far. */
static size_t distance(const char *target, const char *name)
{
	const char *a = last_part(target), *b = last_part(name);
	size_t shorter = MIN(strlen(a), strlen(b)), longer = MAX(strlen(a), strlen(b));
	size_t edits = longer - shorter <= NEAR_DISTANCE && longer <= NEAR_LENGTH_MAX
			       ? text_distance(a, b)
			       : SIZE_MAX;

	if (edits <= NEAR_DISTANCE && edits < shorter)
		return edits;
	/* A pod that has gone begins with the name of its workload. */
	if ((shorter >= NEAR_PREFIX_BYTES && !strncmp(a, b, shorter)) || path_below(target, name))
		return NEAR_DISTANCE + 1;
	return SIZE_MAX;
}

static void add_names(const struct holder *holder, struct arena *arena, struct strings *names)
{
	const struct pod *pod = holder->pod;
	struct workload workload = pod ? workload_of(pod) : (struct workload){ 0 };

	if (workload.kind) {
		char *kind = arena_strdup(arena, workload.kind);

		for (char *letter = kind; *letter; letter++)
			*letter = (char)tolower((unsigned char)*letter);
		strings_add(arena, names,
			    arena_printf(arena, "%s/%s/%.*s", pod->namespace, kind,
					 (int)workload.name_length, workload.name));
	}
	if (holder->volume && holder->volume->claim)
		strings_add(arena, names, holder->volume->claim);
	strings_add(arena, names,
		    pod		     ? arena_printf(arena, "%s/%s", pod->namespace, pod->name)
		    : holder->volume ? holder->volume->path
				     : holder->id);
}

struct strings target_near(const struct snapshot *snapshot, const char *target, struct arena *arena)
{
	struct strings names = { 0 }, near = { 0 };
	size_t *distances;

	for (size_t i = 0; i < snapshot->holder_count; i++)
		add_names(&snapshot->holders[i], arena, &names);
	distances = arena_alloc(arena, names.count * sizeof(*distances));
	for (size_t i = 0; i < names.count; i++)
		distances[i] = distance(target, names.items[i]);
	for (size_t edits = 0; edits <= NEAR_DISTANCE + 1; edits++)
		for (size_t i = 0; i < names.count && near.count < NEAR_NAMES; i++)
			if (distances[i] == edits)
				strings_add_once(arena, &near, names.items[i]);
	return near;
}
