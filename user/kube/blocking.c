/* The blocking half of client.h, for commands and for an agent that is stopping. */
#include <errno.h>
#include <poll.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kube/backoff.h"
#include "kube/client.h"
#include "kube/pager.h"

#define FAULT_TRIES	 3
#define THROTTLE_TRIES	 10
#define LIST_RESTARTS	 3
#define PAGE_TIMEOUT_MS	 120000
#define HASTY_TIMEOUT_MS 5000

/* One request, through all its tries. */
struct kube_exchange {
	struct kube_request request;
	struct pager *pager; /* if it is for a page of a list */
	json_t **body;	     /* takes that of a 2xx reply; may be NULL */
	struct error *error;

	unsigned tries;
	struct backoff backoff;
	bool done;
	int result; /* as kube_fetch returns it */
	int http_status;
	unsigned retry_after_s;
};

int kube_idle(const struct kube_idler *idler, struct pollfd *fds, size_t count, unsigned timeout_ms,
	      struct error *error)
{
	if (!idler)
		poll(fds, count, (int)timeout_ms);
	else if (!idler->wait(idler->context, fds, count, timeout_ms))
		return error_set(error, -ECANCELED, "interrupted");
	return 0;
}

static int wait_and_tick(struct kube_client *client, const struct kube_idler *idler,
			 unsigned timeout_ms, struct error *error)
{
	struct pollfd ready = { .fd = kube_fd(client), .events = POLLIN };
	unsigned due_ms = time_until(kube_due_ms(client), clock_now_ms());
	int r = kube_idle(idler, &ready, 1, MIN(due_ms, timeout_ms), error);

	if (r == 0)
		kube_tick(client);
	return r;
}

void kube_wait(struct kube_client *client, unsigned timeout_ms)
{
	wait_and_tick(client, NULL, timeout_ms, NULL);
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
	struct kube_exchange *exchange = context;

	exchange->done = true;
	exchange->result = errno_for(reply);
	exchange->http_status = reply->status;
	exchange->retry_after_s = reply->retry_after_s;
	if (reply->error)
		error_set(exchange->error, reply->error, "%s", reply->message);
	else if (exchange->body)
		*exchange->body = json_incref(reply->body);
}

static int try_once(struct kube_client *client, struct kube_exchange *exchange)
{
	const struct kube_idler *idler = exchange->pager ? exchange->pager->handler.idler : NULL;
	struct kube_call *call;
	int r = 0;

	for (uint64_t now_ms; r == 0 && (now_ms = clock_now_ms()) < exchange->backoff.until_ms;)
		r = wait_and_tick(client, idler, time_until(exchange->backoff.until_ms, now_ms),
				  exchange->error);
	exchange->done = false;
	exchange->tries++;
	exchange->request.on_done = on_done;
	exchange->request.context = exchange;
	call = exchange->pager ? pager_send(exchange->pager, client, &exchange->request)
			       : kube_send(client, &exchange->request);
	while (r == 0 && !exchange->done)
		r = wait_and_tick(client, idler, KUBE_TIMEOUT_MS, exchange->error);
	if (r < 0) {
		kube_cancel(call);
		exchange->result = r;
	}
	return exchange->result;
}

/* After a failure. Returns whether to try again, and if so sets the pause before that. */
static bool plan_retry(struct kube_exchange *exchange)
{
	int status = exchange->http_status;
	bool is_read = !exchange->request.method || streq(exchange->request.method, "GET");
	bool is_fault =
		status >= 500 || exchange->result == -ECONNRESET || exchange->result == -EBADMSG;
	unsigned allowed = is_read && is_fault ? FAULT_TRIES : 1;

	if (status == 429 || (status >= 500 && exchange->retry_after_s))
		allowed = THROTTLE_TRIES;
	else if (status == 401)
		allowed = 2; /* the token is read afresh */
	if (exchange->tries >= allowed)
		return false;
	if (exchange->retry_after_s)
		exchange->backoff.step_ms = 0; /* the server sets the pace */
	backoff_fail(&exchange->backoff, exchange->retry_after_s);
	return true;
}

int kube_fetch(struct kube_client *client, const char *method, const char *path, const json_t *body,
	       json_t **reply, struct error *error)
{
	struct kube_exchange exchange = {
		.request = { .method = method, .path = path, .body = body },
		.body = reply,
		.error = error,
	};

	while (try_once(client, &exchange) < 0 && plan_retry(&exchange))
		continue;
	return exchange.result;
}

int kube_get_until(struct kube_client *client, const char *path, uint64_t limit_ms, json_t **reply,
		   struct error *error)
{
	struct kube_exchange exchange = {
		.request = { .path = path, .timeout_ms = HASTY_TIMEOUT_MS },
		.body = reply,
		.error = error,
	};

	while (exchange.backoff.until_ms < limit_ms && try_once(client, &exchange) < 0) {
		int status = exchange.http_status;

		if (status == 401 || status == 403 || status == 404)
			break;
		backoff_fail(&exchange.backoff, exchange.retry_after_s);
	}
	return exchange.http_status;
}

/* Returns -ESTALE if the list can only go on from its start. */
static int fetch_page(struct kube_client *client, const char *path, struct pager *pager,
		      struct error *error)
{
	struct kube_exchange exchange = {
		.request = { .path = path,
			     .accept = pager->handler.accept,
			     .timeout_ms = PAGE_TIMEOUT_MS,
			     .compress = true },
		.pager = pager,
		.error = error,
	};

	while (try_once(client, &exchange) < 0 && !pager->refusal) {
		if (exchange.result == -ECANCELED)
			break;
		if (pager->page_ended)
			return 0; /* the connection broke only after all of it had come */
		if (exchange.http_status == 410 || pager->items)
			return -ESTALE;
		if (!plan_retry(&exchange))
			break;
	}
	return exchange.result;
}

int kube_list(struct kube_client *client, const char *path, const struct kube_list_handler *handler,
	      struct error *error)
{
	AUTO(pager_reset) struct pager pager = { .handler = *handler };
	unsigned restarts = 0;

	for (;;) {
		int r = fetch_page(client, path, &pager, error);

		if (r == -ESTALE && restarts++ < LIST_RESTARTS) {
			if (handler->on_restart)
				handler->on_restart(handler->context);
			pager_reset(&pager);
		} else if (r < 0 || !pager.next) {
			return r;
		}
	}
}
