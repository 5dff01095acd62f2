/*
 * The pods on the node, their cgroups, and when to search for each one's directories: often while
 * it is starting, and seldom after that.
 */
#pragma once

#include "host/cgroups.h"
#include "ledger/pod_volumes.h"

struct pod_cgroup {
	uint64_t id;
	char *path;
	bool has_ended; /* it is forgotten at the pod's next search */
	bool lacks_layer;
	bool is_container;
	struct arena arena; /* holds `writable` */
	struct writable_mount *writable;
	size_t writable_count;
};

/* Lasts while the pod has a cgroup or a listed volume, either of which may come first. */
struct known_pod {
	UT_hash_handle hh;	       /* by the account's id */
	struct known_pod *prev, *next; /* in `due`, while it has a `due_ms` */
	struct account *account;
	struct pod_cgroup *cgroups;
	size_t cgroup_count;
	uint64_t changed_ms; /* when it last got a cgroup; 0 if it has had these since before us */
	uint64_t due_ms;     /* of its next search; 0 when there is nothing left to find */
	bool only_layers;    /* are left for that search to find */
	bool reported;	     /* that a layer is missing */
};

struct known_pods {
	int cgroups_fd;
	struct pod_volumes *volumes;

	struct known_pod *table;
	struct known_pod *due; /* the earliest first */
	uint64_t first_search_ms;
	uint64_t arrivals; /* of pods' own cgroups, ever */
	bool warned;
};

void known_pods_close(struct known_pods *pods);

struct known_pod *known_pod_find(const struct known_pods *pods, const char *uid);

/* The pod's own cgroup, or a container's. It `is_new` unless it was there before the agent. */
void known_pod_add_cgroup(struct known_pods *pods, struct account *account,
			  const struct cgroup_node *node, bool is_container, bool is_new,
			  uint64_t now_ms);

/* Any cgroup of the pod, which its account counts no more. */
void known_pod_end_cgroup(struct known_pods *pods, const struct account *account, uint64_t id,
			  uint64_t now_ms);

/* See ledger_add_volume() and ledger_drop_volumes(). */
void known_pod_add_volume(struct known_pods *pods, struct account *account, const char *place,
			  bool lent, uint64_t now_ms);
void known_pod_drop_volumes(struct known_pods *pods, const struct account *account,
			    uint64_t now_ms);

/* The cgroups of its containers, for the caller to free. */
char **known_pod_containers(const struct known_pods *pods, const char *uid, size_t *count);

/* Whether it has got a cgroup after `since_ms`, and a container's layer has yet to be found. */
bool known_pod_awaits_layer(const struct known_pods *pods, const char *uid, uint64_t since_ms);

/* Whether a pod that has a cgroup has had the volume with this id as a writable mount. */
bool known_pods_mount(const struct known_pods *pods, const char *volume_id);

/* When the next pod is to be sought or forgotten; UINT64_MAX if none is. */
uint64_t known_pods_due_ms(const struct known_pods *pods);

/*
 * Adds the pods that are due to the job, and forgets those that have ended. With `anew`, layers
 * that have been found are sought again.
 */
void known_pods_seek(struct known_pods *pods, struct search_job *job, bool anew, uint64_t now_ms);

/* Takes what that job found, and lends the volumes that another pod turns out to reach. */
void known_pods_take_found(struct known_pods *pods, const struct search_job *job, uint64_t now_ms);
