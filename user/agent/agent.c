/* The loop, and one step of it: measure, decide, act. */
#include "agent/agent.h"

#include <assert.h>
#include <errno.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/record_maps.h"
#include "kube/backoff.h"

/* A change in the API brings the next decision forward, but not to sooner than this. */
#define STEP_MIN_MS 50

/*
 * The alarm rings a few times on the way to a line, but without end while use hovers at one. So it
 * is answered so many times in a row, and then once in this time.
 */
#define ALARM_BURST  20
#define ALARM_GAP_MS 10

/* An eviction takes some turns of the loop to leave, and no page is rendered between them. */
#define SENDING_MS 100

/* The kubelet makes a pod's cgroup a moment before its directory. */
#define DIRS_PATIENCE_MS 3000

/* Birth times are read once, so that waits for the pods' volumes, but no longer than this. */
#define VOLUMES_PATIENCE_MS 5000

const struct snapshot *agent_snapshot(struct agent *agent, enum ledger_detail detail)
{
	struct snapshot *snapshot = ledger_snapshot(agent->ledger, detail, clock_now_ms());

	agent->ledger_due_ms = MIN(agent->ledger_due_ms, ledger_tick_wanted_ms(agent->ledger));
	agent->wake_ms = MIN(agent->wake_ms, agent->ledger_due_ms);
	snapshot->clustered = agent->view;
	snapshot->pods_synced = view_status(agent->view).synced;
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		struct holder *holder = &snapshot->holders[i];
		bool listable = agent->view && holder->kind == HOLDER_POD;

		holder->pod = listable ? view_pod(agent->view, holder->id) : NULL;
		holder->namespace =
			holder->pod ? namespaces_limits(agent->namespaces, holder->pod->namespace,
							snapshot->now_ms)
				    : NULL;
	}
	ledger_name_volumes(agent->ledger);
	standings_mark(agent->standings, snapshot);
	evictor_mark_asked(agent->evictor, snapshot);
	reclaimer_observe(agent->reclaimer, snapshot);
	record_observe(&agent->record, snapshot);
	if (!agent->view || (snapshot->pods_synced && !volumes_pending(agent->volumes)) ||
	    snapshot->now_ms >= agent->opened_ms + VOLUMES_PATIENCE_MS)
		ledger_date(agent->ledger);
	agent->seeded = snapshot->seeded;
	return snapshot;
}

const char *agent_waiting_for(const struct agent *agent)
{
	if (!agent->seeded)
		return "the first walk of the pods' directories";
	if (agent->view && !view_status(agent->view).synced)
		return view_status(agent->view).problem ?: "the list of pods";
	return agent->awaits_kubelet ? "the kubelet's thresholds" : NULL;
}

/* With a wrong --kubelet-dir all else works, but no emptyDir would ever count against its pod. */
static void check_kubelet_dir(struct agent *agent, const struct snapshot *snapshot)
{
	bool expected = false, found = !snapshot->gauges[NODE_INODES].counted;

	for (size_t i = 0; i < snapshot->holder_count && !found; i++) {
		const struct holder *holder = &snapshot->holders[i];

		expected |= holder->pod && holder->running;
		for (enum fs_role role = 0; role < FS_ROLES; role++)
			found |= holder->holdings[role].amount[LOCATION_OTHER] > 0;
	}
	if (found || !expected) {
		agent->dirs_missed_ms = 0;
		return;
	}
	agent->dirs_missed_ms = agent->dirs_missed_ms ?: snapshot->now_ms;
	if (snapshot->now_ms >= agent->dirs_missed_ms + DIRS_PATIENCE_MS &&
	    notice_is_due(&agent->notices, snapshot->now_ms, "kubelet-dir"))
		log_warn(
			"pods are running, but none has a directory in %s/pods on a counted filesystem, so no emptyDir counts against its pod; set --kubelet-dir to the kubelet's --root-dir",
			agent->kubelet_paths.root_dir);
}

static void wake_by(struct agent *agent, uint64_t due_ms)
{
	agent->wake_ms = MIN(agent->wake_ms, due_ms);
}

