/* /metrics. One table defines every metric, and the reference page follows from it. */
#pragma once

#include "policy/forecast.h"
#include "serve/exposition.h"
#include "serve/report.h"

/* What a metric has series for. Each scope but the node brings labels of its own. */
enum metric_scope {
	SCOPE_POD,
	SCOPE_CGROUP,
	SCOPE_ABSENT, /* a contained cgroup that is between two runs */
	SCOPE_VOLUME,
	SCOPE_FS,
	SCOPE_CLIMB,
	SCOPE_NODE,
	SCOPE_NONE, /* the images, whose series are among their filesystem's */
};

/* One holder, gauge or climb, or the node. */
struct metric_subject {
	const struct report *report;
	enum fs_resource resource;	       /* of the metric that is being written */
	const struct holder *holder;	       /* SCOPE_POD, SCOPE_CGROUP and SCOPE_VOLUME */
	const struct holder_row *rows[GAUGES]; /* its own; NULL where it has none */
	const struct gauge_verdict *verdict;   /* SCOPE_FS */
	struct forecast forecast;	       /* SCOPE_CLIMB */
	enum metric_scope scope;
	char *labels;
};

struct metric_source {
	enum metric_scope scope;
	enum fs_resource resource; /* for a writer that serves both */
	struct metric metric;
	void (*write)(struct metric_family *family, const struct metric_subject *subject);
};

extern const struct metric_source metric_sources[];
extern const size_t metric_source_count;

void metrics_render(const struct report *report, struct buffer *out);
