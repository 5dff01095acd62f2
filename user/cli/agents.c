#include "cli/agents.h"

#include <errno.h>

#include "base/cleanup.h"
#include "cli/agent_http.h"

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
	if (r == 404 && *buffer_text(&body) != '{')
		return error_set(
			error, -ENOENT,
			"what answers at %s has no %.*s; upgrade the agent, or check --agent", text,
			name_length, query->page);
	on_reply(&(struct agent_reply){ .status = (unsigned)r, .body = &body }, context);
	return 0;
}

int agents_ask(const struct options *options, const struct agent_query *query,
	       agent_reply_handler *on_reply, void *context, struct error *error)
{
	if (options->cluster || options->node)
		return error_set(error, -ENOTSUP, "--cluster and --node are not built yet");
	return ask_local(options, query, on_reply, context, error);
}
