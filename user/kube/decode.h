/* Pod and Node objects to plain structs, so that no JSON outlives its event. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/json_split.h"
#include "model/node.h"
#include "model/pod.h"

/*
 * The members that the decoders read, for json_split_handler.fields. Both tables also keep
 * metadata.resourceVersion and the members of a Status, so they suit a watch event's "object".
 */
extern const struct json_field pod_fields[];
extern const struct json_field node_fields[];

/* Both return 0, or -EBADMSG with `out` untouched. */
int pod_from_json(json_t *json, struct pod *out, struct error *error);
int node_from_json(json_t *json, struct node *out, struct error *error);

/* The same, after it has removed from `json` each part that is large or was shed. */
int pod_from_trimmed_json(json_t *json, struct pod *out, struct error *error);

/* Both free what the struct holds, not the struct, and zero it. They suit AUTO. */
void pod_free(struct pod *pod);
void node_free(struct node *node);
