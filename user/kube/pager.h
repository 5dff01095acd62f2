/* Asks for the pages of one list, and reads each as it streams in. It never retries. */
#pragma once

#include "kube/client.h"

/* Set the first two, and zero the rest. */
struct pager {
	struct kube_list_handler handler; /* `on_restart` is for the caller */
	unsigned part_depth;		  /* as in struct json_split_handler */

	char *next;    /* the token of the next page; NULL before the first and after the last */
	char *version; /* of the list, once a page has ended */

	/* Of the current page. */
	struct kube_request request; /* the caller's, for its on_done */
	struct json_split *split;
	size_t items;
	bool page_ended;
	int refusal; /* from the handler or the splitter; trying again would not help */
	struct error cause;
};

/*
 * Asks for the next page of the request's path, which may have a query. Its on_done gets an error
 * also for a page that the handler refuses, and -EBADMSG for a reply that is not a whole list.
 */
struct kube_call *pager_send(struct pager *pager, struct kube_client *client,
			     const struct kube_request *request);

/* Frees all that it holds. The next page is the first again. */
void pager_reset(struct pager *pager);
