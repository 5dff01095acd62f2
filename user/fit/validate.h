/*
 * Catches the mistakes in a pod spec that would otherwise read as "no constraint" and give a wrong
 * yes: a misspelt or misindented key, a word in the wrong case, a request above its limit.
 */
#pragma once

#include "fit/incoming_pod.h"

/* An unknown key that resembles no known one may be from a newer Kubernetes: it is unchecked. */
void validate_pod_spec(struct reader *reader, json_t *spec, struct incoming_pod *pod);

/* For the mappings around a pod spec, whose other keys are not our concern. */
void validate_wrapper(struct reader *reader, json_t *wrapper);
