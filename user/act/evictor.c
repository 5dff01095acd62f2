#include "act/evictor.h"

#include <utlist.h>

#include "act/eviction_report.h"
#include "act/frozen_pods.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "kube/eviction_api.h"
#include "kube/view.h"
#include "policy/eviction.h"

#define STEP_MAX_MS   1000
#define STEP_REPLY_MS 20

/* A pod that may turn out to stay is not kept frozen for longer. */
#define ANSWER_PATIENCE_MS 2000

/* After a refusal or a fault, unless the server names a time. Faults double the wait. */
#define RETRY_BUDGET_MS	     5000
#define RETRY_DENIED_MS	     10000
#define RETRY_FAULT_FIRST_MS 250
#define RETRY_FAULT_MAX_MS   8000
#define RETRY_AFTER_MAX_MS   60000

/* One request. Its reply arrives between steps, and waits here for the next one and its clock. */
struct attempt {
	struct attempt *next;
	struct request request;
	struct eviction_case eviction;
	struct kube_client *client;
	struct kube_call *call; /* the eviction, then any lookup; NULL once the outcome is final */
	enum eviction_outcome outcome;
	uint64_t retry_after_ms;
	char *detail; /* NULL until the eviction is answered */
};

struct evictor {
	struct evictor_setup setup;
	struct eviction_policy policy;
	struct eviction_reporter reporter;
	struct eviction_counts counts;
	struct frozen_pods frozen;
	struct attempt *attempts;
	uint64_t fault_wait_ms;
	bool wants_taint;
};

static const struct consequence {
	enum answer answer;
	enum eviction_result result;
	uint64_t retry_ms;
} consequences[] = {
	[OUTCOME_ACCEPTED] = { ANSWER_ACCEPTED, EVICTION_EVICTED, 0 },
	[OUTCOME_GONE] = { ANSWER_GONE, EVICTION_GONE, 0 },
	[OUTCOME_BUDGET] = { ANSWER_BUDGET, EVICTION_BLOCKED, RETRY_BUDGET_MS },
	[OUTCOME_DENIED] = { ANSWER_DENIED, EVICTION_FAILED, RETRY_DENIED_MS },
	[OUTCOME_UNSURE] = { ANSWER_UNSURE, EVICTION_FAILED, RETRY_FAULT_FIRST_MS },
};

struct evictor *evictor_new(const struct evictor_setup *setup)
{
	struct evictor *evictor = xcalloc(1, sizeof(*evictor));

	evictor->setup = *setup;
	evictor->reporter.setup = &evictor->setup;
	evictor->policy =
		(struct eviction_policy){ .config = setup->config, .record = setup->record };
	evictor->frozen.ledger = setup->ledger;
	return evictor;
}

static void attempt_free(struct evictor *evictor, struct attempt *attempt)
{
	LL_DELETE(evictor->attempts, attempt);
	kube_cancel(attempt->call);
	eviction_case_close(&attempt->eviction);
	free(attempt->detail);
	free(attempt);
}

void evictor_free(struct evictor *evictor)
{
	if (!evictor)
		return;
	evictor_thaw(evictor);
	while (evictor->attempts)
		attempt_free(evictor, evictor->attempts);
	free(evictor);
}

static void on_lookup(void *context, const struct kube_reply *reply)
{
	struct attempt *attempt = context;

	attempt->call = NULL;
	if (kube_pod_is_gone(reply, &attempt->eviction.pod))
		attempt->outcome = OUTCOME_GONE;
}

static void on_reply(void *context, const struct kube_reply *reply)
{
	struct attempt *attempt = context;

	attempt->call = NULL;
	attempt->outcome = kube_eviction_outcome(reply);
	attempt->retry_after_ms = MIN((uint64_t)reply->retry_after_s * 1000, RETRY_AFTER_MAX_MS);
	attempt->detail = xstrdup(reply->message);
	if (kube_eviction_needs_lookup(reply))
		attempt->call = kube_lookup_pod(attempt->client, &attempt->eviction.pod, on_lookup,
						attempt);
}

static void victim_freeze(struct evictor *evictor, const struct eviction_case *eviction,
			  uint64_t until_ms, const char *late)
{
	const struct pod *pod = &eviction->pod;
	AUTO(free_memory) char *name = xasprintf("%s/%s", pod->namespace, pod->name);

	if (eviction->freeze)
		frozen_pods_add(&evictor->frozen, pod->host_uid, name, until_ms, late);
}

