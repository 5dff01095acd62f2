/* Answers /v1/explain: at once with the verdict alone, or later with a walk as well. */
#pragma once

#include "agent/agent.h"
#include "ledger/usage_job.h"
#include "serve/report.h"

/* So many requests may walk or wait for their turn. More are answered without a walk. */
#define EXPLAIN_WALKS_MAX 4

/* A walk that has not ended so long after its limit is stuck in a call. */
#define EXPLAIN_STALL_MS 2000
#define EXPLAIN_QUEUE_MS 10000

/* How long a client should wait. */
#define EXPLAIN_REPLY_MS (EXPLAIN_QUEUE_MS + USAGE_LIMIT_MS + EXPLAIN_STALL_MS + 5000)

/* As the `answer` of a route. It keeps nothing of `report`. */
unsigned explain_answer(struct agent *agent, const struct report *report,
			struct http_request *request, struct buffer *body);
