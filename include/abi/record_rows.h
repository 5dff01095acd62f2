/*
 * The layout of what the agent remembers: pinned maps that no BPF program touches. A change to any
 * struct here needs a new NT_RECORD_VERSION: see "Upgrades" in docs/maps.md. Times are milliseconds
 * on the monotonic clock, which like the pins starts anew at boot.
 */
#pragma once

#include <linux/types.h>

#define NT_RECORD_VERSION 1

#define NT_TRACKS     32768
#define NT_GAUGES     8
#define NT_DEPARTURES 4096

/* Eight instants for each period from one tick to 2^24 ticks, which is 6 days. Half are shared. */
#define NT_TICK_MS  32
#define NT_LEVELS   24
#define NT_INSTANTS (4 * NT_LEVELS + 8)

/* What a holder has gained in all, by creating and freeing alone. It has not changed since. */
struct nt_series {
	__u64 at_ms;
	__s64 gained;
	__s64 past[NT_INSTANTS]; /* growth/series.c says which instant is where */
};

/* A part of a series that no agent watched: from birth times, or from while none ran. */
struct nt_guess {
	__s64 gain;
	__s64 gained; /* of the series at `until_ms` */
	union {
		__u64 created; /* inodes: by the holder's tasks, by then */
		__u64 freed;   /* bytes: what it has freed since then */
	};
	__u64 until_ms;
	__u64 expires_ms;
};

/* A holder's share in a climb that still counts against it. */
struct nt_blame {
	__u64 gain;
	__s64 floor; /* nothing is left of it once `gained` is down to this */
	__u32 span_ms;
	_Bool lasting;	 /* it was evicted for this, so it counts under a soft threshold too */
	_Bool spared;	 /* it keeps the blame from others, but is no reason to evict */
	_Bool real_only; /* it would not be kept on the node without its observed pods */
};

/* A pod that would have been evicted, had its namespace been enforced. */
struct nt_observed {
	__u64 since_ms;
	__u64 own, elsewhere; /* what it had then, less the deleted files that it kept open */
	__u64 limit;  /* that it would have gone for; 0 if it was another trigger or gauge */
	__u8 trigger; /* while that lasts: 1 hard, 2 soft, 3 limit */
	_Bool climbs; /* it is named for a climb */
	_Bool writes; /* elsewhere */
};

enum nt_bound_kind {
	NT_BOUND_POD,
	NT_BOUND_CGROUP,
	NT_BOUND_WORKLOAD, /* for its pods to come */
	NT_BOUND_QUOTA,	   /* a pod that has been at its inode limit */
};

enum nt_bound_stage {
	NT_BOUND_WATCHED, /* a pod that is no replacement, or a workload whose gain is added up */
	NT_BOUND_CONTAINED,
	NT_BOUND_RELEASED, /* `hard` has ended but not the pressure, or it is a new version */
};

#define NT_BOUND_QUOTA_PART 2

/* What containment remembers of one part of a holder or a workload. Amounts are in inodes. */
struct nt_bound {
	__u64 owner;	  /* its whole key */
	__u64 workload;	  /* of a pod that is contained; or 0 */
	__u64 since_ms;	  /* in this stage */
	__s64 room;	  /* what it has freed since then, less what it has made */
	__u64 held;	  /* at the last sample; of a workload, the most that its leakers had */
	__u64 settle_ms;  /* when a room below zero is raised to zero; 0 once that is done */
	__u64 waiting_ms; /* since when a pod's eviction has had no reply, or a cgroup no check */
	__u64 list;	  /* stands for the --contain-cgroups that a cgroup was last seen in */
	__u64 heir;	  /* the cgroup that has what it left when it last ended; or 0 */
	__u64 left;	  /* how much that is */
	__u64 volume;	  /* the key of the one that it last added to; or 0 */
	__u64 free;	  /* of the gauge, in its unit, when this stage began */
	__u64 gain;	  /* the climb that it was contained for, likewise */
	__u64 span_ms;
	__u64 version;	/* of a workload: that of the pod that was last contained, or released */
	__u64 trial;	/* what a new version may gain, in the gauge's unit; else 0 */
	__u64 limit;	/* the quota */
	__u64 refused;	/* creates, for the quota */
	__u64 until_ms; /* it is shown as at its limit until then */
	__u8 kind, stage;
	__u8 gauge;	 /* whose `hard` it is contained under: that of bytes, on XFS */
	__u8 part;	 /* NT_PART_OWN, NT_PART_ELSEWHERE or NT_BOUND_QUOTA_PART */
	_Bool enforced;	 /* --enforce-namespaces allowed it when its pod was last known */
	_Bool active;	 /* the kernel was told to refuse */
	_Bool has_ended; /* a pod of the workload has, in this stage */
	char path[640];	 /* of a cgroup, cut if need be: it is named while it does not exist */
};

