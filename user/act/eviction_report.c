#include "act/eviction_report.h"

#include <inttypes.h>

#include "act/limit_notices.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/log.h"
#include "history/evidence.h"
#include "kube/events.h"
#include "policy/levels.h"
#include "policy/protection.h"

#define ANNOTATION_CHECK_MS 10000
#define LIMIT_WAIT_MS	    10000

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

static json_t *victim_evidence(const struct gauge_verdict *verdict, const char *result)
{
	json_t *fields = evidence_of_gauge("evict", result, verdict);
	struct sentence account;

	evidence_add_cause(fields, verdict, verdict->victim->holder->pod);
	evidence_set_text(fields, "explanation", explain_verdict(verdict, &account));
	return fields;
}

static uint64_t asking_key(const struct eviction_case *eviction)
{
	return decision_key("evict asked %s", eviction->pod.uid);
}

void eviction_case_open(struct eviction_reporter *reporter, struct eviction_case *eviction,
			const struct gauge_verdict *verdict)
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
	eviction->evidence = victim_evidence(verdict, "asked");
	evidence_set_amount(eviction->evidence, "grace_seconds", (uint64_t)eviction->grace_s);
	history_await(reporter->history, asking_key(eviction), eviction->evidence, verdict->now_ms);
}

void eviction_case_free(struct eviction_case *eviction)
{
	arena_free(&eviction->pod.arena);
	json_decref(TAKE(eviction->evidence));
}

void emit_on_node(struct kube_events *events, const char *node_name, enum event_type type,
		  const char *reason, const char *message)
{
	/* As the kubelet does it: `kubectl describe node` finds Events whose UID is the name. */
	const struct event_object node = { "v1", "Node", NULL, node_name, node_name };

	events_emit(events, &node, type, reason, message);
}

void report_on_node(struct kube_events *events, const char *node_name, enum event_type type,
		    const char *reason, const char *message)
{
	log_write(type == EVENT_WARNING ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, "%s", message);
	emit_on_node(events, node_name, type, reason, message);
}

void emit_on_pod(struct kube_events *events, const struct pod *pod, enum event_type type,
		 const char *reason, const char *message)
{
	const struct event_object object = { "v1", "Pod", pod->namespace, pod->name, pod->uid };

	events_emit(events, &object, type, reason, message);
}

void emit_on_controller(struct kube_events *events, const struct pod *pod, enum event_type type,
			const char *reason, const char *message)
{
	const struct controller *owner = &pod->controller;
	const struct event_object object = { owner->api_version, owner->kind, pod->namespace,
					     owner->name, owner->uid };

	events_emit(events, &object, type, reason, message);
}

