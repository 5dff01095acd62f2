/*
 * What the eviction policy makes of one snapshot. The evictor, `rank`, logs, Events and metrics
 * all show this one verdict. It points into the snapshot, and is valid only as long as that is.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/util.h"
#include "model/cap.h"
#include "model/snapshot.h"

enum trigger {
	TRIGGER_NONE,
	TRIGGER_HARD,
	TRIGGER_SOFT,
	TRIGGER_LIMIT,
	TRIGGERS,
};

enum pressure {
	PRESSURE_NONE,
	PRESSURE_GRACE,	 /* a soft threshold is met, and its grace period is running */
	PRESSURE_ACTIVE, /* the hard or the soft trigger fires */
	PRESSURE_EASING, /* no threshold is met, and the transition period is running */
	PRESSURES,
};

/* How the kubelet's thresholds are known. */
enum kubelet_source {
	KUBELET_UNREAD,
	KUBELET_CONFIGZ,
	KUBELET_FILES, /* its command line, and the files that this names */
	KUBELET_FLAG,  /* ours */
	KUBELET_SOURCES,
};

/* Why nobody is evicted although a trigger fires. */
enum held_reason {
	HELD_NONE,
	HELD_NO_SUSPECT,  /* no pod that could be evicted is the cause */
	HELD_PROTECTED,	  /* the cause is a protected pod */
	HELD_BUDGET,	  /* a disruption budget has refused to let the cause go */
	HELD_REFUSED,	  /* the API server has refused or failed for another reason */
	HELD_BACKOFF,	  /* its controller has lately lost a pod to the limit, or is a DaemonSet */
	HELD_RECLAIMING,  /* enough is back, or on its way */
	HELD_EVICTING,	  /* a request is waiting for its reply */
	HELD_WALKING,	  /* some counts are still too low or lag, or the past is not known yet */
	HELD_NOT_SYNCED,  /* the pod list has never been read */
	HELD_STANDALONE,  /* there is no cluster */
	HELD_BLOCKS_FULL, /* XFS is short of blocks, not of inodes */
	HELD_NOT_COUNTED, /* a type of filesystem that we cannot count, or its programs failed */
	HELD_MAP_FULL,	  /* what the map had no room for may make another holder the cause */
	HELD_IMAGES,	  /* unused images go first */
	HELD_OBSERVED,	  /* nobody else would go, had the observed pods been evicted */
	HELD_CONTAINED,	  /* the cause can make no more inodes */
	HELD_REASONS,
};

/* What a holder's counts say, whether or not it can be evicted. */
enum blame {
	BLAME_QUIET,
	BLAME_SMALL,
	BLAME_OUTGROWN,
	BLAME_SPARED,
	/* For these it would go. */
	BLAME_GROWING,
	BLAME_WRITER,
	BLAME_DOMINANT,
	BLAME_FINISHED,
	BLAME_OVER_LIMIT,
	BLAMES,
};

/* What stands between a holder and an eviction, whatever its counts. */
enum obstacle {
	OBSTACLE_NONE,
	/* Protected. */
	OBSTACLE_SELF,
	OBSTACLE_STATIC,
	OBSTACLE_DAEMONSET,
	OBSTACLE_PRIORITY,
	OBSTACLE_NAMESPACE,
	OBSTACLE_LABEL,
	/* Out of reach. */
	OBSTACLE_BUDGET,
	OBSTACLE_REFUSED,
	OBSTACLE_BACKOFF,
	OBSTACLE_LEAVING,
	OBSTACLE_STUCK,
	OBSTACLE_UNLISTED,
	OBSTACLE_HOST,
	OBSTACLE_IMAGES,
	OBSTACLE_ELSEWHERE,
	OBSTACLE_VOLUME,
	OBSTACLES,
};

enum limit_source {
	LIMIT_OF_FLAG,
	LIMIT_OF_NAMESPACE,
	LIMIT_OF_POD,
};

/* A steady gain. All zero for none. */
struct climb {
	uint64_t gain;
	uint64_t span_ms;
	double rate; /* a second, in the later half of the span; 0 for a climb that has ended */
};

enum containment_state {
	CONTAINMENT_NONE,
	CONTAINMENT_OBSERVED, /* "would contain": the switch is off, or its namespace not enforced
			       */
	CONTAINMENT_UNABLE,   /* it would be, if the kernel could */
	CONTAINMENT_ACTIVE,
	CONTAINMENT_STATES,
};

