/*
 * The limits of the Namespaces that have pods on this node. Each is read when its first pod comes,
 * and one watch brings the changes. They are never listed, so their number costs nothing.
 */
#pragma once

#include "kube/view.h"
#include "model/snapshot.h"

/* For so long after it was asked for, a Namespace is `current`. */
#define NAMESPACE_CURRENT_MS 5000

struct kube_namespaces;

struct kube_namespaces *namespaces_create(struct kube_client *client, const struct kube_view *view);
void namespaces_free(struct kube_namespaces *namespaces); /* takes NULL */

/* Call it after each view_tick, and within the milliseconds that it returns. */
unsigned namespaces_tick(struct kube_namespaces *namespaces, uint64_t now_ms);

/* Rises whenever one has been read. 0 for NULL. */
uint64_t namespaces_changes(const struct kube_namespaces *namespaces);

/* Valid until the next tick of this or of the client. Never NULL. */
const struct namespace_limits *namespaces_limits(struct kube_namespaces *namespaces,
						 const char *name, uint64_t now_ms);

/* Has it read again, since a watch can be down, silent or behind. */
void namespaces_confirm(struct kube_namespaces *namespaces, const char *name, uint64_t now_ms);
