/* The node at one moment: all that policy and the views may know. Every pointer is borrowed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/record_rows.h"
#include "model/pod.h"

enum fs_role {
	FS_NODE,
	FS_IMAGE,
	FS_ROLES,
};

enum fs_resource {
	FS_INODES,
	FS_BYTES,
	FS_RESOURCES,
};

/* A gauge is one resource on one filesystem. The record stores these numbers. */
enum gauge_id {
	NODE_INODES,
	IMAGE_INODES,
	NODE_BYTES,
	IMAGE_BYTES,
	GAUGES,
};

/* Where a holder's files are. Evicting a pod gives back all but LOCATION_ELSEWHERE. */
enum location {
	LOCATION_LAYER,
	LOCATION_EMPTYDIR,
	LOCATION_LOGS,
	LOCATION_OTHER,
	LOCATION_ELSEWHERE,
	LOCATIONS,
};

enum loss_reason {
	LOSS_RECURSION,	   /* the kernel skipped a program, and every backup for it */
	LOSS_INODES_FULL,  /* no room in nt_inodes */
	LOSS_OWNERS_FULL,  /* no free slot in nt_owners */
	LOSS_CGROUPS_FULL, /* no room in nt_cgroups */
	LOSS_CONTENTION,   /* a program ran out of retries */
	LOSS_WALK,	   /* a directory could not be read to its end */
	LOSS_REASONS,
};

/* What evicting a holder would free is followed and judged apart from what it would not. */
enum part {
	PART_OWN,
	PART_ELSEWHERE,
	PARTS,
};

/* By creating and freeing alone: neither a walk nor a change of owner is a gain. */
struct growth {
	int64_t gained;		      /* since the last snapshot */
	uint64_t freed;		      /* bytes of a holder: meanwhile, whatever it also wrote */
	const struct nt_track *track; /* from the record; NULL if it never had anything */
};

/* Net gains, for the views. */
struct trend {
	int64_t growth; /* in the last five minutes */
	int64_t rate;	/* in the last second */
};

/* Gains of bytes at one stroke: see growth/leap.h. */
struct leaps {
	uint64_t last_ms;   /* 0 for never */
	double steady_rate; /* of use without them, a second */
};

/* The searches for deleted files that others keep open. Times are 0 for never. */
struct open_search {
	bool possible;
	uint64_t began_ms, ended_ms; /* of the last whole one */
	uint64_t running_ms;	     /* when the one under way began */
	bool failing;		     /* the last one could not list the processes */
};

/* How soon another is wanted. */
enum search_need {
	SEARCH_NONE,
	SEARCH_ROUTINE,
	SEARCH_SOON, /* a threshold or a limit is near */
	SEARCH_NOW,  /* a victim waits for it */
};

/* Amounts are in the gauge's own unit, here and wherever one is meant. */
struct gauge {
	bool present;	  /* false for imagefs while the layers are on nodefs */
	bool counted;	  /* if not, only statfs figures are valid */
	bool blocks_full; /* XFS whose inode total has shrunk for want of free blocks */
	bool counts_anew; /* they do not follow on from the last snapshot's, or the last agent's */
	bool projected;	  /* it is as it would be without the observed pods */
	bool exact;	  /* bytes: the exact hooks are attached */
	const char *problem; /* why a type that can be counted is not, for now; else NULL */
	const char *type;    /* "ext4" */
	const char *path;    /* a host path on it */
	uint64_t total;
	uint64_t free;	       /* as the kubelet sees it */
	uint64_t reserved;     /* not in use, and yet not `free`: blocks kept for root */
	uint64_t inode_bytes;  /* bytes on XFS: what one inode takes of them */
	uint64_t unattributed; /* in use, and in no holder's count */
	struct growth used_growth;
	struct growth unattributed_growth;
	struct growth
		left_growth;  /* the record's alone: of what ended writers have left in volumes */
	struct leaps leaps;   /* the record's too */
	uint64_t error_bound; /* how far any holder's count may be too high, for now */
	uint64_t lag;	      /* how far any may be behind, either way, until a writeback */
	struct open_search search;

	/* The part of what the images hold that no container has mounted. */
	uint64_t images_unused;
	uint64_t images_unused_most; /* more, while some of them have yet to be taken in */
};

/* Where one part of a holding is growing, from samples taken in the kernel. Text is any bytes. */
struct spot {
	const char *host_path; /* a directory; for bytes, maybe the one file that grows */
	const char *container; /* NULL unless a container of this pod is known to have it mounted */
	const char *path;      /* as that container sees it; NULL likewise */
	const char *command;   /* of the process that writes there, or NULL */
};

/* The deleted files that a holder keeps open, and that their maker has closed. */
struct kept {
	uint64_t files;
	uint64_t amount;	    /* a part of holding_elsewhere() */
	const struct holder *maker; /* of the most, among those that are still holders; or NULL */
	uint64_t of_maker;	    /* how much of the amount was that one's */
};

