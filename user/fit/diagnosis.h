/*
 * One pod against a whole cluster: the filters of fit/filters.h, the anti-affinity of bound pods,
 * and all that could make the scheduler's answer another. Add every node, then judge each.
 */
#pragma once

#include "fit/admission_model.h"
#include "fit/filters.h"

/* Set the members before `domains`, and zero the rest. */
struct diagnosis {
	const struct incoming_pod *pod;
	const struct admission *admission;
	const char *namespace;
	bool namespace_assumed; /* neither the manifest nor a flag gives it */
	bool one_namespace;	/* the bound pods may be those of one namespace only */

	struct topology_domain *domains; /* where bound pods keep this one out */
	const struct namespace_info *known_namespace;
	struct resources advertised; /* of the pod's requests, those that some node has */

	/* Whole once every node has been judged. */
	char **unchecked; /* what is there, and was not evaluated */
	size_t unchecked_count;
	char **unread; /* the lists that might have held more of that */
	size_t unread_count;
};

void diagnosis_begin(struct diagnosis *diagnosis);
void diagnosis_add(struct diagnosis *diagnosis, const struct node *node,
		   const struct occupancy *occupancy);
struct fit_reasons diagnosis_judge(struct diagnosis *diagnosis, const struct node *node,
				   const struct occupancy *occupancy);
void diagnosis_free(struct diagnosis *diagnosis);