/* Returns the milliseconds until the next step. */
static unsigned act(struct agent *agent, const struct snapshot *snapshot,
		    const struct verdict *verdict)
{
	unsigned evictor_ms = evictor_act(agent->evictor, snapshot, verdict);
	unsigned reclaimer_ms = reclaimer_act(agent->reclaimer, snapshot, verdict);

	for (enum gauge_id id = 0; id < GAUGES; id++)
		if (verdict->gauges[id].wants_exact &&
		    ledger_want_exact(agent->ledger, gauge_role(id), snapshot->now_ms))
			agent->wake_ms = agent->ledger_due_ms = 0;
	for (enum gauge_id id = 0; id < GAUGES; id++)
		ledger_search_open(agent->ledger, verdict->gauges[id].wants_search,
				   snapshot->now_ms);
	for (enum gauge_id id = 0; id < GAUGES; id++)
		FOR_EACH_POD(row, &verdict->gauges[id])
			if (row->limit_stale)
				namespaces_confirm(agent->namespaces, row->holder->pod->namespace,
						   snapshot->now_ms);
	memcpy(agent->alarm_lines, verdict->alarm_lines, sizeof(agent->alarm_lines));
	contain_report(&agent->contain_reporter, snapshot, verdict);
	limit_notices_give(&agent->limit_notices, snapshot);
	agent->pressure_taints = (verdict->wants_taint[FS_INODES] ? TAINT_BIT(TAINT_INODES) : 0) |
				 (verdict->wants_taint[FS_BYTES] ? TAINT_BIT(TAINT_DISK) : 0);
	return MIN(evictor_ms, reclaimer_ms);
}

/* Measures, decides, acts and pins the record. Returns the milliseconds until the next step. */
static unsigned step(struct agent *agent, uint64_t now_ms)
{
	bool counters = record_needs_created(&agent->record, now_ms);
	AUTO(verdict_free) struct verdict verdict = { 0 };
	const struct snapshot *snapshot;
	struct eviction_answer answer;
	unsigned wait_ms = STEP_MIN_MS;
	int r;

	while (evictor_take_answer(agent->evictor, now_ms, &answer))
		departures_note_answer(&agent->record, &answer, now_ms);
	snapshot = agent_snapshot(agent, counters ? LEDGER_CREATED : LEDGER_INODES);

	/* A step on assumed thresholds would also reset the timers that an earlier agent pinned. */
	if (!agent->awaits_kubelet) {
		eviction_step(&agent->policy, snapshot, &verdict);
		ledger_set_caps(agent->ledger, verdict.caps, verdict.cap_count, now_ms);
		wait_ms = act(agent, snapshot, &verdict);
		if (standings_follow(agent->standings, &verdict, snapshot->now_ms))
			wait_ms = MIN(wait_ms, STEP_MIN_MS);
	} else {
		ledger_keep_caps(agent->ledger, now_ms);
	}
	if (agent->server && verdict.urgent && !snapshot->asking &&
	    agent->options->enforce & ENFORCE_EVICT)
		server_hold(agent->server, now_ms + SENDING_MS);

	r = record_save(&agent->record, ledger_maps(agent->ledger));
	if (r < 0 && notice_is_due(&agent->notices, now_ms, "record"))
		log_warn(
			"cannot pin all of the record: %s. A restart would forget the growth of some holders",
			r == -E2BIG ? "there are too many holders" : strerror(-r));
	history_tick(&agent->history, now_ms);
	check_kubelet_dir(agent, snapshot);
	agent->stepped_ms = now_ms;
	return agent->seeded ? wait_ms : MIN(wait_ms, STEP_MIN_MS);
}

static uint64_t alarm_due_ms(const struct agent *agent)
{
	return excess(agent->alarm_paid_ms, (uint64_t)ALARM_BURST * ALARM_GAP_MS);
}

/* A ring is only a hint. It takes a step only if statfs says that a line is crossed. */
static void answer_alarm(struct agent *agent, uint64_t now_ms)
{
	if (!agent->alarm_waits || now_ms < alarm_due_ms(agent))
		return;
	agent->alarm_paid_ms = MAX(agent->alarm_paid_ms, now_ms) + ALARM_GAP_MS;
	agent->alarm_waits = false;
	if (!ledger_arm(agent->ledger, agent->alarm_lines))
		agent->step_due_ms = now_ms;
}