/* On the node, and, given a pod, on it and on the controller that outlives it. */
static void warn_everywhere(const struct eviction_reporter *reporter, const struct pod *pod,
			    const char *reason, const char *message)
{
	if (pod)
		emit_on_pod(reporter->events, pod, EVENT_WARNING, reason, message);
	if (pod && pod->controller.kind && !pod->mirror)
		emit_on_controller(reporter->events, pod, EVENT_WARNING, reason, message);
	emit_on_node(reporter->events, reporter->node_name, EVENT_WARNING, reason, message);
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

static bool hold_is_news(const struct gauge_verdict *verdict)
{
	return verdict->held != HELD_NONE && verdict->held != HELD_EVICTING;
}

/* It can last for days on a healthy node, so it is said once. */
static bool hold_is_routine(const struct gauge_verdict *verdict)
{
	return verdict->routine && verdict->trigger != TRIGGER_LIMIT;
}

/* It needs nobody's attention, and names nobody. A containment has reports of its own. */
static bool hold_is_passing(const struct gauge_verdict *verdict)
{
	return hold_is_routine(verdict) || verdict->held == HELD_RECLAIMING ||
	       verdict->held == HELD_WALKING || verdict->held == HELD_CONTAINED;
}

/* Most evictions for a limit first wait a moment for a count. Under pressure, a moment is news. */
static bool hold_is_prelude(struct eviction_reporter *reporter, const struct gauge_verdict *verdict,
			    uint64_t now_ms)
{
	uint64_t *until_ms = &reporter->prelude_until_ms[verdict->id];
	bool waits = verdict->trigger == TRIGGER_LIMIT && verdict->held == HELD_WALKING;

	*until_ms = waits ? *until_ms ?: now_ms + LIMIT_WAIT_MS : 0;
	return now_ms < *until_ms;
}

static const char *hold_subject(const struct gauge_verdict *verdict, const struct holder_row *row)
{
	return row && !hold_is_passing(verdict) ? row->holder->id : "";
}

/* The cause, or a volume's main writer. NULL for a pod that is merely large. */
static const struct pod *hold_blamed_pod(const struct gauge_verdict *verdict)
{
	const struct holder_row *row = verdict->cause.writer ?: verdict->cause.row;

	return row && (verdict->cause.writer || row->blame >= BLAME_GROWING) ? row->holder->pod
									     : NULL;
}

static void hold_note(struct eviction_reporter *reporter, const struct gauge_verdict *verdict,
		      uint64_t now_ms)
{
	bool passing = hold_is_passing(verdict);
	json_auto_t *fields = NULL;
	struct sentence account;
	struct decision hold = {
		.lasting = true,
		.level = passing ? LOG_LEVEL_INFO : LOG_LEVEL_WARN,
		.quiet_ms = hold_is_routine(verdict) ? NEVER_MS : NOTICE_PERIOD_MS,
	};

	if (!hold_is_news(verdict))
		return;
	hold.key = decision_key(
		"hold %s %s %s %s %s", fs_resource_name(gauge_resource(verdict->id)),
		fs_role_name(gauge_role(verdict->id)), trigger_name(verdict->trigger),
		held_reason_name(verdict->held), hold_subject(verdict, verdict->cause.row));
	if (history_extend(reporter->history, hold.key, hold.quiet_ms, now_ms))
		return;
	hold.fields = fields = evidence_of_gauge("hold", held_reason_name(verdict->held), verdict);
	if (!passing && verdict->gauge->counted)
		evidence_add_cause(fields, verdict, hold_blamed_pod(verdict));
	hold.message = explain_verdict(verdict, &account);
	evidence_set_text(fields, "explanation", hold.message);
	history_note(reporter->history, &hold, now_ms);
}

static void hold_emit(struct eviction_reporter *reporter, const struct gauge_verdict *verdict,
		      uint64_t now_ms)
{
	const struct event_names *names = &event_names[gauge_resource(verdict->id)];
	struct sentence account;

	if (hold_is_routine(verdict) && reporter->routine[verdict->id])
		return;
	reporter->routine[verdict->id] = hold_is_routine(verdict) && verdict->held == HELD_IMAGES;
	if (!hold_is_news(verdict) ||
	    !notice_is_due(&reporter->notices, now_ms, "held %d %d %s", verdict->id, verdict->held,
			   hold_subject(verdict, verdict->cause.writer ?: verdict->cause.row)))
		return;

	explain_verdict(verdict, &account);
	if (hold_is_passing(verdict))
		emit_on_node(reporter->events, reporter->node_name, EVENT_NORMAL, names->held,
			     account.text);
	else
		warn_everywhere(reporter, hold_blamed_pod(verdict), names->held, account.text);
}

/* A pod can go only once, so it is one decision, whatever other triggers name it meanwhile. */
static void observed_note(struct eviction_reporter *reporter, const struct gauge_verdict *whole,
			  const struct observed *observed, uint64_t now_ms)
{
	const struct gauge_verdict verdict = verdict_of_observed(whole, observed);
	uint64_t key = decision_key("evict observed %s", observed->row->holder->id);
	AUTO(free_memory) char *message = NULL;
	json_auto_t *fields = NULL;
	struct sentence name;

	if (history_extend(reporter->history, key, NOTICE_PERIOD_MS, now_ms))
		return;
	fields = victim_evidence(&verdict, eviction_result_name(EVICTION_OBSERVED));
	message = xasprintf("With %s, would evict %s (trigger %s): %s",
			    reporter->events ? "its namespace in --enforce-namespaces"
					     : "--enforce=evict",
			    explain_holder(observed->row->holder, &name),
			    trigger_name(verdict.trigger), member_text(fields, "explanation"));
	history_note(reporter->history,
		     &(struct decision){ key, fields, .lasting = true, LOG_LEVEL_WARN, message,
					 NOTICE_PERIOD_MS, !observed->fresh },
		     now_ms);
}

static void annotation_check(struct eviction_reporter *reporter, const struct snapshot *snapshot,
			     const struct holder *holder, enum fs_resource resource)
{
	const char *text = holder->pod ? pod_limit_text(holder->pod, resource) : NULL;
	AUTO(free_memory) char *message = NULL;
	struct sentence name;
	struct error error;
	uint64_t limit;

	if (!text || limit_parse(text, resource, &limit, &error) == 0 ||
	    !notice_is_due(&reporter->annotation_notices, snapshot->now_ms, "%d %s", resource,
			   holder->id))
		return;
	message = xasprintf("The annotation %s of %s is ignored: %s",
			    event_names[resource].annotation, explain_holder(holder, &name),
			    error.text);
	log_warn("%s", message);
	if (limit_has_events(reporter->events, snapshot, resource))
		emit_on_pod(reporter->limit_events, holder->pod, EVENT_WARNING,
			    event_names[resource].limit_invalid, message);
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
		if (!hold_is_prelude(reporter, &verdict->gauges[id], snapshot->now_ms)) {
			hold_note(reporter, &verdict->gauges[id], snapshot->now_ms);
			hold_emit(reporter, &verdict->gauges[id], snapshot->now_ms);
		}
		for (size_t i = 0; i < verdict->gauges[id].observed_count; i++)
			observed_note(reporter, &verdict->gauges[id],
				      &verdict->gauges[id].observed[i], snapshot->now_ms);
	}

	if (!snapshot->pods_synced || snapshot->now_ms < reporter->annotations_due_ms)
		return;
	reporter->annotations_due_ms = snapshot->now_ms + ANNOTATION_CHECK_MS;
	for (size_t i = 0; i < snapshot->holder_count; i++)
		for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
			annotation_check(reporter, snapshot, &snapshot->holders[i], resource);
}

