/* The agent's own Node and the pods bound to it, kept current by list and watch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kube/client.h"
#include "kube/reflector.h"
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

/* Of both watches together. All zero for a NULL view. */
struct reflector_status view_status(const struct kube_view *view);

/* The pods' watch is running, and has not been silent for longer than a live one would be. */
bool view_pods_fresh(const struct kube_view *view, uint64_t now_ms);

/* For a caller that cannot do without fresh pods. It costs a list whenever the watch is silent. */
void view_keep_pods_fresh(struct kube_view *view, uint64_t now_ms);

/* What the functions below return is valid until the next kube_tick. */

/* NULL if there is none. A pod that could not be decoded is left out, and counted as skipped. */
const struct pod *view_pod(const struct kube_view *view, const char *host_uid);

/* for (pod = NULL; (pod = view_next_pod(view, pod));) */
const struct pod *view_next_pod(const struct kube_view *view, const struct pod *previous);

/* The sum over unfinished pods. Never NULL. */
const struct resources *view_requested(struct kube_view *view);

/* NULL until it is seen, once it is deleted, and for a NULL view. */
const struct node *view_node(const struct kube_view *view);
