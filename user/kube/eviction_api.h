/* The Eviction API: one request, and what its reply means. */
#pragma once

#include "kube/client.h"
#include "policy/departures.h"

/* Set the first two, and zero the rest. To end it, cancel `call` and free `message`. */
struct eviction_call {
	struct kube_client *client;
	const struct pod *pod;

	/* The eviction, then any lookup of the pod. NULL once `answer` is final. */
	struct kube_call *call;
	char *message; /* the server's; NULL until the eviction is answered */
	enum answer answer;
	unsigned retry_after_s;
};

/*
 * The pod's UID is a precondition, so a successor of the same name is never hit. So is `version`,
 * unless it is NULL: give it when the pod may be out of date, and protected by now.
 */
void kube_evict(struct eviction_call *eviction, int64_t grace_s, const char *version);
