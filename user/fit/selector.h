/* Node selector terms and label selectors. Free what they fill also after a fault. */
#pragma once

#include "fit/placement.h"
#include "kube/reader.h"

#define REQUIRED_TERMS "requiredDuringSchedulingIgnoredDuringExecution"

/* Adds the matchExpressions of `json`, or with `on_name` its matchFields. */
void selector_read_requirements(struct reader *reader, const json_t *json, bool on_name,
				struct selector *selector);

/* The label selector at `key`: matchLabels and matchExpressions. A missing one is empty. */
struct selector selector_read(struct reader *reader, const json_t *parent, const char *key);
void selector_free(struct selector *selector);

/* `namespace` is that of the pod which has the term. */
struct pod_term pod_term_read(struct reader *reader, const json_t *json, const char *namespace);
void pod_term_free(struct pod_term *term);
