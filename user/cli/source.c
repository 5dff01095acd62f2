#include "cli/source.h"

#include <errno.h>

#include "agent/pages.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/fetch.h"

static int count_here(struct source *source, struct options *options, struct error *error)
{
	char address[ADDRESS_TEXT_MAX];
	int r;

	/* What an agent would log is in the ranking, and would tear the screen. */
	log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
	options->ledger.pin_dir = NULL;
	options->enforce = 0;
	agent_find_kubelet(options);
	r = agent_open(&source->own, options, NULL, error);
	if (r < 0) {
		address_format(&source->address, address);
		return error_set(error, r, "no agent answers at %s, and counting here fails: %s",
				 address, error->text);
	}
	source->counts_itself = true;
	agent_turn(&source->own, NULL, 0, 0);
	return 0;
}

int source_open(struct source *source, struct options *options, json_t **first, struct error *error)
{
	int r = 0;

	source->address = options->listen;
	if (options->agent)
		r = address_parse(options->agent, &source->address, error);
	r = r ?: source_fetch(source, first, error);
	if (r != -ECONNREFUSED || options->agent)
		return r;
	return count_here(source, options, error) ?: source_fetch(source, first, error);
}

void source_close(struct source *source)
{
	agent_close(&source->own);
}

int source_fetch(struct source *source, json_t **ranking, struct error *error)
{
	AUTO(buffer_free) struct buffer text = { 0 };
	json_error_t problem;

	if (!source->counts_itself)
		return fetch_ranking(&source->address, ranking, error);
	agent_render_rank(&source->own, &text);
	*ranking = json_loadb(text.data, text.length, 0, &problem);
	return *ranking ? 0 : error_set(error, -EBADMSG, "bad ranking: %s", problem.text);
}

void source_wait(struct source *source, struct pollfd *fds, size_t count, uint64_t until_ms)
{
	uint64_t now_ms = clock_now_ms();

	if (source->counts_itself)
		agent_turn(&source->own, fds, count, until_ms);
	else
		poll(fds, count, (int)MIN(MAX(until_ms, now_ms) - now_ms, INT32_MAX));
}
