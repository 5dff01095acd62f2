#include "act/tainter.h"

#include "act/cpu_samples.h"
#include "act/taint_lease.h"
#include "act/taint_signals.h"
#include "act/taint_writer.h"
#include "act/untaint.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "history/evidence.h"
#include "kube/taints.h"

#define CAPPED_REMIND_MS 1800000

struct tainter {
	struct tainter_config config;

	struct taint_signals signals;
	struct taint_state state;
	struct cpu_window cpu;
	uint64_t now_ms; /* of the last tick */
	uint64_t next_sample_ms;
	unsigned wanted; /* TAINT_BITs, before the cap */
	struct tainter_status status;

	/* Used only when enforcing; `lease` is NULL otherwise. */
	struct taint_writer writer;
	struct taint_lease *lease;
	uint64_t writes; /* patches and Events */
	bool adopted;
	unsigned held;		       /* the adopted pressure taints */
	uint64_t held_ms;	       /* until when they stay */
	uint64_t quiet_until_ms;       /* about the cap */
	char *reasons[TAINT_KINDS][2]; /* for the Events: why each is removed, and added */
};

/* What can be decided about a taint, and how it is told. */
struct taint_outcome {
	const char *action, *result, *verb;
	const char *event; /* its reason, or NULL for none */
	enum event_type type;
};

static const struct taint_outcome added_outcome = { "taint", "added", "Added", "TaintAdded",
						    EVENT_WARNING };
static const struct taint_outcome removed_outcome = { "untaint", "removed", "Removed",
						      "TaintRemoved", EVENT_NORMAL };
static const struct taint_outcome capped_outcome = { "taint", "capped", "Holding back",
						     "TaintCapped", EVENT_NORMAL };
static const struct taint_outcome observed_outcome = { "taint", "observed", .verb = "would add" };

static void emit(struct tainter *tainter, enum event_type type, const char *reason,
		 const char *message)
{
	const struct event_object node = { "v1", "Node", NULL, tainter->config.node_name,
					   tainter->writer.uid };

	tainter->writes++;
	events_emit(tainter->config.events, &node, type, reason, message);
}

static uint64_t outcome_key(const struct taint_outcome *outcome, enum taint_kind kind)
{
	return decision_key("%s %s %s", outcome->action, outcome->result, taint_name(kind));
}

/* `remark` goes after the taint's key. */
static void note(struct tainter *tainter, const struct taint_outcome *outcome, enum taint_kind kind,
		 const char *remark, const char *why)
{
	const char *key = tainter->status.taints[kind].key;
	json_auto_t *fields = evidence_new(outcome->action, outcome->result, taint_name(kind));
	AUTO(free_memory)
	char *message = xasprintf("%s the taint %s%s: %s", outcome->verb, key, remark, why);
	const struct decision decision = {
		outcome_key(outcome, kind),
		fields,
		.lasting = outcome == &capped_outcome || outcome == &observed_outcome,
		.level = LOG_LEVEL_INFO,
		.message = message,
	};

	evidence_set_text(fields, "taint", key);
	evidence_set_text(fields, "explanation", why);
	history_note(tainter->config.history, &decision, tainter->now_ms);
	/* A healthy fleet's hottest nodes get the first level all day. */
	if (outcome->event)
		emit(tainter, kind == TAINT_HIGH ? EVENT_NORMAL : outcome->type, outcome->event,
		     message);
}

/* The caller frees it. */
static char *explain(const struct tainter *tainter, enum taint_kind kind, bool set)
{
	struct buffer why = { 0 };

	if (kind == TAINT_INODES)
		buffer_puts(&why, set ? "free inodes are under an eviction threshold"
				      : "inode pressure has ended");
	else if (kind == TAINT_DISK)
		buffer_puts(&why, set ? "free disk space is under an eviction threshold"
				      : "disk pressure has ended");
	else if (!set && (tainter->wanted & TAINT_BIT(kind)))
		slot_keeper_explain_loss(taint_lease_keeper(tainter->lease), &why);
	else
		taint_explain(&tainter->state, &tainter->config.policy, kind, set, &why);
	if (set && hot_pods_matter(&tainter->state, &tainter->config.policy, kind))
		cpu_samples_explain(&tainter->cpu, tainter->config.view, &why);
	return buffer_take(&why);
}

