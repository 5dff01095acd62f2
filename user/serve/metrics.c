#include "serve/metrics.h"

#include <stdlib.h>

#include "base/alloc.h"

static char *holder_labels(const struct holder *holder)
{
	struct buffer labels = { 0 };

	if (holder->pod) {
		exposition_label(&labels, "namespace", holder->pod->namespace);
		exposition_label(&labels, "pod", holder->pod->name);
		exposition_label(&labels, "uid", holder->pod->uid);
	} else {
		exposition_label(&labels, holder->kind == HOLDER_POD ? "uid" : "cgroup",
				 holder->id);
	}
	return buffer_take(&labels);
}

/* The holders in the snapshot's order, then the filesystems, then the node. */
static struct metric_subject *list_subjects(const struct report *report, size_t *count)
{
	const struct snapshot *snapshot = report->snapshot;
	struct metric_subject *subjects =
		xcalloc(snapshot->holder_count + FS_ROLES + 1, sizeof(*subjects));
	struct metric_subject *next = subjects;

	for (size_t i = 0; i < snapshot->holder_count; i++, next++) {
		next->holder = &snapshot->holders[i];
		next->scope = next->holder->kind == HOLDER_POD ? SCOPE_POD : SCOPE_CGROUP;
		next->labels = holder_labels(next->holder);
	}
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		const struct gauge_verdict *fs = &report->verdict->gauges[role];
		struct buffer labels = { 0 };

		if (!snapshot->gauges[role].present)
			continue;
		for (size_t i = 0; i < fs->row_count; i++)
			subjects[fs->rows[i].holder - snapshot->holders].rank[role] =
				fs->rows[i].rank;
		exposition_label(&labels, "fs", fs_role_name(role));
		*next++ = (struct metric_subject){ .scope = SCOPE_FS,
						   .fs = fs,
						   .labels = labels.data };
	}
	next++->scope = SCOPE_NODE;

	*count = (size_t)(next - subjects);
	for (size_t i = 0; i < *count; i++)
		subjects[i].report = report;
	return subjects;
}

void metrics_render(const struct report *report, struct buffer *out)
{
	size_t count;
	struct metric_subject *subjects = list_subjects(report, &count);

	for (size_t m = 0; m < metric_source_count; m++) {
		const struct metric_source *source = &metric_sources[m];
		struct metric_family family = { .metric = &source->metric, .out = out };

		for (size_t i = 0; i < count; i++) {
			if (subjects[i].scope != source->scope)
				continue;
			family.scope = subjects[i].labels;
			source->write(&family, &subjects[i]);
		}
	}
	for (size_t i = 0; i < count; i++)
		free(subjects[i].labels);
	free(subjects);
}
