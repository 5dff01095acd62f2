/* Tells people what the evictor finds and does: in the history, the log and Events, each once. */
#pragma once

#include "act/notices.h"
#include "history/history.h"
#include "kube/events.h"
#include "policy/explain.h"

enum eviction_result {
	EVICTION_EVICTED,  /* the API server accepted it */
	EVICTION_OBSERVED, /* it would have been asked for under --enforce=evict */
	EVICTION_BLOCKED,  /* by a disruption budget */
	EVICTION_GONE,	   /* the pod had been deleted or replaced */
	EVICTION_FAILED,
	EVICTION_RESULTS,
};

const char *eviction_result_name(enum eviction_result result);

/* Start with the first four set and the rest zero. */
struct eviction_reporter {
	struct kube_events *events;	  /* NULL without --enforce=evict */
	struct kube_events *limit_events; /* the agent's, whatever it enforces */
	const char *node_name;
	struct history *history;
	struct notices notices;
	struct notices annotation_notices; /* apart, so that tenants cannot crowd out the rest */
	uint64_t annotations_due_ms;
	uint64_t prelude_until_ms[GAUGES]; /* a wait under a limit goes unreported until then */
	bool begun[GAUGES];		   /* a verdict has been reported */
	bool under_pressure[GAUGES];
	bool routine[GAUGES]; /* a hold for images has been reported, and still lasts */
	bool behind[GAUGES];  /* the kubelet's threshold is not under ours */
};

/* What is to be said of a request once it has been answered, when its verdict is long gone. */
struct eviction_case {
	enum fs_resource resource;
	enum trigger trigger;
	int64_t grace_s;
	bool freeze;
	struct pod pod; /* only the names, the UIDs and the controller */
	json_t *evidence;
};

/* Before the request is sent. `eviction` starts zeroed. */
void eviction_case_open(struct eviction_reporter *reporter, struct eviction_case *eviction,
			const struct gauge_verdict *verdict);
void eviction_case_free(struct eviction_case *eviction);

/* An Event on the pod, or on its controller, which it must have; unless `events` is NULL. */
void emit_on_pod(struct kube_events *events, const struct pod *pod, enum event_type type,
		 const char *reason, const char *message);
void emit_on_controller(struct kube_events *events, const struct pod *pod, enum event_type type,
			const char *reason, const char *message);

/* An Event on the Node, unless `events` is NULL. */
void emit_on_node(struct kube_events *events, const char *node_name, enum event_type type,
		  const char *reason, const char *message);

/* The same, and a line in the log. */
void report_on_node(struct kube_events *events, const char *node_name, enum event_type type,
		    const char *reason, const char *message);

/* Pressure that begins or ends, evictions held or only observed, and settings that cannot work. */
void report_verdict(struct eviction_reporter *reporter, const struct snapshot *snapshot,
		    const struct verdict *verdict);

/* `detail` is what the API server said against it. */
void report_result(struct eviction_reporter *reporter, const struct eviction_case *eviction,
		   enum eviction_result result, const char *detail, uint64_t now_ms);
