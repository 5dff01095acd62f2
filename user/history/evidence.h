/* The fields of a decision, as docs/history.md lists them. The caller owns what is returned. */
#pragma once

#include <jansson.h>

#include "model/verdict.h"

/* With the action, the result and the trigger alone. */
json_t *evidence_new(const char *action, const char *result, const char *trigger);

/* Those, and the state of the gauge. */
json_t *evidence_of_gauge(const char *action, const char *result,
			  const struct gauge_verdict *verdict);

/*
 * Adds the cause with its counts, and the runner-up. Only `blamed`, which may be NULL, is named
 * by namespace and workload, so that a pod which is merely the largest has nothing held against it.
 */
void evidence_add_cause(json_t *fields, const struct gauge_verdict *verdict,
			const struct pod *blamed);

/* Of a row that is contained, or would be. */
json_t *evidence_of_containment(const char *result, const struct gauge_verdict *verdict,
				const struct holder_row *row);

/* Of the end of what `contained` has the fields of. `holder` is NULL if it is gone. */
json_t *evidence_of_release(const json_t *contained, const struct holder *holder);

/* `text` is any bytes, and NULL sets nothing. */
void evidence_set_text(json_t *fields, const char *key, const char *text);
void evidence_set_amount(json_t *fields, const char *key, uint64_t amount);
