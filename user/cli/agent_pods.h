/* Finds the agent's pod on each node, by the chart's labels. */
#pragma once

#include <uthash.h>

#include "base/arena.h"
#include "kube/client.h"

#define USUAL_AGENT_NAMESPACE "nodetally"

/* Its strings are printable. */
struct agent_pod {
	const char *node;
	const char *namespace, *name; /* NULL if the node has none */
	const char *daemonset;	      /* "namespace/name" */
	unsigned port;
	bool ready;
	bool leaving;
	bool contested;
	const char *problem; /* why it cannot be asked, or NULL */
	UT_hash_handle hh;
};

/* Start from { 0 }. */
struct agent_pods {
	struct arena arena;
	struct agent_pod *by_node;
	struct strings namespaces;
	size_t impostors; /* pods that have only the labels of an agent */
	const char *first_impostor;
	struct strings notes; /* what the user should know about this list */
};

struct agent_search {
	const char *namespace; /* NULL: all, or the usual one for a user who may not list all */
	const char *node;      /* NULL: all, and also those that have no agent */
	const struct kube_idler *idler;
};

/* Blocks. Replaces what `pods` held. It is an error if there is no agent at all. */
int agent_pods_find(struct kube_client *client, const struct agent_search *search,
		    struct agent_pods *pods, struct error *error);

void agent_pods_free(struct agent_pods *pods); /* for AUTO */
