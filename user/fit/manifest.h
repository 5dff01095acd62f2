/* The pods that a manifest would create: one for each Pod, and for each workload's template. */
#pragma once

#include "fit/incoming_pod.h"

struct manifest {
	struct arena arena; /* owns all that the rest points to */
	struct incoming_pod *pods;
	size_t count;						     /* at least 1 */
	bool has_limit_range, labels_namespace, annotates_namespace; /* beside the workloads */
	struct strings warnings;
};

/*
 * One or more files, taken together. Passes over other kinds, such as Services. Returns 0, or
 * -errno with file, line and cause.
 */
int manifest_from_files(const struct yaml_file *const *files, size_t count, struct manifest *out,
			struct error *error);

/*
 * The same for the value of -f. Commas separate files, as for kubectl, unless the whole is a file's
 * name. "-" is standard input, which is an error if --from has `stdin_taken`.
 */
int manifest_load(const char *paths, bool stdin_taken, struct manifest *out, struct error *error);
void manifest_free(struct manifest *manifest);
