/* What the agent keeps of a Pod object. Strings are NULL only where that is said. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "model/resources.h"

#define INODE_LIMIT_ANNOTATION "nodetally/inode-limit"
#define BYTES_LIMIT_ANNOTATION "nodetally/bytes-limit"

enum qos_class {
	QOS_BEST_EFFORT,
	QOS_BURSTABLE,
	QOS_GUARANTEED,
};

struct label {
	char *key;
	char *value;
};

/* NULL if there is no such label. */
static inline const char *label_value(const struct label *labels, size_t count, const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (streq(labels[i].key, key))
			return labels[i].value;
	return NULL;
}

/*
 * The owner reference with `controller: true`. All NULL if there is none. Whoever makes a pod can
 * write any. The control plane corrects a false one only if it serves that `api_version`.
 */
struct controller {
	char *api_version;
	char *kind;
	char *name;
	char *uid;
};

struct pod {
	struct arena arena; /* owns all that the rest points to */
	char *namespace;
	char *name;
	char *uid;
	char *resource_version;
	char *host_uid; /* in cgroup and directory names: a mirror pod's config hash, else `uid` */
	struct controller controller;
	struct label *labels;
	size_t label_count;
	bool labels_unknown; /* they were too large to keep */
	char *inode_limit;   /* the annotation nodetally/inode-limit as written, or NULL */
	char *bytes_limit;   /* likewise nodetally/bytes-limit */
	struct strings ephemeral_volumes; /* the names of its generic ephemeral volumes */
	struct strings claims;	    /* the PersistentVolumeClaims that it names, and may write to */
	struct label *claim_mounts; /* a mount path to its claim; to "" if any container has no such
				       claim there */
	size_t claim_mount_count;
	struct strings images; /* of its containers and image volumes, as it spells them */

	int32_t priority;
	enum qos_class qos;
	bool mirror;	  /* of a static pod, as the kubelet has confirmed */
	bool finished;	  /* phase Succeeded or Failed */
	bool terminating; /* has a deletionTimestamp */
	bool disrupted;	  /* condition DisruptionTarget: we or the kubelet have begun to evict it */
	int64_t grace_s;  /* deletionGracePeriodSeconds, else terminationGracePeriodSeconds */

	struct resources requests; /* by the scheduler's formula for a bound pod */
};
