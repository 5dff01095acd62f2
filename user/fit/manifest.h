/* The pods that a manifest would create: one for each Pod, and for each workload's template. */
#pragma once

#include "base/error.h"
#include "base/yaml.h"
#include "fit/placement.h"
#include "kube/reader.h"

#define MANIFEST_MAX_PODS 1000

struct manifest {
	struct incoming_pod *pods;
	size_t count; /* at least 1 */
	bool has_limit_range, labels_namespace, steers_namespace;
	struct warnings warnings;
};

/*
 * One or more files, taken together. Passes over other kinds, such as Services. Returns 0, or
 * -errno with file, line and cause.
 */
int manifest_from_files(const struct yaml_file *const *files, size_t count, struct manifest *out,
			struct error *error);
void manifest_free(struct manifest *manifest);
