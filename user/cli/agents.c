#include "cli/agents.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/agent_http.h"
#include "cli/fleet.h"

#define PROGRESS_MS 200

/* A line on a terminal's standard error, which is written over and at last erased. */
struct fleet_progress {
	const struct fleet *fleet;
	uint64_t due_ms;
	int width;
};

static int ask_local(const struct options *options, const struct agent_query *query,
		     agent_reply_handler *on_reply, void *context, struct error *error)
{
	AUTO(buffer_free) struct buffer body = { 0 };
	int name_length = (int)strcspn(query->page, "?");
	char text[ADDRESS_TEXT_MAX];
	struct address address;
	int r = agent_http_address(options, &address, error);

	if (r < 0)
		return r;
	agent_http_format(&address, text);
	r = agent_http_get(text, query->page, query->timeout_ms ?: AGENT_TIMEOUT_MS, &body, error);
	if (r < 0)
		return r;
	if (r == 403)
		return error_set(
			error, -EACCES,
			"%s serves %.*s only on its own node; ask with --node or --cluster", text,
			name_length, query->page);
	if (agent_lacks_page((unsigned)r, &body))
		return error_set(
			error, -ENOENT,
			"what answers at %s has no %.*s; upgrade the agent, or check --agent", text,
			name_length, query->page);
	on_reply(&(struct agent_reply){ .status = (unsigned)r, .body = &body }, context);
	return 0;
}

static void progress_erase(struct fleet_progress *progress)
{
	if (progress->width > 0)
		fprintf(stderr, "\r%*s\r", progress->width, "");
	progress->width = 0;
}

static bool progress_wait(void *context, struct pollfd *fds, size_t count, unsigned timeout_ms)
{
	struct fleet_progress *progress = context;
	const struct fleet *fleet = progress->fleet;

	/* Until the API server has answered, a credential plugin may be asking for a password. */
	if (clock_now_ms() >= progress->due_ms && (fleet->total || fleet->pods.by_node)) {
		AUTO(free_memory) char *text = fleet_describe_progress(fleet);

		progress->width = fprintf(stderr, "\r%-*s", progress->width, text) - 1;
		progress->due_ms = clock_now_ms() + PROGRESS_MS;
	}
	poll(fds, count, (int)MIN(timeout_ms, PROGRESS_MS));
	return true;
}

/* NULL if there is no such pod, or the user may not see it. Then every node is asked. */
static char *node_of_pod(struct kube_client *client, const struct agent_query *query)
{
	AUTO(free_memory)
	char *path = kube_path("/api/v1/namespaces/%s/pods/%s", query->namespace, query->pod);
	json_auto_t *pod = NULL;
	struct error ignored;
	const char *node;

	kube_fetch(client, NULL, path, NULL, &pod, &ignored);
	node = member_text(json_object_get(pod, "spec"), "nodeName");
	return *node ? text_to_printable(node) : NULL;
}

static int ask_remote(const struct options *options, const struct agent_query *query,
		      agent_reply_handler *on_reply, void *context, struct error *error)
{
	AUTO(fleet_close) struct fleet fleet = { 0 };
	AUTO(progress_erase)
	struct fleet_progress progress = { &fleet, .due_ms = clock_now_ms() + PROGRESS_MS };
	const struct kube_idler idler = { progress_wait, &progress };
	AUTO(free_memory) char *pod_node = NULL;
	int r = fleet_open(&fleet, options, error);

	if (r < 0)
		return r;
	if (options->cluster && query->namespace && query->pod)
		pod_node = node_of_pod(fleet.client, query);
	fleet.idler = isatty(STDERR_FILENO) ? &idler : NULL;
	r = fleet_find(&fleet, options, options->node ?: pod_node, error);
	if (r < 0)
		return r;
	progress_erase(&progress);
	fleet_print_notes(&fleet);
	return (options->node ? fleet_ask_one : fleet_ask)(&fleet, query, on_reply, context, error);
}

int agents_ask(const struct options *options, const struct agent_query *query,
	       agent_reply_handler *on_reply, void *context, struct error *error)
{
	return (options->cluster || options->node ? ask_remote : ask_local)(
		options, query, on_reply, context, error);
}
