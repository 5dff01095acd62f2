/* The agent: the one place where counting, the API, policy and the HTTP server meet. */
#pragma once

#include <poll.h>
#include <stdbool.h>

#include "act/contain_report.h"
#include "act/evictor.h"
#include "act/limit_notices.h"
#include "act/notices.h"
#include "act/reclaimer.h"
#include "act/tainter.h"
#include "agent/standings.h"
#include "config/options.h"
#include "kernel/history_maps.h"
#include "kube/namespaces.h"
#include "kube/volumes.h"
#include "kubelet/follower.h"
#include "policy/eviction.h"
#include "serve/server.h"

struct agent {
	const struct options *options;
	struct ledger *ledger;
	struct record record;
	struct history history;
	struct history_maps *history_maps; /* NULL: it is in memory alone */
	struct eviction_policy policy;
	struct evictor *evictor;
	struct limit_notices limit_notices;
	struct contain_reporter contain_reporter;
	struct tainter *tainter;
	struct standings *standings;
	struct reclaimer *reclaimer; /* NULL without --enforce=reclaim */
	struct server *server;	     /* NULL inside `rank` and `top` */

	struct kube_client *client; /* NULL when standalone, and so are the next three */
	struct kube_view *view;
	struct kube_volumes *volumes;
	struct kube_namespaces *namespaces;
	struct kube_events *events; /* NULL unless something is enforced */

	struct eviction_config eviction;  /* the options', with what the kubelet has now */
	struct kubelet_follower *kubelet; /* NULL if a flag says what that is */
	struct kubelet_paths kubelet_paths;
	bool awaits_kubelet;

	/* On the monotonic clock. */
	uint64_t opened_ms;
	uint64_t ledger_due_ms;
	uint64_t step_due_ms;
	uint64_t stepped_ms;
	uint64_t server_due_ms;
	uint64_t wake_ms; /* the earliest of all that is due */

	uint64_t alarm_lines[GAUGES]; /* by the last verdict */
	uint64_t alarm_paid_ms;	      /* until when the rings so far have used up their allowance */
	bool alarm_waits;	      /* it has rung, and has yet to be answered */

	uint64_t stepped_generation; /* of the view */
	uint64_t counted_skipped;    /* of the view's objects, in the history's total */
	bool seeded;
	unsigned pressure_taints; /* by the last verdict */

	unsigned explain_walks; /* requests for /v1/explain that wait for one */

	uint64_t dirs_missed_ms; /* since when pods have run with no directory found, or 0 */
	struct notices notices;
};

/* The credentials that `options` call for, or NULL for a standalone agent. Sends nothing. */
int agent_find_credentials(const struct options *options, struct credentials **out,
			   struct error *error);

/*
 * Starts counting. Takes `credentials`, which may be NULL. `options` must outlive the agent. Call
 * agent_close whatever the result.
 */
int agent_open(struct agent *agent, const struct options *options, struct credentials *credentials,
	       struct error *error);
void agent_close(struct agent *agent); /* for AUTO; takes a zeroed agent */

/* For agent_open: the options' config, with the kubelet's real directories. It reads the disk. */
struct ledger_config agent_locate_kubelet(struct agent *agent);

/* For agent_turn: passes on what the follower has learnt of them since. */
void agent_follow_kubelet(struct agent *agent);

/*
 * One turn of the loop: sleeps until something is due, one of the caller's `fds` is ready or the
 * clock reaches `until_ms`, then does what is due. Only the sleep blocks.
 */
#define AGENT_EXTRA_FDS_MAX 2
void agent_turn(struct agent *agent, struct pollfd *fds, size_t count, uint64_t until_ms);

/* Measures now, joins each pod to its API object and tells the record. Valid until the next. */
const struct snapshot *agent_snapshot(struct agent *agent, enum ledger_detail detail);

/* What the agent is still waiting for, or NULL once it is ready. */
const char *agent_waiting_for(const struct agent *agent);
