/* A timeline: a node and what happens on it. docs/development.md has the format. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "config/options.h"
#include "timeline/sim.h"

enum event_kind {
	EVENT_RESTART,
	EVENT_ENFORCE, /* a restart with --enforce=evict */
	EVENT_DELETE,
	EVENT_ASK,
};

struct event {
	uint64_t ms;
	enum event_kind kind;
	struct actor *actor;
	int64_t grace_s;
};

/* Who removes unused images. */
enum remover {
	REMOVER_KUBELET,
	REMOVER_RUNTIME, /* when the agent asks, and the kubelet too */
	REMOVER_NOBODY,
};

struct timeline {
	struct sim *sim;
	struct options options; /* the agent's */
	enum remover remover;
	void (*on_answer)(struct sim *sim, const struct gauge_verdict *verdict, void *context);
	void *answers; /* its context */
	uint64_t installed_ms, end_ms;
	struct event *events; /* by time */
	size_t event_count;
	char **names;
	size_t name_count;
};

/* `json` must outlive the timeline. Free it whatever the result. */
int timeline_read(json_t *json, struct timeline *timeline, struct error *error);
void timeline_free(struct timeline *timeline);

void timeline_play(struct timeline *timeline);