static void on_taints_changed(void *context, unsigned added, unsigned removed)
{
	struct tainter *tainter = context;

	tainter->writes++;
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++) {
		bool set = added & TAINT_BIT(kind);

		if ((added | removed) & TAINT_BIT(kind))
			note(tainter, set ? &added_outcome : &removed_outcome, kind, "",
			     tainter->reasons[kind][set]);
	}
}

struct tainter *tainter_create(const struct tainter_config *config)
{
	struct kube_client *client = config->client;
	struct tainter *tainter = xcalloc(1, sizeof(*tainter));
	struct tainter_status *status = &tainter->status;

	tainter->config = *config;
	tainter->signals = (struct taint_signals){ .view = config->view };
	status->reading_count = taint_signals_list(&tainter->config.policy, status->readings);
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++)
		snprintf(status->taints[kind].key, TAINT_KEY_MAX, "%s%s", config->policy.prefix,
			 taint_name(kind));
	if (!config->enforce || !client)
		return tainter;

	if (!config->lease_namespace || !*config->lease_namespace)
		tainter->config.lease_namespace = kube_credentials(client)->namespace ?: "default";
	tainter->lease = taint_lease_create(client, tainter->config.lease_namespace,
					    config->node_name, &tainter->config.policy);
	tainter->writer = (struct taint_writer){
		.client = client,
		.node_name = config->node_name,
		.prefix = config->policy.prefix,
		.pool_label = config->policy.pool_label,
		.on_change = on_taints_changed,
		.context = tainter,
	};
	return tainter;
}

void tainter_free(struct tainter *tainter)
{
	if (!tainter)
		return;
	taint_writer_stop(&tainter->writer);
	taint_lease_free(tainter->lease);
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++) {
		free(tainter->reasons[kind][false]);
		free(tainter->reasons[kind][true]);
	}
	cpu_window_free(&tainter->cpu);
	free(tainter);
}

static unsigned wanted_now(const struct tainter *tainter, unsigned carried, unsigned pressure)
{
	return taint_wanted(&tainter->state, &tainter->config.policy, carried) | pressure;
}

/* Returns the taints that the Node carries. */
static unsigned observe(struct tainter *tainter, unsigned pressure)
{
	const struct node *node = view_node(tainter->config.view);
	unsigned before = tainter->wanted;

	tainter->wanted = wanted_now(tainter, before, pressure);
	for (enum taint_kind kind = 0; tainter->config.view && kind < TAINT_KINDS; kind++) {
		bool set = tainter->wanted & TAINT_BIT(kind);
		AUTO(free_memory) char *why = NULL;

		if (set && (before & TAINT_BIT(kind)))
			history_extend(tainter->config.history,
				       outcome_key(&observed_outcome, kind), NEVER_MS,
				       tainter->now_ms);
		if (!((before ^ tainter->wanted) & TAINT_BIT(kind)))
			continue;
		why = explain(tainter, kind, set);
		if (set)
			note(tainter, &observed_outcome, kind, "", why);
		else
			log_info("would remove the taint %s: %s", tainter->status.taints[kind].key,
				 why);
	}
	return node ? taints_carried(node, tainter->config.policy.prefix) : 0;
}

static void adopt(struct tainter *tainter, uint64_t now_ms)
{
	unsigned carried = tainter->writer.carried;

	tainter->adopted = true;
	taint_adopt(&tainter->state, &tainter->config.policy, carried);
	tainter->held = carried & TAINT_PRESSURE_BITS;
	tainter->held_ms = now_ms + tainter->config.pressure_hold_ms;
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++)
		if (carried & TAINT_BIT(kind))
			log_info("adopted the taint %s", tainter->status.taints[kind].key);
}

static void note_capped(struct tainter *tainter, enum slot_state slot, uint64_t now_ms)
{
	AUTO(free_memory) char *why = NULL;
	AUTO(buffer_free) struct buffer remark = { 0 };

	if (!(tainter->wanted & TAINT_LOAD_BITS) || slot == SLOT_HELD)
		tainter->status.capped = false;
	else if (slot == SLOT_DENIED)
		tainter->status.capped = true;
	if (tainter->status.capped)
		history_extend(tainter->config.history, outcome_key(&capped_outcome, TAINT_HIGH),
			       NEVER_MS, now_ms);
	if (!tainter->status.capped || now_ms < tainter->quiet_until_ms)
		return;
	tainter->quiet_until_ms = now_ms + CAPPED_REMIND_MS;
	why = explain(tainter, TAINT_HIGH, true);
	buffer_puts(&remark, ", since ");
	slot_keeper_explain_cap(taint_lease_keeper(tainter->lease), &remark);
	note(tainter, &capped_outcome, TAINT_HIGH, remark.data, why);
}

