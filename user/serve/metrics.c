#include "serve/metrics.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "serve/labels.h"

/* Returns the end of what it has added. */
static struct metric_subject *add_climbs(const struct gauge_verdict *verdict,
					 struct metric_subject *first)
{
	struct forecast forecasts[FORECASTS_MAX];
	size_t count = forecasts_list(verdict, forecasts);
	struct metric_subject *next = first;

	for (size_t i = 0; i < count; i++) {
		char *labels = climb_labels(verdict->id, forecasts[i].group->lead);
		const struct metric_subject *twin = first;

		/* Controllers of different API groups can have the same kind and name. */
		while (twin < next && !streq(twin->labels, labels))
			twin++;
		if (twin < next)
			free(labels);
		else
			*next++ = (struct metric_subject){ .scope = SCOPE_CLIMB,
							   .forecast = forecasts[i],
							   .labels = labels };
	}
	return next;
}

/* Gives each holder's subject its row. Returns the end of the subjects that this has added. */
static struct metric_subject *add_rows(const struct snapshot *snapshot,
				       const struct gauge_verdict *verdict,
				       struct metric_subject *subjects, struct metric_subject *end)
{
	for (size_t i = 0; i < verdict->row_count; i++) {
		const struct holder *holder = verdict->rows[i].holder;
		size_t index = ((uintptr_t)holder - (uintptr_t)snapshot->holders) / sizeof(*holder);
		struct metric_subject *subject = subjects + MIN(index, snapshot->holder_count);

		while (subject < end && subject->holder->key != holder->key)
			subject++;
		if (subject == end)
			*end++ = (struct metric_subject){ .scope = SCOPE_ABSENT,
							  .holder = holder,
							  .labels = holder_labels(holder) };
		subject->rows[verdict->id] = &verdict->rows[i];
	}
	return end;
}

static size_t subjects_most(const struct report *report)
{
	size_t most = report->snapshot->holder_count + (size_t)GAUGES * (1 + FORECASTS_MAX) + 1;

	for (enum gauge_id id = 0; id < GAUGES; id++)
		FOR_EACH_CONTAINED(row, &report->verdict->gauges[id])
	most++;
	return most;
}

/* The holders in the snapshot's order, then the gauges with their climbs, then the node. */
static struct metric_subject *list_subjects(const struct report *report, size_t *count)
{
	static const enum metric_scope scopes[] = {
		[HOLDER_POD] = SCOPE_POD,
		[HOLDER_CGROUP] = SCOPE_CGROUP,
		[HOLDER_IMAGES] = SCOPE_NONE,
		[HOLDER_VOLUME] = SCOPE_VOLUME,
	};
	const struct snapshot *snapshot = report->snapshot;
	struct metric_subject *subjects = xcalloc(subjects_most(report), sizeof(*subjects));
	struct metric_subject *next = subjects;

	for (size_t i = 0; i < snapshot->holder_count; i++, next++) {
		next->holder = &snapshot->holders[i];
		next->scope = scopes[next->holder->kind];
		next->labels = holder_labels(next->holder);
	}
	for (enum gauge_id id = 0; id < GAUGES; id++)
		next = add_rows(snapshot, &report->verdict->gauges[id], subjects, next);
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		struct buffer labels = { 0 };

		if (!snapshot->gauges[id].present)
			continue;
		exposition_label(&labels, "fs", fs_role_name(gauge_role(id)));
		*next++ = (struct metric_subject){ .scope = SCOPE_FS,
						   .verdict = &report->verdict->gauges[id],
						   .labels = labels.data };
		next = add_climbs(&report->verdict->gauges[id], next);
	}
	next++->scope = SCOPE_NODE;

	*count = (size_t)(next - subjects);
	for (size_t i = 0; i < *count; i++)
		subjects[i].report = report;
	return subjects;
}

static bool is_subject_of(const struct metric_source *source, const struct metric_subject *subject)
{
	/* It has no counts, but an alert must not end each time that a refused service exits. */
	if (subject->scope == SCOPE_ABSENT)
		return streq(source->metric.name, "cgroup_contained");
	return subject->scope == source->scope &&
	       (!subject->verdict || gauge_resource(subject->verdict->id) == source->resource);
}

void metrics_render(const struct report *report, struct buffer *out)
{
	size_t count;
	struct metric_subject *subjects = list_subjects(report, &count);

	for (size_t m = 0; m < metric_source_count; m++) {
		const struct metric_source *source = &metric_sources[m];
		struct metric_family family = { .metric = &source->metric, .out = out };

		for (size_t i = 0; i < count; i++) {
			if (!is_subject_of(source, &subjects[i]))
				continue;
			subjects[i].resource = source->resource;
			family.scope = subjects[i].labels;
			source->write(&family, &subjects[i]);
		}
	}
	for (size_t i = 0; i < count; i++)
		free(subjects[i].labels);
	free(subjects);
}
