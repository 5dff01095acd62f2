/* The Eviction API: one request, and what its reply means. */
#pragma once

#include <stdint.h>

#include "kube/client.h"
#include "model/pod.h"
#include "policy/departures.h"

/*
 * The pod's UID is a precondition, so a successor of the same name is never hit. With
 * `if_unchanged` so is its version: for when `pod` may be out of date, and protected by now.
 */
struct kube_call *kube_evict(struct kube_client *client, const struct pod *pod, int64_t grace_s,
			     bool if_unchanged,
			     void (*on_done)(void *context, const struct kube_reply *reply),
			     void *context);

/* By the reply's code and details, never by its wording. */
enum answer kube_eviction_answer(const struct kube_reply *reply);

/* Whether the pod may have been refused only because it is gone. A lookup then tells. */
bool kube_eviction_needs_lookup(const struct kube_reply *reply);

struct kube_call *kube_lookup_pod(struct kube_client *client, const struct pod *pod,
				  void (*on_done)(void *context, const struct kube_reply *reply),
				  void *context);

/* False also if the lookup failed. */
bool kube_pod_is_gone(const struct kube_reply *lookup, const struct pod *pod);
