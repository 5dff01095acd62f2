/*
 * One pod against a whole cluster: the filters of fit/filters.h, the anti-affinity of bound pods,
 * and all that could make the scheduler's answer another. Add every node, then judge each.
 */
#pragma once

#include "fit/admission_model.h"
#include "fit/filters.h"

/* Set the members before `domains`, and zero the rest. */
struct fit_survey {
	const struct candidate *pod;
	const struct admission *admission;
	const char *namespace;
	bool namespace_assumed; /* neither the manifest nor a flag gives it */
	bool one_namespace;	/* the bound pods may be those of one namespace only */

	struct domain *domains; /* where bound pods keep this one out */
	const struct namespace *known_namespace;
	struct resources advertised; /* of the pod's requests, those that some node has */

	/* Whole once every node has been judged. */
	char **unchecked; /* what is there, and was not evaluated */
	size_t unchecked_count;
	char **unread; /* the lists that might have held more of that */
	size_t unread_count;
};

void fit_survey_begin(struct fit_survey *survey);
void fit_survey_add(struct fit_survey *survey, const struct node *node,
		    const struct occupancy *occupancy);
struct fit_reasons fit_survey_judge(struct fit_survey *survey, const struct node *node,
				    const struct occupancy *occupancy);
void fit_survey_free(struct fit_survey *survey);
