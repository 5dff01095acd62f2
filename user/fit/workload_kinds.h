/* The kinds of object that make pods. */
#pragma once

/* Each list ends with NULL. */
struct workload_kind {
	const char *name;
	const char *path[6];	     /* the keys that lead to its pod spec */
	const char *group;	     /* of the API */
	const char *resources[3];    /* what is written there on the way to its pods */
	const char *added_labels[6]; /* the keys that its controller sets on them */
};

/* The last has no name, and stands for custom resources. */
extern const struct workload_kind workload_kinds[];