/* What one holder has on one gauge. */
struct holding {
	uint64_t amount[LOCATIONS];
	uint64_t metadata[PARTS]; /* bytes on XFS: those of the inodes, which `du` leaves out */
	uint64_t spare[PARTS]; /* bytes on XFS: set aside past the ends of files. Held, but no gain
				*/
	uint64_t in_volumes;   /* the part of holding_elsewhere() that a volume's holding has too */
	uint64_t created;      /* inodes only */
	uint64_t hidden[PARTS]; /* how much more it may have, for which a full map had no room */
	struct growth growth[PARTS];
	const struct spot *spots[PARTS]; /* NULL where none is known */
	struct kept kept;
	uint64_t kept_by_others[PARTS]; /* what was its own, and is now in others' `kept` */
	uint64_t undated_ms; /* from the record: it wants the birth times from before then; or 0 */
	const char *largest_dir; /* host path of a pod's fullest directory, or NULL */
	uint64_t largest_dir_amount;
	enum location largest_dir_location;
};

/* Only a pod holds anything but LOCATION_ELSEWHERE. */
enum holder_kind {
	HOLDER_POD,
	HOLDER_CGROUP, /* outside pods */
	HOLDER_IMAGES, /* all of them as one, whose id is IMAGES_ID */
	HOLDER_VOLUME, /* its id is VOLUME_ID_PREFIX and its path */
};

#define IMAGES_ID	 "images"
#define VOLUME_ID_PREFIX "volume:"

/* A pod that can write to a volume, or a pod or cgroup that has files in it. */
struct volume_writer {
	const struct holder *holder;
	uint64_t amount[GAUGES];
};

/*
 * A directory of the host that pods write to and that outlasts them: a hostPath, or a persistent
 * volume on a counted filesystem. It holds, and gains, all that is in it. What a living writer made
 * there is that writer's `elsewhere` as well, so only these two overlap among holders.
 */
struct volume {
	const char *path;  /* on the host */
	const char *claim; /* "namespace/name" of its PersistentVolumeClaim, or NULL */
	const struct volume_writer *writers; /* in no particular order */
	size_t writer_count;
	const char
		*former_writers; /* "namespace/pod, ...": the last few that have ended; or NULL */
};

/* What the runtime can do about unused images. */
enum reclaim_state {
	RECLAIM_OFF,	   /* it is not to be asked */
	RECLAIM_READY,	   /* it is removing one, or would if it were asked */
	RECLAIM_UNABLE,	   /* for now: it is down, slow or refusing, or the images are too young */
	RECLAIM_EXHAUSTED, /* every image that is left is pinned or in use */
};

/* Whether the kernel can be made to refuse a holder new inodes. */
enum contain_state {
	CONTAIN_OFF,	/* it is not to be asked */
	CONTAIN_READY,	/* the self-test got its EDQUOT */
	CONTAIN_UNABLE, /* it is wanted, and this kernel cannot do it */
};

/* Whether a cgroup outside pods may be contained. */
enum standing {
	STANDING_UNLISTED,  /* --contain-cgroups does not name it */
	STANDING_VITAL,	    /* never, whatever the flags say */
	STANDING_UNCHECKED, /* it is listed, and what runs in it is not known yet */
	STANDING_LISTED,
};

/* The creates that the kernel has refused a holder. They outlast the agent. */
struct refusals {
	uint64_t for_limit;
	uint64_t for_pressure[FS_ROLES];
	uint64_t last_ms; /* of either kind; 0 for never */
};

/* What a pod's Namespace says of limits. */
struct namespace_limits {
	uint64_t limit[FS_RESOURCES];	 /* 0: none, or it is not valid */
	const char *fault[FS_RESOURCES]; /* why it is not; else NULL */
	bool pending;			 /* it has yet to be read */
	bool current;			 /* the API server has said so within the last seconds */
};

/*
 * When a cgroup is removed, its inodes and what it gained pass to its nearest
 * living ancestor. A pod is a holder while it has a cgroup or a directory that is not empty.
 */
struct holder {
	const char *id;	       /* a pod's host UID, or a cgroup's path: any bytes but NUL */
	uint64_t key;	       /* hash_text() of that */
	const struct pod *pod; /* NULL for a cgroup, and for a pod that the API does not list */
	const struct namespace_limits *namespace; /* of `pod`; may be NULL */
	const struct volume *volume;		  /* NULL unless it is one */
	enum holder_kind kind;
	bool running; /* has a cgroup */
	bool is_self; /* the agent runs in it */
	bool asked;   /* a request to evict it is waiting for its reply */
	bool walking; /* a first walk is under way, so its counts are still too low */
	uint64_t cpu_ns;
	uint64_t wait_ns, throttled_ns; /* as in struct nt_delay; only with `times_waits` */
	uint64_t quota; /* the inode limit that the kernel has for it, maybe from the last agent */
	struct refusals refusals;
	enum standing standing; /* of a cgroup */
	const char *vital_as;	/* with STANDING_VITAL: "the kubelet" */
	struct holding holdings[GAUGES];
};