/* The caller frees it. */
static char *result_describe(const struct eviction_case *eviction, enum eviction_result result,
			     const char *detail)
{
	const char *trigger = trigger_name(eviction->trigger);
	const struct pod *pod = &eviction->pod;

	if (result == EVICTION_EVICTED)
		return xasprintf("Evicted pod %s/%s (trigger %s, grace %" PRId64 "s): %s",
				 pod->namespace, pod->name, trigger, eviction->grace_s,
				 member_text(eviction->evidence, "explanation"));
	if (result == EVICTION_GONE)
		return xasprintf("pod %s/%s was gone before it could be evicted", pod->namespace,
				 pod->name);
	return xasprintf("Could not evict pod %s/%s (trigger %s): %.300s", pod->namespace,
			 pod->name, trigger, detail);
}

void report_result(struct eviction_reporter *reporter, const struct eviction_case *eviction,
		   enum eviction_result result, const char *detail, uint64_t now_ms)
{
	const struct event_names *names = &event_names[eviction->resource];
	bool refused = result == EVICTION_BLOCKED || result == EVICTION_FAILED;
	AUTO(free_memory) char *message = result_describe(eviction, result, detail);
	const struct pod *pod = &eviction->pod;
	const struct decision decision = {
		decision_key("evict %s %s", eviction_result_name(result), pod->uid),
		eviction->evidence,
		.level = result == EVICTION_GONE ? LOG_LEVEL_INFO : LOG_LEVEL_WARN,
		.message = message,
		.quiet_ms = refused ? NOTICE_PERIOD_MS : 0,
	};

	evidence_set_text(decision.fields, "result", eviction_result_name(result));
	evidence_set_text(decision.fields, "answer", result == EVICTION_EVICTED ? NULL : detail);
	history_note(reporter->history, &decision, now_ms);
	history_end_wait(reporter->history, asking_key(eviction));

	if (result == EVICTION_EVICTED)
		warn_everywhere(reporter, pod, names->evicted, message);
	else if (refused &&
		 notice_is_due(&reporter->notices, now_ms, "result %d %s", result, pod->uid))
		warn_everywhere(reporter, pod,
				result == EVICTION_BLOCKED ? names->blocked : names->failed,
				message);
}
