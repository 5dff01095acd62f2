#include "agent/pages.h"

#include "kernel/record_maps.h"
#include "model/node.h"
#include "serve/metrics.h"
#include "serve/rank_json.h"

static void add_cluster(struct report *report, struct kube_view *view, const char *node_name)
{
	const struct node *node = view_node(view);

	report->node_name = node_name;
	report->requested = view_status(view).synced ? view_requested(view) : NULL;
	report->allocatable = node ? &node->allocatable : NULL;
	report->api_healthy = !view_status(view).problem;
	report->api_skipped = view_status(view).skipped;
}

static void render_report(struct agent *agent,
			  void (*render)(const struct report *, struct buffer *),
			  struct buffer *out)
{
	struct verdict verdict;
	struct report report = {
		.kernel_bytes = ledger_kernel_bytes(agent->ledger) +
				record_kernel_bytes(&agent->record, ledger_maps(agent->ledger)),
		.verdict = &verdict,
		.evicts = agent->options->enforce & ENFORCE_EVICT,
		.taints = agent->options->enforce & ENFORCE_TAINT,
		.evictions = evictor_counts(agent->evictor),
		.tainter = tainter_status(agent->tainter),
	};

	report.snapshot = agent_snapshot(agent, LEDGER_ALL);
	eviction_judge(&agent->policy, report.snapshot, &verdict);
	if (agent->view)
		add_cluster(&report, agent->view, agent->options->node_name);
	render(&report, out);
	verdict_free(&verdict);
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
	{ "/healthz", PLAIN_TEXT, health_page, .costly = false, .monitoring = true },
	{ "/readyz", PLAIN_TEXT, ready_page, .costly = false, .monitoring = true },
	{ 0 },
};