#define NT_TRACK_EVICTED  1 /* by us */
#define NT_TRACK_UNDATED  2 /* birth times have yet to be read */
#define NT_TRACK_VOLUME	  4
#define NT_TRACK_OBSERVED 8  /* its pod has an NT_PART_OBSERVED */
#define NT_TRACK_CAPPED	  16 /* at some time, so a peak of it may be our doing */

enum nt_part {
	NT_PART_OWN,	      /* what evicting the pod would free */
	NT_PART_ELSEWHERE,    /* what it would not; all that a cgroup has */
	NT_PART_ENDED,	      /* the past of a workload's pods that have ended */
	NT_PART_UNATTRIBUTED, /* of the gauge */
	NT_PART_USED,	      /* likewise */
	NT_PART_LEFT,	      /* likewise: what ended writers have left in volumes */
	NT_PART_OBSERVED,     /* it has `observed`, and no series */
	NT_PART_BOUND,	      /* likewise `bound` */
};

/* nt_record: one part of one holder on one gauge. With the map's own header it takes 1 KiB. */
struct nt_track {
	union {
		struct nt_series series;
		struct nt_observed observed;
		struct nt_bound bound;
	};
	__u64 held;
	__u64 workload; /* a hash of its name; 0 for none */
	struct nt_guess guess;
	struct nt_blame blame;
	__u8 gauge; /* 0 is the inodes of nodefs, 1 those of imagefs */
	__u8 part;
	__u8 flags;
	char holder[29]; /* for people: the end of a pod's UID, or of a cgroup's path */
};

struct nt_timer {
	__u64 setting; /* stands for the threshold that it ran under */
	__u64 since_ms;
	__u64 last_under_ms;
	_Bool met;
	_Bool fired;  /* from then on it takes the minimum reclaim to clear it */
	_Bool unseen; /* the threshold was crossed while no agent watched */
};

/* Both signals, nodefs and imagefs, apply to nodefs while there is no imagefs. */
struct nt_pressure {
	struct nt_timer hard[2];
	struct nt_timer soft[2];
	__u64 last_met_ms;	/* 0 for never */
	__u64 walk_deadline_ms; /* 0 while no walk is being waited for */
	__u64 leap_deadline_ms; /* 0 while no leap is being waited for */
	__u64 leap_undone_free; /* with so much free, that wait is over */
	__u64 leap_judged_ms;	/* when the last such wait ended */
	__u64 leap_late_ms;	/* and how long after its deadline that was */
};

/* nt_gauges: by the gauge's number. Four rows on are its timers as they run without observed pods.
 */
struct nt_gauge {
	__u32 version; /* first in every version */
	__u64 sampled_ms;
	struct nt_pressure pressure;
};

/* Why a pod is thought to be leaving. */
enum nt_sign {
	NT_SIGN_NONE,
	NT_SIGN_REQUESTED, /* by us; the watch has not shown it yet */
	NT_SIGN_DISRUPTED,
	NT_SIGN_TERMINATING,
	NT_SIGN_UNLISTED,
};

/* nt_departures: a pod that is leaving, or that the API server would not let go. */
struct nt_departure {
	enum nt_sign sign;
	_Bool requested;
	_Bool refused;
	_Bool refused_by_budget;
	__s64 requested_grace_s;
	__u64 grace_end_ms;
	__u64 deadline_ms; /* after which it is stuck */
	__u64 mark;	   /* a count under this is a fall */
	__u64 retry_at_ms;
};

/* nt_backoffs: a controller that has lost a pod to the limit. Key 0 is the API server. */
struct nt_backoff {
	__u64 period_ms;
	__u64 until_ms;
};
