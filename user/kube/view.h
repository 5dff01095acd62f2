/* The agent's own Node and the pods bound to it, kept current by list and watch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kube/client.h"
#include "model/node.h"
#include "model/pod.h"

/*
 * A pod can be megabytes of labels and stay within the limits for one object. Such pods share one
 * allowance, so that many of them neither use up the agent's memory nor crowd out an ordinary pod.
 * Past that, or past those limits, a pod is kept without its large parts.
 */
#define VIEW_BULKY_POD_BYTES (16 << 10)
#define VIEW_BULK_MAX_BYTES  (8 << 20)

struct kube_view;

struct kube_view *view_create(struct kube_client *client, const char *node_name);
void view_free(struct kube_view *view);

/* Starts what requests are due. Call it after each kube_tick, and within the ms that it returns. */
unsigned view_tick(struct kube_view *view, uint64_t now_ms);

/* Both lists have been read whole at least once. */
bool view_synced(const struct kube_view *view);

/* Synced, and both watches are running now. Otherwise the view may be out of date. */
bool view_healthy(const struct kube_view *view);

/* The pods' watch is running, and has not been silent for longer than a live one would be. */
bool view_pods_fresh(const struct kube_view *view, uint64_t now_ms);

/* For a caller that cannot do without fresh pods. It costs a list whenever the watch is silent. */
void view_keep_pods_fresh(struct kube_view *view, uint64_t now_ms);

/* Why it is not healthy, in one line; else NULL. Already logged. */
const char *view_problem(const struct kube_view *view);

/* Rises whenever a pod or the Node changes. */
uint64_t view_generation(const struct kube_view *view);

/* What the functions below return is valid until the next kube_tick. */

/* NULL if there is none. A pod that could not be decoded is left out, and counted below. */
const struct pod *view_pod(const struct kube_view *view, const char *host_uid);

/* for (pod = NULL; (pod = view_next_pod(view, pod));) */
const struct pod *view_next_pod(const struct kube_view *view, const struct pod *previous);

/* Objects and watch events left out or trimmed so far, as too large or not decodable. */
uint64_t view_skipped(const struct kube_view *view);

/* The sum over unfinished pods. Never NULL. */
const struct resources *view_requested(struct kube_view *view);

/* NULL until it is seen, and once it is deleted. */
const struct node *view_node(const struct kube_view *view);
