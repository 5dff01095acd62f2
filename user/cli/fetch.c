#include "cli/fetch.h"

#include <curl/curl.h>
#include <errno.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "serve/server.h"

#define TIMEOUT_MS 10000L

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
	curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* a node's proxy is for the way out */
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

int fetch_ranking(const struct address *agent, json_t **out, struct error *error)
{
	AUTO(buffer_free) struct buffer body = { 0 };
	struct address target = *agent;
	json_auto_t *ranking = NULL;
	char text[ADDRESS_TEXT_MAX];
	int r;

	if (!target.host[0] || streq(target.host, "0.0.0.0") || streq(target.host, "::"))
		strcpy(target.host, "127.0.0.1");
	address_format(&target, text);
	r = download(text, &body, error);
	if (r < 0)
		return r;

	ranking = json_loadb(buffer_text(&body), body.length, 0, NULL);
	if (!json_is_array(json_object_get(ranking, "filesystems")))
		return error_set(
			error, -EBADMSG,
			"what answers at %s is not nodetally; give the agent's address with --agent",
			text);
	*out = TAKE(ranking);
	return 0;
}
