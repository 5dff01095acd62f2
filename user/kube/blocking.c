/* The blocking half of client.h, for commands. */
#include <errno.h>
#include <poll.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "kube/backoff.h"
#include "kube/client.h"
#include "kube/pager.h"

#define FAULT_TRIES	3
#define THROTTLE_TRIES	10
#define LIST_RESTARTS	3
#define PAGE_TIMEOUT_MS 120000

/* One request, through all its tries. */
struct exchange {
	bool done;
	int code;
	int status;
	unsigned retry_after_s;
	json_t *body;
	struct error *error;
	unsigned tries;
	struct backoff backoff;
};

struct listing {
	struct exchange exchange; /* first: on_done takes a listing for its exchange */
	const struct kube_list_handler *handler;
	struct pager pager;
	int refusal; /* from the handler or the splitter; trying again would not help */
	struct error refusal_cause;
};

void kube_wait(struct kube_client *client, unsigned timeout_ms)
{
	struct pollfd ready = { .fd = kube_fd(client), .events = POLLIN };
	unsigned due_ms = time_until(kube_due_ms(client), clock_now_ms());

	poll(&ready, 1, (int)MIN(due_ms, timeout_ms));
	kube_tick(client);
}

static int errno_for(const struct kube_reply *reply)
{
	switch (reply->status) {
	case 401:
	case 403:
		return -EACCES;
	case 404:
		return -ENOENT;
	case 409:
		return -EEXIST;
	default:
		return reply->error;
	}
}

static void on_done(void *context, const struct kube_reply *reply)
{
	struct exchange *exchange = context;

	exchange->done = true;
	exchange->code = errno_for(reply);
	exchange->status = reply->status;
	exchange->retry_after_s = reply->retry_after_s;
	exchange->body = json_incref(reply->body);
	if (reply->error)
		error_set(exchange->error, reply->error, "%s", reply->message);
}

static void try_once(struct kube_client *client, const struct kube_request *request,
		     struct exchange *exchange)
{
	for (uint64_t now_ms; (now_ms = clock_now_ms()) < exchange->backoff.until_ms;)
		kube_wait(client, time_until(exchange->backoff.until_ms, now_ms));
	json_decref(TAKE(exchange->body));
	exchange->done = false;
	exchange->tries++;
	kube_send(client, request);
	while (!exchange->done)
		kube_wait(client, 1000);
}

static unsigned tries_allowed(const struct exchange *exchange, bool repeatable)
{
	if (exchange->status == 429 || (exchange->status >= 500 && exchange->retry_after_s))
		return THROTTLE_TRIES;
	if (exchange->status == 401)
		return 2; /* the token is read afresh */
	if (exchange->status >= 500 || exchange->code == -ECONNRESET || exchange->code == -EBADMSG)
		return repeatable ? FAULT_TRIES : 1;
	return 1;
}

static bool plan_retry(struct exchange *exchange, bool repeatable)
{
	if (exchange->tries >= tries_allowed(exchange, repeatable))
		return false;
	if (exchange->retry_after_s)
		exchange->backoff.step_ms = 0; /* the server sets the pace */
	backoff_fail(&exchange->backoff, exchange->retry_after_s, clock_now_ms());
	return true;
}

int kube_fetch(struct kube_client *client, const char *method, const char *path, const json_t *body,
	       json_t **reply, struct error *error)
{
	struct exchange exchange = { .error = error };
	const struct kube_request request = {
		.method = method,
		.path = path,
		.body = body,
		.on_done = on_done,
		.context = &exchange,
	};

	do
		try_once(client, &request, &exchange);
	while (exchange.code < 0 && plan_retry(&exchange, !method || streq(method, "GET")));

	if (exchange.code == 0 && reply)
		*reply = TAKE(exchange.body);
	json_decref(exchange.body);
	return exchange.code;
}

static int on_item(void *context, json_t *item)
{
	struct listing *listing = context;

	return listing->handler->on_item(listing->handler->context, item, &listing->refusal_cause);
}

static int on_skipped(void *context, json_t *head, const char *why)
{
	struct listing *listing = context;

	error_set(&listing->refusal_cause, -EFBIG, "cannot read the object \"%s\": %s",
		  metadata_text(head, "name"), why);
	if (!listing->handler->on_skipped)
		return -EFBIG;
	return listing->handler->on_skipped(listing->handler->context, head, why);
}

static int on_page_data(void *context, const char *data, size_t size)
{
	struct listing *listing = context;

	listing->refusal = pager_feed(&listing->pager, data, size, &listing->refusal_cause);
	return listing->refusal;
}

/* Returns as pager_end, or -ESTALE if the list can only go on from its start. */
static int fetch_page(struct kube_client *client, const char *path, struct listing *listing,
		      struct error *error)
{
	struct exchange *exchange = &listing->exchange;

	*exchange = (struct exchange){ .error = error };
	do {
		AUTO(free_memory) char *page = pager_begin(&listing->pager, path);
		const struct kube_request request = {
			.path = page,
			.timeout_ms = PAGE_TIMEOUT_MS,
			.compress = true,
			.on_data = on_page_data,
			.on_done = on_done,
			.context = listing,
		};

		try_once(client, &request, exchange);
		json_decref(TAKE(exchange->body));
		if (listing->refusal)
			return error_set(error, listing->refusal, "%s",
					 listing->refusal_cause.text);
		if (exchange->code == 0 || listing->pager.page_ended)
			exchange->code = pager_end(&listing->pager, error);
		if (exchange->code < 0 && (exchange->status == 410 || listing->pager.items))
			return -ESTALE;
	} while (exchange->code < 0 && plan_retry(exchange, true));
	return exchange->code;
}

int kube_list(struct kube_client *client, const char *path, const struct kube_list_handler *handler,
	      struct error *error)
{
	struct listing listing = { .handler = handler };
	unsigned restarts = 0;
	int r;

	listing.pager.handler = (struct json_split_handler){
		.item = on_item,
		.skipped = on_skipped,
		.context = &listing,
		.fields = handler->fields,
	};
	while ((r = fetch_page(client, path, &listing, error)) != 0) {
		if (r > 0)
			continue;
		if (r != -ESTALE || !handler->on_restart || restarts++ == LIST_RESTARTS)
			break;
		handler->on_restart(handler->context);
		pager_reset(&listing.pager);
	}
	pager_reset(&listing.pager);
	return r;
}
