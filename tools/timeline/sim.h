/*
 * A node on a simulated clock: holders that grow, an API server that answers, a kubelet that frees.
 * The agent in it is the real record and policy.
 */
#pragma once

#include "base/arena.h"
#include "policy/eviction.h"

#define SIM_EPOCH_MS   100000000
#define SIM_RETRY_MS   5000
#define SIM_REQUEST_MS 20 /* from one request to the look that follows its answer */

struct point {
	double ms, amount;
};

enum image_use {
	NOT_IMAGES,
	IMAGES_IN_USE,
	IMAGES_UNUSED,
};

/* A pod, a cgroup if its name starts with a slash, or some of the images. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
struct actor {
	const char *name;
	uint64_t amount; /* of the node's resource */
	enum fs_role fs;
	bool host_path;		    /* what it holds is elsewhere */
	const char *volume, *claim; /* the path of one that has all that it holds, or NULL */
	enum image_use images;
	uint64_t bytes_each; /* that its inodes take, on a node that has both resources */

	/* It follows a curve, as far as there is room: linear between points, else flat. */
	struct point *points;
	size_t point_count;
	uint64_t lifetime_ms; /* of its files, which it keeps replacing; 0: it does not */

	/* Or it leaks. */
	int64_t rate;	   /* a second */
	uint64_t batch_s;  /* it writes that in one go, so many seconds apart; 0: evenly */
	uint64_t start_s;  /* when it begins to leak */
	uint64_t up_to;	   /* where it stops; 0: never */
	int64_t past_gain; /* what it was seen to gain before it was added */
	uint64_t past_s;   /* in so long; 0: five minutes */

	struct pod pod; /* names are filled in; a grace of 0 means 30 */
	struct namespace_limits namespace;
	bool unlisted;
	bool self;
	bool asked; /* a request to evict it is waiting for its reply */
	bool walking;
	uint64_t spare;	     /* of its amount: set aside by XFS past the ends of its files */
	uint64_t seen_up_to; /* past this a full map hides what it makes; 0: never */
	bool budget;
	bool ignores_sigterm;
	bool never_stops;  /* its kubelet hangs */
	uint64_t linger_s; /* from its end until its files start to go */

	enum standing standing; /* of a cgroup */
	uint64_t restart_ms;	/* a cgroup exits when it is refused, and is back so much later */
	bool unanswered;	/* a request to evict it gets no reply */

	/* What became of it. */
	enum containment_state containment; /* the highest that it was shown with */
	uint64_t contained_ms;		    /* when it first was */
	struct refusals refusals;
	struct cap cap;	       /* its room goes down as it grows */
	uint64_t left;	       /* of its amount: made before it last exited, and so its parent's */
	uint64_t back_ms;      /* after that exit */
	bool exited;	       /* since the last measurement */
	enum trigger observed; /* for which it was first listed as one that would go */
	uint64_t observed_ms;
	unsigned requests;
	unsigned evicted; /* its place among the victims, from 1 */
	enum trigger trigger;
	bool frozen;
	uint64_t evicted_ms;
	uint64_t stops_ms; /* 0 until it is deleted */

	uint64_t key;
	uint64_t found; /* what it had in its volume when the first agent came */
	bool passed_on; /* it has ended, and its files there are no longer its own */
	double created;
	double freed;	       /* since the last measurement */
	uint64_t created_read; /* as the agent does, only when the record needs it */
	int64_t gained;	       /* since the last measurement */
};

struct sim {
	enum fs_resource resource;
	struct eviction_config config;
	struct record record, pinned;
	struct eviction_policy policy;
	struct snapshot snapshot;
	struct verdict verdict; /* the last one that was asked for */
	struct births *births;
	struct arena arena;   /* what the snapshot has of volumes */
	bool without_volumes; /* the ledger knows of none, so ended writers have an heir */
	bool measured;

	struct actor *actors; /* ends with one that has no name */
	size_t actor_count;
	uint64_t elapsed_ms;
	uint64_t next_look_ms;
	uint64_t alarm_lines[GAUGES];
	uint64_t stop_ms;    /* how long a pod that obeys SIGTERM takes */
	uint64_t free_per_s; /* how fast an ended pod's files are deleted; 0: all at once */

	unsigned evictions;
	unsigned looks;
	uint64_t moved;	      /* gains and losses together, in the last advance */
	uint64_t lowest_free; /* of nodefs */
	void (*on_verdict)(struct sim *sim, const struct gauge_verdict *verdict); /* of each look */
	void *context;
};

/* What `nodetally run` has with no flags. */
struct eviction_config sim_default_config(void);

/* `images` are unattributed. The settings are the defaults. */
struct sim *sim_new(enum fs_resource resource, uint64_t total, uint64_t images, size_t most_actors);
void sim_free(struct sim *sim);
void sim_add_imagefs(struct sim *sim, uint64_t total, uint64_t images);

/* How much of a gauge each unit that the actor holds takes. */
uint64_t actor_weight(const struct sim *sim, const struct actor *actor, enum gauge_id id);
bool actor_has_stopped(const struct sim *sim, const struct actor *actor);
uint64_t sim_room(const struct sim *sim, enum gauge_id id);

/* What it holds already is no gain. It owns the points from then on. */
struct actor *sim_add(struct sim *sim, const struct actor *actor);
struct actor *sim_actor(struct sim *sim, const char *name);

static inline enum gauge_id sim_gauge(const struct sim *sim, enum fs_role role)
{
	return gauge_of(sim->resource, role);
}

/* The index of its first point after `ms`, or `point_count`. */
size_t actor_next_point(const struct actor *actor, double ms);
double actor_curve(const struct actor *actor, double ms);

/* Time passes, and the agent does nothing. */
void sim_advance(struct sim *sim, uint64_t ms);

/* A snapshot, which the record observes. */
void sim_measure(struct sim *sim);

/* The agent takes a step, puts its victim to the API server, and sets `next_look_ms`. */
void sim_look(struct sim *sim);

/* How much more of the node's resource takes it across a line of the last step; 0 once it is. */
uint64_t sim_alarm_headroom(const struct sim *sim);

/* Someone deletes the pod. */
void sim_delete(struct sim *sim, struct actor *actor, int64_t grace_s);

/* Unused images of up to this amount go at once. Returns how much of them is left. */
uint64_t sim_remove_images(struct sim *sim, uint64_t amount);

/* A new agent, which knows only what is pinned. */
void sim_restart(struct sim *sim);