static void decide(struct agent *agent, uint64_t now_ms)
{
	/* A new pod must have its cap before its containers run. */
	uint64_t arrivals = agent->options->ledger.contain ? ledger_pod_arrivals(agent->ledger) : 0;
	uint64_t generation =
		view_status(agent->view).changes + namespaces_changes(agent->namespaces) + arrivals;
	bool changed = generation != agent->stepped_generation || !agent->seeded;

	if (agent->kubelet) {
		bool awaited = agent->awaits_kubelet;

		agent->awaits_kubelet = follower_tick(agent->kubelet, view_node(agent->view),
						      view_status(agent->view).synced, now_ms,
						      &agent->eviction.kubelet);
		agent_follow_kubelet(agent);
		/* At once, so that the tainter never acts on a step that was not taken. */
		if (awaited != agent->awaits_kubelet)
			agent->step_due_ms = now_ms;
	}
	if (changed)
		agent->step_due_ms = MIN(agent->step_due_ms, agent->stepped_ms + STEP_MIN_MS);
	answer_alarm(agent, now_ms);
	if (now_ms >= agent->step_due_ms) {
		unsigned wait_ms = step(agent, now_ms);

		agent->stepped_generation = generation;
		agent->step_due_ms = MIN(now_ms + wait_ms, beat_after(now_ms));
		agent->alarm_waits = !ledger_arm(agent->ledger, agent->alarm_lines);
	}
	if (agent->alarm_waits)
		wake_by(agent, alarm_due_ms(agent));
	wake_by(agent, agent->step_due_ms);
}

static void count_skipped(struct agent *agent)
{
	uint64_t skipped = view_status(agent->view).skipped;

	history_count(&agent->history, TOTAL_SKIPPED, excess(skipped, agent->counted_skipped));
	agent->counted_skipped = skipped;
}

/* In the order of urgency, so that a decision never waits behind a page. */
static void do_what_is_due(struct agent *agent, bool cgroups_changed, bool clients_waiting)
{
	uint64_t now_ms = clock_now_ms();

	if (cgroups_changed || now_ms >= agent->ledger_due_ms)
		agent->ledger_due_ms = now_ms + ledger_tick(agent->ledger, now_ms);
	agent->wake_ms = agent->ledger_due_ms;
	if (agent->view) {
		wake_by(agent, now_ms + view_tick(agent->view, now_ms));
		wake_by(agent, now_ms + namespaces_tick(agent->namespaces, now_ms));
		volumes_tick(agent->volumes, now_ms);
		count_skipped(agent);
	}
	decide(agent, now_ms);

	now_ms = clock_now_ms();
	if (!agent->awaits_kubelet)
		wake_by(agent,
			now_ms + tainter_tick(agent->tainter, agent->pressure_taints, now_ms));
	evictor_send(agent->evictor, tainter_status(agent->tainter)->adding_pressure, now_ms);
	if (agent->events)
		wake_by(agent, now_ms + events_tick(agent->events, now_ms));

	if (!agent->server)
		return;
	if (clients_waiting || now_ms >= agent->server_due_ms) {
		unsigned wait_ms = server_tick(agent->server);

		agent->server_due_ms = clock_now_ms() + wait_ms;
	}
	wake_by(agent, agent->server_due_ms);
}

void agent_turn(struct agent *agent, struct pollfd *fds, size_t count, uint64_t until_ms)
{
	enum {
		LEDGER,
		ALARM,
		SERVER,
		CLIENT,
		OWN_FDS
	};
	struct pollfd all[OWN_FDS + AGENT_EXTRA_FDS_MAX] = {
		[LEDGER] = { .fd = ledger_fd(agent->ledger), .events = POLLIN },
		[ALARM] = { .fd = agent->alarm_waits ? -1 : ledger_alarm_fd(agent->ledger),
			    .events = POLLIN },
		[SERVER] = { .fd = agent->server ? server_fd(agent->server) : -1,
			     .events = POLLIN },
		[CLIENT] = { .fd = agent->client ? kube_fd(agent->client) : -1, .events = POLLIN },
	};
	uint64_t wake_ms = MIN(agent->wake_ms, until_ms);

	assert(count <= AGENT_EXTRA_FDS_MAX);
	for (size_t i = 0; i < count; i++)
		all[OWN_FDS + i] = (struct pollfd){ .fd = fds[i].fd, .events = fds[i].events };

	if (agent->client)
		wake_ms = MIN(wake_ms, kube_due_ms(agent->client));
	poll(all, OWN_FDS + count, (int)time_until(wake_ms, clock_now_ms()));

	for (size_t i = 0; i < count; i++)
		fds[i].revents = all[OWN_FDS + i].revents;
	agent->alarm_waits |= all[ALARM].revents != 0;
	if (agent->client)
		kube_tick(agent->client);
	do_what_is_due(agent, all[LEDGER].revents, all[SERVER].revents);
}
