/* A pod spec that a person wrote, to the pod that the scheduler would see. */
#pragma once

#include "fit/placement.h"
#include "kube/reader.h"

/* `kind` is that of the workload. Free `pod` also after a fault. */
void candidate_read(struct reader *reader, const char *kind, const json_t *spec,
		    struct candidate *pod);

/* Notes a constraint that fit_check() does not look at, once. */
void candidate_note_unchecked(struct candidate *pod, const char *field);

void candidate_free(struct candidate *pod);
