#include "act/eviction_report.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "kube/events.h"
#include "policy/levels.h"
#include "policy/protection.h"

#define ANNOTATION_CHECK_MS 10000

/* The reasons of Events, and the words in them. */
static const struct event_names {
	const char *evicted, *blocked, *failed, *held, *pressure, *cleared, *limit_invalid;
	const char *subject, *annotation;
} event_names[FS_RESOURCES] = {
	[FS_INODES] = { "InodeEviction", "InodeEvictionBlocked", "InodeEvictionFailed",
			"InodeEvictionHeld", "InodePressure", "InodePressureCleared",
			"InodeLimitInvalid", "Inode", INODE_LIMIT_ANNOTATION },
	[FS_BYTES] = { "DiskEviction", "DiskEvictionBlocked", "DiskEvictionFailed",
		       "DiskEvictionHeld", "DiskSpacePressure", "DiskSpacePressureCleared",
		       "BytesLimitInvalid", "Disk space", BYTES_LIMIT_ANNOTATION },
};

const char *eviction_result_name(enum eviction_result result)
{
	static const char *const names[EVICTION_RESULTS] = {
		"evicted", "observed", "blocked", "gone", "failed",
	};

	return names[result];
}

void eviction_case_open(struct eviction_case *eviction, const struct gauge_verdict *verdict)
{
	const struct pod *pod = verdict->victim->holder->pod;
	const struct controller *owner = &pod->controller;
	struct arena *arena = &eviction->pod.arena;

	eviction->resource = gauge_resource(verdict->id);
	eviction->trigger = verdict->trigger;
	eviction->freeze = verdict->freeze;
	eviction->grace_s = verdict->victim_grace_s;
	eviction->pod.host_uid = arena_strdup(arena, verdict->victim->holder->id);
	eviction->pod.namespace = arena_strdup(arena, pod->namespace);
	eviction->pod.name = arena_strdup(arena, pod->name);
	eviction->pod.uid = arena_strdup(arena, pod->uid);
	eviction->pod.controller = (struct controller){ arena_strdup(arena, owner->api_version),
							arena_strdup(arena, owner->kind),
							arena_strdup(arena, owner->name),
							arena_strdup(arena, owner->uid) };
	explain_verdict(verdict, &eviction->account);
}

void report_on_node(struct kube_events *events, const char *node_name, enum event_type type,
		    const char *reason, const char *message)
{
	/* As the kubelet does it: `kubectl describe node` finds Events whose UID is the name. */
	const struct event_object node = { "v1", "Node", NULL, node_name, node_name };

	log_write(type == EVENT_WARNING ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, "%s", message);
	events_emit(events, &node, type, reason, message);
}

static void emit_on_pod(const struct eviction_reporter *reporter, const struct pod *pod,
			const char *reason, const char *message)
{
	const struct event_object object = { "v1", "Pod", pod->namespace, pod->name, pod->uid };

	events_emit(reporter->events, &object, EVENT_WARNING, reason, message);
}

/* In the log, on the node, and, given a pod, on it and on the controller that outlives it. */
static void warn_everywhere(const struct eviction_reporter *reporter, const struct pod *pod,
			    const char *reason, const char *message)
{
	if (pod)
		emit_on_pod(reporter, pod, reason, message);
	if (pod && pod->controller.kind && !pod->mirror) {
		const struct controller *owner = &pod->controller;
		const struct event_object object = { owner->api_version, owner->kind,
						     pod->namespace, owner->name, owner->uid };

		events_emit(reporter->events, &object, EVENT_WARNING, reason, message);
	}
	report_on_node(reporter->events, reporter->node_name, EVENT_WARNING, reason, message);
}

/* A count and a percentage can be compared only once the filesystem's size is known. */
static void thresholds_report(struct eviction_reporter *reporter,
			      const struct gauge_verdict *verdict)
{
	bool was_behind = reporter->behind[verdict->id];

	reporter->behind[verdict->id] = levels_are_behind(verdict);
	if (reporter->behind[verdict->id] && !was_behind)
		log_warn(
			"the hard threshold of %s (%s free%s) is not above the kubelet's (%s), so the kubelet may evict first; raise --eviction-hard, or drop it",
			fs_role_name(gauge_role(verdict->id)),
			explain_amount(verdict, verdict->hard_threshold).text,
			gauge_resource(verdict->id) == FS_INODES ? " inodes" : "",
			explain_amount(verdict, verdict->kubelet_threshold).text);
}

static void pressure_report(struct eviction_reporter *reporter, const struct gauge_verdict *verdict,
			    uint64_t now_ms)
{
	const struct event_names *names = &event_names[gauge_resource(verdict->id)];
	bool under_pressure = verdict->alarming;
	AUTO(free_memory) char *message = NULL;
	struct sentence state;

	/* It began, and was reported, under an earlier agent. */
	if (under_pressure && (verdict->pressure == PRESSURE_EASING || verdict->routine) &&
	    !reporter->begun[verdict->id])
		reporter->under_pressure[verdict->id] = true;
	if (under_pressure == reporter->under_pressure[verdict->id] ||
	    !notice_is_due(&reporter->notices, now_ms, "pressure %d %d", verdict->id,
			   under_pressure))
		return;
	reporter->under_pressure[verdict->id] = under_pressure;

	message = xasprintf("%s pressure %s: %s", names->subject,
			    under_pressure ? "begins" : "has cleared",
			    explain_pressure(verdict, &state));
	report_on_node(reporter->events, reporter->node_name,
		       under_pressure ? EVENT_WARNING : EVENT_NORMAL,
		       under_pressure ? names->pressure : names->cleared, message);
}

