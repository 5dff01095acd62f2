#include "agent/explain_page.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "serve/explain_json.h"
#include "serve/explain_target.h"

struct late_explanation {
	struct late_reply reply;
	struct agent *agent;
	struct explanation explanation;
	struct usage_job *job;
	bool walking;
	uint64_t deadline_ms; /* for its turn to come, and then for the walk to end */
};

static unsigned finish(struct late_reply *reply, struct buffer *body)
{
	struct late_explanation *late = (struct late_explanation *)reply;
	const struct usage *usage = usage_job_result(late->job);
	uint64_t now_ms = clock_now_ms();

	if (usage)
		return explanation_end(&late->explanation, WALK_DONE, usage, body);
	if (!late->walking && usage_job_start(late->job)) {
		late->walking = true;
		late->deadline_ms = now_ms + USAGE_LIMIT_MS + EXPLAIN_STALL_MS;
	}
	if (now_ms < late->deadline_ms)
		return 0;
	return explanation_end(&late->explanation, late->walking ? WALK_STALLED : WALK_BUSY, NULL,
			       body);
}

static void release(struct late_reply *reply)
{
	struct late_explanation *late = (struct late_explanation *)reply;

	late->agent->explain_walks--;
	usage_job_free(late->job);
	explanation_free(&late->explanation);
	free(late);
}

/* WALK_DONE if there is a walk to wait for. */
static enum walk_state begin(struct late_explanation *late, const struct report *report,
			     const char *target, bool wants_walk)
{
	const struct holder *holder = explanation_begin(&late->explanation, report, target);
	struct ledger *ledger = late->agent->ledger;

	if (!holder || !wants_walk)
		return WALK_NOT_ASKED;
	if (late->agent->explain_walks > EXPLAIN_WALKS_MAX)
		return WALK_BUSY;
	late->job = usage_job_new(ledger_usage_walker(ledger), report->snapshot, holder,
				  ledger_places(ledger, holder->id), late->explanation.window_ms);
	return late->job ? WALK_DONE : WALK_NOWHERE;
}

unsigned explain_answer(struct agent *agent, const struct report *report,
			struct http_request *request, struct buffer *body)
{
	const char *target = request_argument(request, "target") ?: "";
	const char *walk = request_argument(request, "walk") ?: "true";
	struct late_explanation *late;
	enum walk_state state;
	unsigned status;

	if (strlen(target) > TARGET_MAX_BYTES || (!streq(walk, "true") && !streq(walk, "false"))) {
		buffer_printf(
			body,
			"{\"error\":\"target has %d bytes at most, and walk is true or false\"}\n",
			TARGET_MAX_BYTES);
		return 400;
	}
	late = xcalloc(1, sizeof(*late));
	*late = (struct late_explanation){ { finish, release },
					   agent,
					   .deadline_ms = clock_now_ms() + EXPLAIN_QUEUE_MS };
	late->agent->explain_walks++;
	state = begin(late, report, target, streq(walk, "true"));
	if (state == WALK_DONE)
		return request_defer(request, &late->reply);
	status = explanation_end(&late->explanation, state, NULL, body);
	release(&late->reply);
	return status;
}