static void reply_take(struct evictor *evictor, struct attempt *attempt, uint64_t now_ms)
{
	const struct consequence *consequence = &consequences[attempt->outcome];
	const struct eviction_case *eviction = &attempt->eviction;
	uint64_t retry_ms = consequence->retry_ms;

	if (consequence->answer == ANSWER_UNSURE)
		retry_ms = MIN(MAX(retry_ms, 2 * evictor->fault_wait_ms), RETRY_FAULT_MAX_MS);
	evictor->fault_wait_ms = consequence->answer == ANSWER_UNSURE ? retry_ms : 0;

	eviction_note_answer(&evictor->policy, &attempt->request, consequence->answer,
			     MAX(retry_ms, attempt->retry_after_ms), now_ms);
	if (consequence->answer == ANSWER_ACCEPTED)
		victim_freeze(evictor, eviction, now_ms + RETURN_PATIENCE_MS,
			      "the kubelet has not killed it");
	evictor->counts.of[eviction->trigger][consequence->result]++;
	report_result(&evictor->reporter, eviction, consequence->result, attempt->detail, now_ms);
	attempt_free(evictor, attempt);
}

static void request_send(struct evictor *evictor, const struct fs_verdict *verdict, uint64_t now_ms)
{
	bool in_doubt = evictor->setup.view && !view_pods_fresh(evictor->setup.view, now_ms);
	struct attempt *attempt = xcalloc(1, sizeof(*attempt));

	LL_APPEND(evictor->attempts, attempt);
	attempt->client = evictor->setup.client;
	eviction_case_open(&attempt->eviction, verdict);
	victim_freeze(evictor, &attempt->eviction, now_ms + ANSWER_PATIENCE_MS,
		      "the API server has not answered");
	attempt->call = kube_evict(attempt->client, verdict->victim->holder->pod,
				   verdict->victim_grace_s, in_doubt, on_reply, attempt);
	eviction_note_request(&evictor->policy, verdict, &attempt->request);
}

unsigned evictor_step(struct evictor *evictor, const struct snapshot *snapshot)
{
	AUTO(verdict_free) struct verdict verdict = { 0 };
	const struct fs_verdict *urgent;
	struct attempt *attempt, *next;
	unsigned wait_ms = STEP_MAX_MS;

	LL_FOREACH_SAFE(evictor->attempts, attempt, next) {
		if (attempt->detail && attempt->outcome != OUTCOME_ACCEPTED)
			frozen_pods_thaw(&evictor->frozen, attempt->eviction.pod.host_uid,
					 "it was not evicted");
		if (!attempt->call)
			reply_take(evictor, attempt, snapshot->now_ms);
	}
	frozen_pods_tend(&evictor->frozen, snapshot->now_ms);
	eviction_step(&evictor->policy, snapshot, &verdict);

	urgent = verdict_most_urgent(&verdict);
	if (urgent && evictor->setup.enforce) {
		request_send(evictor, urgent, snapshot->now_ms);
		wait_ms = urgent->freeze ? 0 : wait_ms; /* its replicas may be as fast */
	}
	report_verdict(&evictor->reporter, snapshot, &verdict);

	evictor->wants_taint = false;
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		const struct fs_verdict *fs = &verdict.fs[role];

		if (fs->victim && !evictor->setup.enforce &&
		    report_observed(&evictor->reporter, fs, snapshot->now_ms))
			evictor->counts.of[fs->trigger][EVICTION_OBSERVED]++;
		evictor->wants_taint |= fs->pressure != PRESSURE_NONE && fs->fs->counted;
		wait_ms = MIN(wait_ms, pressure_next_look_ms(fs));
	}
	return evictor->attempts ? MIN(wait_ms, STEP_REPLY_MS) : wait_ms;
}

void evictor_thaw(struct evictor *evictor)
{
	frozen_pods_thaw(&evictor->frozen, NULL, "the agent is stopping");
}

bool evictor_is_asking(const struct evictor *evictor)
{
	return evictor->attempts;
}

void evictor_verdict(const struct evictor *evictor, const struct snapshot *snapshot,
		     struct verdict *out)
{
	eviction_judge(&evictor->policy, snapshot, out);
}

void evictor_verdict_free(struct verdict *verdict)
{
	verdict_free(verdict);
}

bool evictor_wants_taint(const struct evictor *evictor)
{
	return evictor->wants_taint;
}

const struct eviction_counts *evictor_counts(const struct evictor *evictor)
{
	return &evictor->counts;
}
