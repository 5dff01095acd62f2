/* What is kept of a Node object. Strings are never NULL: a missing one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/pod.h"
#include "model/resources.h"

struct taint {
	char *key;
	char *value;
	char *effect;
	char *json; /* the whole entry as the server sent it, to be written back unchanged */
};

struct node {
	struct arena arena; /* owns all that the rest points to */
	char *name;
	char *uid;
	char *resource_version;
	struct label *labels;
	size_t label_count;
	struct taint *taints;
	size_t taint_count;
	struct resources allocatable;
	char *address; /* the first InternalIP, else ExternalIP */
	char *hostname;
	uint16_t kubelet_port; /* 0 if it is missing */
	bool unschedulable;    /* cordoned */
	bool not_ready;	       /* has a Ready condition that is not True */
	bool unreachable;      /* that condition is Unknown */
};