/* The Event must give the reading that caused a change, however late the change is confirmed. */
static void keep_reasons(struct tainter *tainter, unsigned target)
{
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++) {
		bool set = target & TAINT_BIT(kind);

		if (tainter->writer.call || !((target ^ tainter->writer.carried) & TAINT_BIT(kind)))
			continue;
		free(tainter->reasons[kind][set]);
		tainter->reasons[kind][set] = explain(tainter, kind, set);
	}
}

/* Returns the milliseconds until there is more to do. */
static unsigned enforce(struct tainter *tainter, unsigned pressure, uint64_t now_ms)
{
	struct taint_writer *writer = &tainter->writer;
	unsigned target, lease_ms, writer_ms;
	struct slot_need need;
	enum slot_state slot;

	if (view_status(tainter->config.view).synced)
		taint_writer_observe(writer, view_node(tainter->config.view));
	if (!writer->known)
		return taint_writer_tick(writer, 0, now_ms);
	if (!tainter->adopted)
		adopt(tainter, now_ms);
	tainter->held &= ~pressure; /* the caller's own transition period takes over */
	tainter->wanted = wanted_now(tainter, writer->carried,
				     pressure | (now_ms < tainter->held_ms ? tainter->held : 0));

	need = (struct slot_need){
		.wanted = taint_needs_slot(&tainter->state, &tainter->config.policy,
					   writer->carried, now_ms),
		.clear = taint_writer_is_clear(writer, now_ms),
		.heat = taint_heat(&tainter->state, &tainter->config.policy),
		.writes = tainter->writes,
	};
	lease_ms = taint_lease_tick(tainter->lease, writer->uid, writer->pool, &need, now_ms);
	slot = slot_keeper_state(taint_lease_keeper(tainter->lease));
	note_capped(tainter, slot, now_ms);

	target = slot_permits(slot, tainter->wanted, writer->carried);
	keep_reasons(tainter, target);
	writer_ms = taint_writer_tick(writer, target, now_ms);
	tainter->status.adding_pressure = writer->call && (pressure & ~writer->carried);
	return MIN(lease_ms, writer_ms);
}

unsigned tainter_tick(struct tainter *tainter, unsigned pressure, uint64_t now_ms)
{
	struct tainter_status *status = &tainter->status;
	unsigned wait_ms = BEAT_MS, carried;

	tainter->now_ms = now_ms;
	if (now_ms >= tainter->next_sample_ms) {
		taint_signals_read(&tainter->signals, status->readings, status->reading_count,
				   now_ms);
		taint_step(&tainter->state, &tainter->config.policy, status->readings,
			   status->reading_count, now_ms);
		cpu_samples_take(&tainter->cpu, tainter->config.ledger, tainter->config.view,
				 &tainter->config.policy, now_ms);
		/* A sample over less than half a second would be too noisy. */
		tainter->next_sample_ms = beat_after(now_ms + BEAT_MS / 2);
	}
	if (tainter->lease) {
		wait_ms = enforce(tainter, pressure, now_ms);
		carried = tainter->writer.carried;
	} else {
		carried = observe(tainter, pressure);
	}
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++) {
		status->taints[kind].wanted = tainter->wanted & TAINT_BIT(kind);
		status->taints[kind].active = carried & TAINT_BIT(kind);
	}
	return MIN(wait_ms, time_until(tainter->next_sample_ms, now_ms));
}

const struct tainter_status *tainter_status(const struct tainter *tainter)
{
	return &tainter->status;
}

int tainter_remove_all(struct tainter *tainter, const char *why, struct error *error)
{
	const struct untaint_scope scope = {
		.prefix = tainter->config.policy.prefix,
		.node_name = tainter->config.node_name,
		.lease_namespace = tainter->config.lease_namespace,
	};
	struct untaint_result result;
	int r;

	if (!tainter->lease)
		return 0;
	kube_cancel(TAKE(tainter->writer.call));
	taint_lease_free(TAKE(tainter->lease));
	r = untaint(tainter->config.client, &scope, &result, error);
	if (result.nodes) {
		AUTO(free_memory)
		char *message = xasprintf("Removed all of nodetally's taints: %s", why);

		log_info("%s", message);
		emit(tainter, EVENT_NORMAL, removed_outcome.event, message);
	}
	return r;
}
