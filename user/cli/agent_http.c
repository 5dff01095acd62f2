#include "cli/agent_http.h"

#include <curl/curl.h>
#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/agent_query.h"

int agent_http_address(const struct options *options, struct address *out, struct error *error)
{
	*out = options->listen;
	return options->agent ? address_parse(options->agent, out, error) : 0;
}

void agent_http_format(const struct address *agent, char text[static ADDRESS_TEXT_MAX])
{
	struct address target = *agent;

	if (!target.host[0] || streq(target.host, "0.0.0.0") || streq(target.host, "::"))
		strcpy(target.host, "127.0.0.1");
	address_format(&target, text);
}

static size_t on_data(char *data, size_t size, size_t count, void *context)
{
	struct buffer *body = context;

	if (body->length + size * count > AGENT_PAGE_MAX_BYTES)
		return 0;
	buffer_append(body, data, size * count);
	return size * count;
}

static void curl_release(CURL **curl)
{
	curl_easy_cleanup(*curl);
}

int agent_http_get(const char *address, const char *page, unsigned timeout_ms, struct buffer *body,
		   struct error *error)
{
	AUTO(free_memory) char *url = xasprintf("http://%s%s", address, page);
	AUTO(curl_release) CURL *curl = curl_easy_init();
	long os_error = 0, code = 0;
	CURLcode result;

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* the node's proxy is for outside traffic */
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
	result = curl_easy_perform(curl);
	curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &os_error);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);

	if (result == CURLE_OK)
		return (int)code;
	if (result == CURLE_COULDNT_CONNECT)
		return error_set(
			error, -ECONNREFUSED,
			"no agent answers at %s: %s; start one, or give its address with --agent",
			address, strerror(os_error ? (int)os_error : ECONNREFUSED));
	return error_set(error, -EIO, "cannot read %.*s from %s: %s; check --agent",
			 (int)strcspn(page, "?"), page, address,
			 result == CURLE_WRITE_ERROR ? "the reply is too large"
						     : curl_easy_strerror(result));
}