/*
 * A holder that gets no more inodes: as a cause, or because it is at its limit. A pod that is well
 * under its limit has a cap, but none of these.
 */
struct containment {
	enum containment_state state;
	enum trigger trigger; /* hard or limit; hard if both */
	enum part part;	      /* where it gets none; PARTS for both */
	uint64_t since_ms;    /* the same for as long as it lasts, through restarts */
	struct climb climb;   /* under `hard`: that it, or its workload, was contained for */
};

/* One holder on one filesystem. */
struct holder_row {
	const struct holder *holder;
	const struct holding *holding;
	unsigned rank;	      /* from 1, among pods; 0 for a cgroup */
	uint64_t reclaimable; /* the lowest count that it can have; 0 for a cgroup */
	uint64_t limit;	      /* on what it has of this resource on all filesystems; 0 if none */
	enum limit_source limit_source;

	enum blame blame;
	const struct group *group; /* of its part that climbs more; NULL if it has had nothing */
	struct climb climb;	   /* of that part alone */
	bool over_limit;
	bool limit_stale; /* it goes for that once its Namespace has been read again */
	bool observed;	  /* it would be gone by now, if every namespace were enforced */

	enum obstacle obstacle;
	bool askable;	  /* nothing forbids a request to evict it now */
	bool asked;	  /* a first request is waiting for its reply, and is taken as granted */
	bool refused;	  /* lately, by the API server */
	bool backing_off; /* its controller has just lost a pod to the limit */

	struct containment containment;
};

/* One part of one holder. */
struct member {
	struct holder_row *row; /* NULL for what no holder is known to own */
	enum part part;
	const struct nt_track *track;
	uint64_t held;
	bool evicted;	    /* by us, or being asked for */
	bool contained;	    /* the kernel refuses it new inodes */
	bool rushes;	    /* with other replicas, it is taking the last of the room */
	bool unconfirmed;   /* it has a guessed past, which does not count */
	struct climb climb; /* now */
	struct climb blame; /* that, or one that is kept against it */
};

/* What is blamed as one: the same part of all the replicas of a workload, or of one holder. */
struct group {
	struct member *members; /* largest first */
	size_t count;
	const struct nt_track *ended; /* the past of replicas that are gone, or NULL */
	uint64_t held;
	struct climb climb;	   /* now, without the pods that we evicted */
	struct climb blame;	   /* with all that is kept against it */
	uint64_t evicted;	   /* the part of that which is against pods that we evicted */
	uint64_t pending;	   /* how much more it is, should a guess be confirmed */
	uint64_t least_blame;	   /* that a member needs to have had a part in it */
	const struct member *lead; /* the largest that had; one that can be evicted, if any can */
	bool spared;		   /* it has the blame of a cause, but none that a pod goes for */
	bool evictable;
	uint64_t overdraft;    /* what it has gained since it would have been contained */
	uint64_t contained_ms; /* when a member, or one that left files in it, last was; or 0 */
};

/* Who is behind the use of a filesystem. If there is a victim, it is that pod. */
struct cause {
	const struct holder_row *row; /* NULL: what no holder is known to own */
	const struct group *group;    /* NULL if it is not named for a climb */
	bool elsewhere;		      /* it is outside any pod's own directories */
	uint64_t amount;
	const struct growth *growth;
	const struct holder_row *writer; /* of a volume: the pod that fills it most, or NULL */
	const struct holder_row *volume; /* of a writer: the one where it has most, or NULL */
	uint64_t in_volume;		 /* how much that is */
};

/* A pod that an enforcing agent would have evicted, and that is left alone. */
struct observed {
	const struct holder_row *row;
	enum trigger trigger;
	struct cause cause;
	bool fresh; /* it would go in this very step. It stays listed while its trigger lasts */
};

/* Where the cause is growing, or last was. NULL if that is not known. */
static inline const struct spot *cause_spot(const struct cause *cause)
{
	return cause->row ? cause->row->holding->spots[cause->elsewhere ? PART_ELSEWHERE : PART_OWN]
			  : NULL;
}

/* The same for a holder that climbs or is over its limit. NULL for any other. */
static inline const struct spot *row_spot(const struct holder_row *row)
{
	if (row->over_limit)
		return row->holding->spots[PART_OWN];
	return row->group && row->climb.gain ? row->holding->spots[row->group->members->part]
					     : NULL;
}

