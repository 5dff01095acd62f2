/* /v1/rank as structs. It may come from another version, so a missing member is 0 or "". */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "cli/containment_view.h"
#include "model/room.h"
#include "model/snapshot.h"

struct rank_climb {
	int64_t gain; /* 0 if there is no climb */
	double seconds;
	int64_t pods;
};

struct rank_identity {
	const char *key;  /* a pod's UID, or a cgroup's path, which starts with a slash, or
			     "volume:PATH" */
	const char *name; /* "namespace/pod", "pod UID", a cgroup's path or "volume PATH" */
	bool is_pod;
};

/* What a pod or cgroup holds on one gauge. */
struct rank_holder {
	struct rank_identity id;
	const char *workload; /* "Deployment/web", or NULL */
	int64_t rank;
	int64_t amount; /* in all locations */
	int64_t elsewhere;
	int64_t reclaimable;
	int64_t rate;
	struct rank_climb climb; /* with its replicas */
	struct rank_climb own_climb;
	const char *largest_dir;
	const char *largest_dir_location;
	int64_t largest_dir_amount;
	const char *growing_in; /* "app: /tmp, written by sh", or NULL */
	bool would_go;
	bool is_cause;
	bool is_victim;
	const char *reason;
	const char *explanation;
	struct containment_view containment;
};

struct rank_cpu_holder {
	struct rank_identity id;
	double seconds;
	double requested_cores;
	bool has_waits; /* an older agent has none, nor has every kernel */
	double wait_seconds, throttled_seconds;
};

struct rank_volume {
	struct rank_cpu_holder holder; /* which has no CPU */
	const char *claim;	       /* "namespace/name", or "" */
	const char *writers;	       /* in words */
	const char *growing_in;	       /* as for a holder */
	int64_t amount;
	int64_t rate;
	struct rank_climb climb;
	const char *blame;
	bool is_cause;
};

struct rank_images {
	bool known; /* an older agent does not tell them from other unattributed files */
	bool complete;
	int64_t in_use;
	int64_t unused;
};

/* One resource on one filesystem. */
struct rank_gauge {
	const struct json_t *json;
	struct rank_climb cause_climb;
	enum fs_resource resource;
	const char *name;
	const char *type;
	const char *path;
	bool counted;
	bool has_victim;
	bool victim_observed; /* it is left alone */
	bool routine;  /* its pressure is only from unused images that the kubelet will remove */
	bool eventful; /* the summary has more to say than how much is free */
	struct room room;
	struct rank_images images;
	int64_t unattributed; /* without volumes, or images if they are known */
	int64_t rate;
	double hard_seconds; /* until that threshold; 0 if it is crossed, or not in sight */
	double kubelet_seconds;
	const char *pressure;
	const char *summary;
	const char *threshold_summary;
	struct rank_holder *holders;
	size_t holder_count;
	const struct rank_holder **contained; /* or would be, or cannot be; the gravest first */
	size_t contained_count;
	struct rank_volume *volumes;
	size_t volume_count;
};

struct rank_reply {
	struct json_t *json; /* this and the arena own all that the rest points to */
	struct arena arena;
	const char *node;
	const char *caveat;    /* why the figures may be wrong, or NULL */
	struct buffer enforce; /* "evict,taint" */
	struct buffer taints;  /* "KEY, KEY (wanted)" */
	bool evicts;
	const char *contain_problem; /* why it cannot contain although it is asked to, or "" */
	int64_t monotonic_ms;
	double cpu_usage;	   /* from 0 to 1; negative if it is not known */
	struct rank_gauge *gauges; /* each filesystem's inodes, then its bytes */
	size_t gauge_count;
	struct room run[FS_RESOURCES];
	struct rank_cpu_holder *cpu_holders; /* every pod and cgroup */
	size_t cpu_holder_count;
};

/* Returns 0, or -EBADMSG if `text` is not a ranking. */
int rank_reply_decode(const struct buffer *text, struct rank_reply *out);
void rank_reply_free(struct rank_reply *reply); /* for AUTO; takes a zeroed reply */
