/* Kubernetes objects for tests, written in YAML's one-line style. */
#pragma once

#include <jansson.h>

#include "fit/manifest.h"
#include "model/resources.h"

#define ASKS(list)	   "resources: {requests: {" list "}}"
#define APP(list)	   "{" ASKS(list) "}"
#define SIDECAR(list)	   "{restartPolicy: Always, " ASKS(list) "}"
#define POD_MANIFEST(spec) "{kind: Pod, spec: {" spec "}}"

/* The caller drops the reference. */
json_t *object_from_yaml(const char *format, ...) PRINTF(1, 2);

/* The file is called "f". */
int manifest_from_text(const char *text, struct manifest *out, struct error *error);

/* `want` is like "cpu=1500m memory=1Gi". */
void assert_resources(const struct resources *resources, const char *want);
