#include "agent/pages.h"

#include "agent/explain_page.h"
#include "base/cleanup.h"
#include "host/run_usage.h"
#include "kernel/record_maps.h"
#include "model/node.h"
#include "serve/history_json.h"
#include "serve/metrics.h"
#include "serve/rank_json.h"

/* It points at `verdict` and `run`, which it fills in. */
static struct report report_now(struct agent *agent, struct verdict *verdict,
				struct room run[FS_RESOURCES])
{
	const struct node *node = view_node(agent->view);
	const struct reflector_status api = view_status(agent->view);
	struct report report = {
		.run = run_usage_read(agent->options->ledger.host_root, run) < 0 ? NULL : run,
		.kernel_bytes = ledger_kernel_bytes(agent->ledger) +
				history_maps_bytes(agent->history_maps) +
				record_kernel_bytes(&agent->record, ledger_maps(agent->ledger)),
		.verdict = verdict,
		.config = &agent->eviction,
		.evicts = agent->options->enforce & ENFORCE_EVICT,
		.taints = agent->options->enforce & ENFORCE_TAINT,
		.reclaims = agent->options->enforce & ENFORCE_RECLAIM,
		.counters = &agent->history.counters,
		.tainter = tainter_status(agent->tainter),
		.node_name = agent->view ? agent->options->node_name : NULL,
		.requested = api.synced ? view_requested(agent->view) : NULL,
		.allocatable = node ? &node->allocatable : NULL,
		.api_healthy = !api.problem,
	};

	report.snapshot = agent_snapshot(agent, LEDGER_ALL);
	eviction_judge(&agent->policy, report.snapshot, verdict);
	return report;
}

static void render_report(struct agent *agent,
			  void (*render)(const struct report *, struct buffer *),
			  struct buffer *out)
{
	AUTO(verdict_free) struct verdict verdict = { 0 };
	struct room run[FS_RESOURCES];
	const struct report report = report_now(agent, &verdict, run);

	render(&report, out);
}

void agent_render_rank(struct agent *agent, struct buffer *out)
{
	render_report(agent, rank_json_render, out);
}

static unsigned rank_page(void *agent, struct buffer *body)
{
	agent_render_rank(agent, body);
	return 200;
}

static unsigned metrics_page(void *agent, struct buffer *body)
{
	render_report(agent, metrics_render, body);
	return 200;
}

static unsigned history_page(void *context, struct http_request *request, struct buffer *body)
{
	const struct agent *agent = context;
	const struct history_arguments arguments = {
		request_argument(request, "namespace"), request_argument(request, "kind"),
		request_argument(request, "name"),	request_argument(request, "since"),
		request_argument(request, "limit"),	request_argument(request, "evidence"),
	};

	return history_json_render(&agent->history, agent->view ? agent->options->node_name : NULL,
				   &arguments, body);
}

static unsigned explain_page(void *agent, struct http_request *request, struct buffer *body)
{
	AUTO(verdict_free) struct verdict verdict = { 0 };
	struct room run[FS_RESOURCES];
	const struct report report = report_now(agent, &verdict, run);

	return explain_answer(agent, &report, request, body);
}

/* Served by the main loop, so any answer shows that the loop is not stuck. */
static unsigned health_page(void *agent, struct buffer *body)
{
	(void)agent;
	buffer_puts(body, "ok\n");
	return 200;
}

static unsigned ready_page(void *agent, struct buffer *body)
{
	const char *awaited = agent_waiting_for(agent);

	if (!awaited)
		return health_page(agent, body);
	buffer_printf(body, "not ready: %s\n", awaited);
	return 503;
}

static unsigned index_page(void *agent, struct buffer *body)
{
	(void)agent;
	buffer_puts(body, "nodetally " NODETALLY_VERSION "\n");
	for (const struct route *route = agent_routes + 1; route->path; route++)
		buffer_printf(body, "%s\n", route->path);
	return 200;
}

const struct route agent_routes[] = {
	{ "/", PLAIN_TEXT, index_page, .costly = false },
	{ "/metrics", EXPOSITION_CONTENT_TYPE, metrics_page, .costly = true, .monitoring = true },
	{ "/v1/rank", "application/json", rank_page, .costly = true },
	{ "/v1/explain", "application/json", .costly = true, .local_only = true,
	  .answer = explain_page },
	{ "/v1/history", "application/json", .costly = true, .local_only = true,
	  .answer = history_page },
	{ "/healthz", PLAIN_TEXT, health_page, .costly = false, .monitoring = true },
	{ "/readyz", PLAIN_TEXT, ready_page, .costly = false, .monitoring = true },
	{ 0 },
};