/* A holder's last cgroup was removed, so what it has elsewhere is another's now. By `key`. */
struct transfer {
	uint64_t from;
	uint64_t to;		     /* 0: nobody's */
	uint64_t in_volumes[GAUGES]; /* so much of it stays with volumes */
};

/* Deleted files have passed to another holder. By `key`, which is 0 for nobody. */
struct handover {
	uint64_t from, to;
	enum part from_part, to_part;
	enum gauge_id gauge;
	struct nt_series deleted; /* gains each file when it was deleted, and ends at zero */
};

/*
 * When the inodes or the bytes of one pod directory or volume came. The series ends at zero. A
 * volume goes on wanting them, on each gauge, until they come for it.
 */
struct births {
	uint64_t holder;
	enum gauge_id gauge;
	struct nt_series series;
};

struct snapshot {
	uint64_t now_ms;
	struct gauge gauges[GAUGES];
	struct holder *holders; /* in no particular order */
	size_t holder_count;

	/* Since the last snapshot, for the record. */
	const struct transfer *transfers;
	size_t transfer_count;
	const struct handover *handovers;
	size_t handover_count;
	bool dated; /* the birth times that it wanted of pods have been read */
	const struct births *births;
	size_t births_count;

	bool searched;	  /* pods' directories have been looked for, which tells where imagefs is */
	bool seeded;	  /* the directories found at start have been walked */
	bool degraded;	  /* events were lost, and the repair has not ended */
	bool times_waits; /* the kernel records how long tasks wait for a CPU */
	uint64_t lost_events[LOSS_REASONS];
	uint64_t most_inodes; /* that can be tracked at once */

	bool clustered;	  /* false when standalone */
	bool pods_synced; /* the pod list has been read whole at least once */
	bool asking;	  /* some request for an eviction is waiting for its reply */
	enum reclaim_state reclaim;
	enum contain_state contain;
	const char *contain_problem; /* with CONTAIN_UNABLE: the cause and the remedy */
};

static inline enum gauge_id gauge_of(enum fs_resource resource, enum fs_role role)
{
	return resource * FS_ROLES + role;
}

static inline enum fs_resource gauge_resource(enum gauge_id id)
{
	return id / FS_ROLES;
}

static inline enum fs_role gauge_role(enum gauge_id id)
{
	return id % FS_ROLES;
}

static inline uint64_t gauge_used(const struct gauge *gauge)
{
	return gauge->total - gauge->free - gauge->reserved;
}

static inline uint64_t holding_elsewhere(const struct holding *holding)
{
	return holding->amount[LOCATION_ELSEWHERE] + holding->metadata[PART_ELSEWHERE];
}

static inline uint64_t holding_reclaimable(const struct holding *holding)
{
	uint64_t sum = holding->metadata[PART_OWN];

	for (int location = 0; location < LOCATION_ELSEWHERE; location++)
		sum += holding->amount[location];
	return sum;
}

/* The part of a volume that is in no pod's or cgroup's count. 0 for any other holder. */
static inline uint64_t volume_unowned(const struct holder *holder, enum gauge_id id)
{
	uint64_t left = holder->volume ? holding_elsewhere(&holder->holdings[id]) : 0;

	for (size_t i = 0; left && i < holder->volume->writer_count; i++)
		left -= left < holder->volume->writers[i].amount[id]
				? left
				: holder->volume->writers[i].amount[id];
	return left;
}

/* On all filesystems, as a limit counts it. */
static inline uint64_t holder_reclaimable(const struct holder *holder, enum fs_resource resource)
{
	uint64_t sum = 0;

	for (enum fs_role role = 0; role < FS_ROLES; role++)
		sum += holding_reclaimable(&holder->holdings[gauge_of(resource, role)]);
	return sum;
}

/* NULL if there is none with this `key`. */
static inline const struct holder *snapshot_holder(const struct snapshot *snapshot, uint64_t key)
{
	for (size_t i = 0; i < snapshot->holder_count; i++)
		if (snapshot->holders[i].key == key)
			return &snapshot->holders[i];
	return NULL;
}

/* Whether a pod is. Volumes are dated one by one, and may take long. */
static inline bool snapshot_is_undated(const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->holder_count; i++)
		for (enum gauge_id id = 0; id < GAUGES; id++)
			if (snapshot->holders[i].holdings[id].undated_ms &&
			    !snapshot->holders[i].volume)
				return true;
	return false;
}

static inline const char *fs_role_name(enum fs_role role)
{
	return role == FS_NODE ? "nodefs" : "imagefs";
}

static inline const char *fs_resource_name(enum fs_resource resource)
{
	return resource == FS_INODES ? "inodes" : "bytes";
}

static inline const char *location_name(enum location location)
{
	static const char *const names[LOCATIONS] = {
		"layer", "emptydir", "logs", "other", "elsewhere",
	};

	return names[location];
}

static inline const char *loss_reason_name(enum loss_reason reason)
{
	static const char *const names[LOSS_REASONS] = {
		"recursion", "inodes_full", "owners_full", "cgroups_full", "contention", "walk",
	};

	return names[reason];
}