/* The same for what a holder is contained in. */
static inline const struct spot *containment_spot(const struct holder_row *row)
{
	const struct spot *const *spots = row->holding->spots;

	return row->containment.part < PARTS ? spots[row->containment.part]
					     : spots[PART_OWN] ?: spots[PART_ELSEWHERE];
}

/* What it holds there. A limit is on the sum of the filesystems. */
static inline uint64_t containment_amount(const struct holder_row *row)
{
	enum part part = row->containment.part;

	if (row->containment.trigger == TRIGGER_LIMIT)
		return holder_reclaimable(row->holder, FS_INODES);
	return (part != PART_ELSEWHERE ? holding_reclaimable(row->holding) : 0) +
	       (part != PART_OWN ? holding_elsewhere(row->holding) : 0);
}

static inline uint64_t refusals_for(const struct refusals *refusals, enum trigger trigger)
{
	return trigger == TRIGGER_LIMIT
		       ? refusals->for_limit
		       : refusals->for_pressure[FS_NODE] + refusals->for_pressure[FS_IMAGE];
}

#define NEVER_MS UINT64_MAX

struct gauge_verdict {
	enum gauge_id id;
	const struct gauge *gauge; /* if it is not `present`, all that follows is empty */
	uint64_t now_ms;

	/* The pressure. Thresholds are amounts that must stay free, and 0 if off. */
	uint64_t total, free;
	enum pressure pressure;
	enum trigger trigger;
	uint64_t hard_threshold;
	uint64_t soft_threshold;
	uint64_t threshold;	/* the one that fires, or whose grace period is running */
	uint64_t shortfall;	/* that threshold plus minimum reclaim, minus free */
	uint64_t pressure_ms;	/* what is left of the grace period or the transition period */
	uint64_t exhaustion_ms; /* until none is free at the last second's rate, or never */
	uint64_t leap_ms;	/* what is left of the wait for a leap to be undone; or 0 */
	uint64_t late_ms;	/* how much older than it should be a leap was when it was judged */
	uint64_t unseen_ms;	/* when it was found crossed, if no agent saw that happen; or 0 */
	uint64_t contained_ms;	/* when the latest containment that is in force began; or 0 */
	bool hard;		/* a hard threshold fires, even if the trigger is the limit */
	bool contains;		/* a cause is contained, or was and a threshold is still met */
	bool routine;  /* a threshold is met only for images that the kubelet will remove */
	bool alarming; /* one is met otherwise, or was within the transition period */

	/* The kubelet's thresholds. Where it has none, the last three assume its default. */
	enum kubelet_source kubelet_source;
	bool hard_follows, soft_follows; /* ours come from these, and not from flags */
	uint64_t kubelet_hard, kubelet_soft;
	uint64_t kubelet_default;   /* the hard one that it ships with */
	uint64_t kubelet_threshold; /* the higher: there the node gets DiskPressure */
	uint64_t last_line;	    /* the hard one: there pods are killed at once */
	uint64_t size_line;	    /* that, or its default if lower: only there can size count */

	/*
	 * Every pod by rank, then the cgroups that hold anything here, largest first, then images,
	 * then volumes.
	 */
	struct holder_row *rows;
	size_t row_count;
	struct holder *absent; /* for the rows of contained cgroups that do not exist just now */
	struct arena arena;    /* has those */
	uint64_t returning;    /* held by leaving pods, and worth waiting for */
	uint64_t immovable;    /* what no eviction can give back */

	/* Unused images, as far as they count against the pressure. */
	uint64_t images_unused;
	bool images_cover;	     /* with what is returning, they would reach the threshold */
	bool kubelet_removes_images; /* as far as is known */

	/* The blame. */
	struct member *members;
	struct group *groups; /* by blame, greatest first */
	size_t group_count;
	struct group *volumes; /* likewise; they follow `groups` in one array */
	size_t volume_count;
	uint64_t need; /* the climb that a cause needs */
	double pace;   /* a second: what the climbs that matter add up to */
	struct cause cause;

	/*
	 * The action. While a trigger fires, exactly one of `held` and `victim` is set. A victim
	 * that is `observed` is only named.
	 */
	const struct holder_row *victim;
	int64_t victim_grace_s;
	uint64_t reclaim; /* how much the runtime is to free by removing unused images, or 0 */
	enum held_reason held;
	bool freeze;	   /* the victim is to be stopped until it is killed */
	bool free_spare;   /* XFS is to give back what it has set aside past the ends of files */
	bool wants_exact;  /* bytes: a threshold or a limit is so near that no count may lag */
	bool lag_holds;	   /* only the gauge's lag, or a leap, is in the way of a victim */
	bool search_holds; /* a victim waits for a search for deleted files that others keep open */
	enum search_need wants_search;