static void hold_report(struct eviction_reporter *reporter, const struct gauge_verdict *verdict,
			uint64_t now_ms)
{
	const struct holder_row *row = verdict->cause.writer ?: verdict->cause.row;
	const struct holder *cause = row ? row->holder : NULL;
	const struct event_names *names = &event_names[gauge_resource(verdict->id)];
	bool routine = verdict->routine && verdict->trigger != TRIGGER_LIMIT;
	bool passing = routine || verdict->held == HELD_RECLAIMING || verdict->held == HELD_WALKING;
	struct sentence account;

	/* It can last for days on a healthy node, so it is said once. */
	if (routine && reporter->routine[verdict->id])
		return;
	reporter->routine[verdict->id] = routine && verdict->held == HELD_IMAGES;

	if (verdict->held == HELD_NONE || verdict->held == HELD_EVICTING ||
	    !notice_is_due(&reporter->notices, now_ms, "held %d %d %s", verdict->id, verdict->held,
			   cause && !passing ? cause->id : ""))
		return;

	explain_verdict(verdict, &account);
	if (passing) {
		report_on_node(reporter->events, reporter->node_name, EVENT_NORMAL, names->held,
			       account.text);
	} else {
		/* A pod that is merely large gets no warning of its own. */
		bool blamed = cause && (verdict->cause.writer || row->blame >= BLAME_GROWING);

		warn_everywhere(reporter, blamed ? cause->pod : NULL, names->held, account.text);
	}
}

static void annotation_check(struct eviction_reporter *reporter, const struct holder *holder,
			     enum fs_resource resource, uint64_t now_ms)
{
	const char *text = holder->pod ? pod_limit_text(holder->pod, resource) : NULL;
	AUTO(free_memory) char *message = NULL;
	struct sentence name;
	struct error error;
	uint64_t limit;

	if (!text || limit_parse(text, resource, &limit, &error) == 0 ||
	    !notice_is_due(&reporter->annotation_notices, now_ms, "%d %s", resource, holder->id))
		return;
	message = xasprintf("The annotation %s of %s is ignored: %s",
			    event_names[resource].annotation, explain_holder(holder, &name),
			    error.text);
	log_warn("%s", message);
	emit_on_pod(reporter, holder->pod, event_names[resource].limit_invalid, message);
}

void report_verdict(struct eviction_reporter *reporter, const struct snapshot *snapshot,
		    const struct verdict *verdict)
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct gauge *gauge = &snapshot->gauges[id];

		/* Without a count of bytes, images cannot be told from a leak. */
		if (!gauge->present || gauge->total == 0 ||
		    (gauge_resource(id) == FS_BYTES && !gauge->counted && !gauge->problem))
			continue;
		thresholds_report(reporter, &verdict->gauges[id]);
		pressure_report(reporter, &verdict->gauges[id], snapshot->now_ms);
		reporter->begun[id] = true;
		hold_report(reporter, &verdict->gauges[id], snapshot->now_ms);
	}

	if (!snapshot->pods_synced || snapshot->now_ms < reporter->annotations_due_ms)
		return;
	reporter->annotations_due_ms = snapshot->now_ms + ANNOTATION_CHECK_MS;
	for (size_t i = 0; i < snapshot->holder_count; i++)
		for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
			annotation_check(reporter, &snapshot->holders[i], resource,
					 snapshot->now_ms);
}

bool report_observed(struct eviction_reporter *reporter, const struct gauge_verdict *verdict,
		     uint64_t now_ms)
{
	const struct holder *holder = verdict->victim->holder;
	struct sentence name, account;

	if (!notice_is_due(&reporter->notices, now_ms, "observed %d %s",
			   gauge_resource(verdict->id), holder->id))
		return false;
	log_warn("With --enforce=evict, would evict %s (trigger %s): %s",
		 explain_holder(holder, &name), trigger_name(verdict->trigger),
		 explain_verdict(verdict, &account));
	return true;
}

void report_result(struct eviction_reporter *reporter, const struct eviction_case *eviction,
		   enum eviction_result result, const char *detail, uint64_t now_ms)
{
	const struct event_names *names = &event_names[eviction->resource];
	const struct pod *pod = &eviction->pod;
	AUTO(free_memory) char *message = NULL;

	if (result == EVICTION_EVICTED) {
		message = xasprintf("Evicted pod %s/%s (trigger %s, grace %" PRId64 "s): %s",
				    pod->namespace, pod->name, trigger_name(eviction->trigger),
				    eviction->grace_s, eviction->account.text);
		warn_everywhere(reporter, pod, names->evicted, message);
	} else if (result == EVICTION_GONE) {
		log_info("pod %s/%s was gone before it could be evicted", pod->namespace,
			 pod->name);
	} else if (notice_is_due(&reporter->notices, now_ms, "result %d %s", result, pod->uid)) {
		message =
			xasprintf("Could not evict pod %s/%s (trigger %s): %.300s", pod->namespace,
				  pod->name, trigger_name(eviction->trigger), detail);
		warn_everywhere(reporter, pod,
				result == EVICTION_BLOCKED ? names->blocked : names->failed,
				message);
	}
}
