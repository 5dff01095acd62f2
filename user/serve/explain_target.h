/* What a target of `explain` names. It is compared with the holders' names, and never opened. */
#pragma once

#include "base/arena.h"
#include "model/verdict.h"

#define TARGET_MAX_BYTES 4096

struct object_name {
	const char *namespace, *kind, *name; /* the kind may be NULL */
};

/* Cuts NAMESPACE/NAME or NAMESPACE/KIND/NAME into its parts. False for any other form. */
bool target_parse_object(char *text, struct object_name *out);

/* As kubectl takes a kind: in any case, in the plural, or by its short name. NULL is any. */
bool target_is_kind(const char *typed, const char *kind);

/* "Deployment" for "deploy". A kind that Kubernetes itself does not have stays as it was typed. */
const char *target_kind_in_full(const char *typed);

struct target_match {
	const struct holder *holder;
	double score; /* how much it matters, for comparing replicas and nodes */
};

/*
 * The holders, worst first; the caller frees the array. A target is NAMESPACE/POD, else
 * NAMESPACE/WORKLOAD or NAMESPACE/CLAIM; NAMESPACE/KIND/NAME; the path of a cgroup, or one in a
 * volume; a pod's UID; or "images". An empty one is the cause on the gauge that matters most.
 */
struct target_match *target_find(const struct snapshot *snapshot, const struct verdict *verdict,
				 const char *target, size_t *count);

/* A few targets that do name something, nearest first. */
struct strings target_near(const struct snapshot *snapshot, const char *target,
			   struct arena *arena);
