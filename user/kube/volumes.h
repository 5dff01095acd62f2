/* Learns which of the pods' generic ephemeral volumes go with their pod, and where they are. */
#pragma once

#include "kube/view.h"

/*
 * `place` is a host path, or a mount point relative to the pod's kubelet directory. It is `lent`
 * if another pod may write to its claim, and is found again when that begins.
 */
typedef void volume_found(const char *pod_uid, const char *place, bool lent, void *context);

/* The pod is no longer listed. It is called for each of its volumes. */
typedef void volume_lost(const char *pod_uid, void *context);

struct kube_volumes;

struct kube_volumes *volumes_create(struct kube_client *client, const struct kube_view *view,
				    volume_found *found, volume_lost *lost, void *context);
void volumes_free(struct kube_volumes *volumes); /* takes NULL */

/* Two requests for each such volume, once. Call it after each kube_tick, and every second. */
void volumes_tick(struct kube_volumes *volumes, uint64_t now_ms);

/* Whether some volume of a listed pod has yet to get its first answer. */
bool volumes_pending(const struct kube_volumes *volumes);
