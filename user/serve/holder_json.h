/* A holder as JSON, the same in /v1/rank and in /v1/explain. */
#pragma once

#include <jansson.h>

#include "serve/report.h"

/* The member that holds an amount: "inodes" or "bytes". */
static inline const char *unit_of(const struct gauge_verdict *verdict)
{
	return fs_resource_name(gauge_resource(verdict->id));
}

/* A new object with the members that name a holder. */
json_t *holder_identity_json(const struct holder *holder);

/* The same, with a pod's workload. */
json_t *holder_title_json(const struct holder *holder);

/* Every member that it has on one gauge, but for its identity. */
json_t *holder_row_json(const struct report *report, const struct gauge_verdict *verdict,
			const struct holder_row *row);

/* The workload and the climb that a holder is judged by. `row` and `group` may be NULL. */
void holder_set_group(json_t *json, const struct holder_row *row, const struct group *group);

/* The list of the holders that have a containment there, if any has. */
void gauge_set_contained(json_t *gauge, const struct gauge_verdict *verdict);

void holder_set_kept(json_t *json, const struct kept *kept, const char *unit);
void holder_set_writers(json_t *json, const struct gauge_verdict *verdict,
			const struct volume *volume);
