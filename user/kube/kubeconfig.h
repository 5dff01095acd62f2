/* Finds and reads kubeconfig files, by kubectl's rules. */
#pragma once

#include "kube/credentials.h"

/*
 * The first file to set current-context, or to define a cluster, user or context of a given name,
 * wins. `count` is at least 1, and `context` may be NULL. Returns -ENODEV if no context is chosen
 * at all.
 */
int kubeconfig_load(const char *const *paths, size_t count, const char *context,
		    struct credentials **out, struct error *error);

/*
 * For the agent: `kubeconfig` if it is not NULL, else the pod's service account. Returns -ENODEV,
 * and only then, if there is neither: the agent runs standalone.
 */
int credentials_for_agent(const char *kubeconfig, struct credentials **out, struct error *error);

/*
 * As kubectl: `kubeconfig`, else the files in $KUBECONFIG merged, else ~/.kube/config, else the
 * pod's service account. Either argument may be NULL. -ENODEV if no cluster is configured.
 */
int credentials_for_cli(const char *kubeconfig, const char *context, struct credentials **out,
			struct error *error);
