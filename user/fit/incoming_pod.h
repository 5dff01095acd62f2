/* A pod spec that a person wrote, to the pod that the scheduler would see. */
#pragma once

#include "fit/placement.h"
#include "kube/reader.h"

/* `kind` is that of the workload. Free `pod` also after a fault. */
void incoming_pod_read(struct reader *reader, const char *kind, const json_t *spec,
		       struct incoming_pod *pod);

/* Notes a constraint that fit_check() does not look at, once. */
void incoming_pod_note_unchecked(struct incoming_pod *pod, const char *field);

void incoming_pod_free(struct incoming_pod *pod);