	/* The pods that would be gone by now, if every namespace were enforced. */
	struct observed *observed;
	size_t observed_count;
};

struct verdict {
	struct gauge_verdict gauges[GAUGES];
	const struct gauge_verdict *urgent; /* the one whose victim is evicted now, or NULL */
	bool wants_taint[FS_RESOURCES];	    /* a counted gauge is `alarming` */
	unsigned next_look_ms;		    /* how long it is safe not to look; a second at most */
	uint64_t alarm_lines[GAUGES];	    /* but look at once when less than this is free */

	/* All that the kernel is to enforce from now on. */
	struct cap *caps;
	size_t cap_count;
};

static inline bool obstacle_is_refusal(enum obstacle obstacle)
{
	return obstacle == OBSTACLE_BUDGET || obstacle == OBSTACLE_REFUSED;
}

static inline bool obstacle_is_protection(enum obstacle obstacle)
{
	return obstacle >= OBSTACLE_SELF && obstacle <= OBSTACLE_LABEL;
}

static inline bool obstacle_is_departure(enum obstacle obstacle)
{
	return obstacle == OBSTACLE_LEAVING || obstacle == OBSTACLE_STUCK;
}

/* A small climb says nothing of the future until it has lasted this long. */
#define CLIMB_LASTING_MS 20000

static inline bool climb_is_significant(const struct gauge_verdict *verdict,
					const struct climb *climb)
{
	return climb->gain >= verdict->need || climb->span_ms >= CLIMB_LASTING_MS;
}

static inline bool row_would_go(const struct holder_row *row)
{
	return row->blame >= BLAME_GROWING && !row->obstacle;
}

/* A gauge that has any such row is always ranked. */
#define FOR_EACH_CONTAINED(each, verdict)                                                          \
	for (const struct holder_row *(each) = (verdict)->rows;                                    \
	     (each) < (verdict)->rows + (verdict)->row_count; (each)++)                            \
		if ((each)->containment.state)

static inline const struct observed *verdict_observed(const struct gauge_verdict *verdict,
						      const struct holder *holder)
{
	for (size_t i = 0; i < verdict->observed_count; i++)
		if (verdict->observed[i].row->holder == holder)
			return &verdict->observed[i];
	return NULL;
}

/* The verdict as it reads with that pod for its victim. It borrows all that `verdict` has. */
static inline struct gauge_verdict verdict_of_observed(const struct gauge_verdict *verdict,
						       const struct observed *observed)
{
	struct gauge_verdict view = *verdict;

	view.victim = observed->row;
	view.trigger = observed->trigger;
	view.cause = observed->cause;
	view.held = HELD_NONE;
	view.freeze &= view.victim == verdict->victim;
	if (view.trigger != TRIGGER_LIMIT) {
		view.threshold =
			view.trigger == TRIGGER_SOFT ? view.soft_threshold : view.hard_threshold;
		view.shortfall = excess(verdict->shortfall + view.threshold, verdict->threshold);
	}
	return view;
}

#define FOR_EACH_POD(pod, verdict)                                                                 \
	for (struct holder_row * (pod) = (verdict)->rows;                                          \
	     (pod) < (verdict)->rows + (verdict)->row_count && (pod)->rank; (pod)++)
#define FOR_EACH_GROUP(each, verdict)                                                              \
	for (struct group * (each) = (verdict)->groups;                                            \
	     (each) < (verdict)->groups + (verdict)->group_count; (each)++)
#define FOR_EACH_VOLUME(each, verdict)                                                             \
	for (struct group * (each) = (verdict)->volumes;                                           \
	     (each) < (verdict)->volumes + (verdict)->volume_count; (each)++)
#define FOR_EACH_GROUP_AND_VOLUME(each, verdict)                                                   \
	for (struct group * (each) = (verdict)->groups;                                            \
	     (each) < (verdict)->volumes + (verdict)->volume_count; (each)++)
#define FOR_EACH_MEMBER(each, group)                                                               \
	for (struct member * (each) = (group)->members;                                            \
	     (each) < (group)->members + (group)->count; (each)++)
