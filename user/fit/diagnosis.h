/*
 * One pod against a whole cluster: the filters of fit/filters.h, the anti-affinity of bound pods,
 * and a note of all else that could change the scheduler's answer.
 */
#pragma once

#include "fit/filters.h"

struct diagnosis {
	struct arena arena;
	const struct incoming_pod *pod;
	const struct cluster *cluster;
	const char *namespace;
	bool namespace_assumed;			     /* neither the manifest nor a flag gives it */
	const struct namespace_info *namespace_info; /* NULL if it was not read */
	struct topology_domain *domains;	     /* where bound pods keep this one out */
	struct strings advertised; /* of the pod's requests, those that some node has */

	/* Complete once every node has been judged. */
	size_t feasible;	  /* the nodes on which it fits */
	struct strings unchecked; /* what is there, and was not evaluated */
	struct strings unread;	  /* the lists that might have held more of that */
};

/* `namespace` is for a pod whose manifest gives none, and may be NULL. */
struct diagnosis diagnosis_begin(const struct incoming_pod *pod, const struct cluster *cluster,
				 const char *namespace);

/* Call it once for each node. The reasons are the caller's, so that they need not all be kept. */
struct fit_reasons diagnosis_judge(struct diagnosis *diagnosis, const struct node_info *info);
void diagnosis_free(struct diagnosis *diagnosis);
