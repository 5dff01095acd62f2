#include "cli/source.h"

#include <curl/curl.h>
#include <errno.h>

#include "agent/pages.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

#define TIMEOUT_MS	10000L
#define FETCH_MAX_BYTES (64 << 20)

static size_t on_data(char *data, size_t size, size_t count, void *context)
{
	struct buffer *body = context;

	if (body->length + size * count > FETCH_MAX_BYTES)
		return 0;
	buffer_append(body, data, size * count);
	return size * count;
}

static void curl_release(CURL **curl)
{
	curl_easy_cleanup(*curl);
}

static int download(const char *address, struct buffer *body, struct error *error)
{
	AUTO(free_memory) char *url = xasprintf("http://%s/v1/rank", address);
	AUTO(curl_release) CURL *curl = curl_easy_init();
	long os_error = 0, code = 0;
	CURLcode result;

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* the node's proxy is for outside traffic */
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, TIMEOUT_MS);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
	result = curl_easy_perform(curl);
	curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &os_error);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);

	if (code == 403)
		return error_set(error, -EACCES,
				 "%s does not serve its ranking to this host; " LOCAL_ONLY_REMEDY,
				 address);
	if (result == CURLE_OK)
		return 0;
	if (result == CURLE_COULDNT_CONNECT)
		return error_set(
			error, -ECONNREFUSED,
			"no agent answers at %s: %s; start one, or give its address with --agent",
			address, strerror(os_error ? (int)os_error : ECONNREFUSED));
	return error_set(error, -EIO, "cannot read the ranking from %s: %s; check --agent", address,
			 result == CURLE_WRITE_ERROR ? "the reply is too large"
						     : curl_easy_strerror(result));
}

int source_ask_agent(const struct address *agent, struct rank_reply *out, struct error *error)
{
	AUTO(buffer_free) struct buffer body = { 0 };
	struct address target = *agent;
	char text[ADDRESS_TEXT_MAX];
	int r;

	if (!target.host[0] || streq(target.host, "0.0.0.0") || streq(target.host, "::"))
		strcpy(target.host, "127.0.0.1");
	address_format(&target, text);
	r = download(text, &body, error);
	if (r == 0 && rank_reply_decode(&body, out) < 0)
		return error_set(
			error, -EBADMSG,
			"what answers at %s is not nodetally; give the agent's address with --agent",
			text);
	return r;
}

static int count_here(struct rank_source *source, struct options *options, struct error *error)
{
	char address[ADDRESS_TEXT_MAX];
	int r;

	/* Log lines would garble the screen, and the ranking says the same. */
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

int source_open(struct rank_source *source, struct options *options, struct rank_reply *first,
		struct error *error)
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

void source_close(struct rank_source *source)
{
	agent_close(&source->own);
}

int source_fetch(struct rank_source *source, struct rank_reply *out, struct error *error)
{
	AUTO(buffer_free) struct buffer text = { 0 };

	if (!source->counts_itself)
		return source_ask_agent(&source->address, out, error);
	agent_render_rank(&source->own, &text);
	if (rank_reply_decode(&text, out) < 0)
		return error_set(error, -EBADMSG, "cannot decode this program's own ranking");
	return 0;
}

void source_wait(struct rank_source *source, struct pollfd *fds, size_t count, uint64_t until_ms)
{
	uint64_t now_ms = clock_now_ms();

	if (source->counts_itself)
		agent_turn(&source->own, fds, count, until_ms);
	else
		poll(fds, count, (int)MIN(MAX(until_ms, now_ms) - now_ms, INT32_MAX));
}
