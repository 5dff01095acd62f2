/* Takes away what tainters have left in a cluster, for `nodetally cleanup` and an uninstall. */
#pragma once

#include "kube/client.h"

struct untaint_scope {
	const char *prefix;
	const char *node_name;	     /* NULL: every node */
	const char *lease_namespace; /* NULL: every namespace */
};

struct untaint_result {
	size_t nodes; /* that had a taint removed */
	size_t leases;
};

/*
 * Removes the taints, then the Leases. Blocks. It goes on after a node that fails, and returns the
 * first error; `result` counts what was removed in any case.
 */
int untaint(struct kube_client *client, const struct untaint_scope *scope,
	    struct untaint_result *result, struct error *error);
