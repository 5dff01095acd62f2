#include "kube/pager.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"

#define PAGE_ITEMS 500

static int on_item(void *context, json_t *item)
{
	struct pager *pager = context;

	pager->items++;
	return pager->handler.on_item(pager->handler.context, item, &pager->cause);
}

static int on_skipped(void *context, json_t *head, const char *why)
{
	struct pager *pager = context;

	pager->items++;
	error_set(&pager->cause, -EFBIG, "cannot read the object \"%s\": %s",
		  metadata_text(head, "name"), why);
	if (!pager->handler.on_skipped)
		return -EFBIG;
	return pager->handler.on_skipped(pager->handler.context, head, why);
}

static int on_page(void *context, json_t *list)
{
	struct pager *pager = context;
	const char *next = metadata_text(list, "continue");
	const char *version = metadata_text(list, "resourceVersion");

	/* Some other JSON, such as a proxy's, must not pass for an empty list. */
	if (!json_object_get(list, "items") || !*version)
		return 0;
	free(pager->next);
	free(pager->version);
	pager->next = *next ? xstrdup(next) : NULL;
	pager->version = xstrdup(version);
	pager->page_ended = true;
	return 0;
}

static int on_data(void *context, const char *data, size_t size)
{
	struct pager *pager = context;

	pager->refusal = json_split_feed(pager->split, data, size, &pager->cause);
	return pager->refusal;
}

static void on_done(void *context, const struct kube_reply *reply)
{
	const struct pager *pager = context;
	struct kube_reply page = *reply;

	if (pager->refusal) {
		page.message = pager->cause.text;
	} else if (!reply->error && !pager->page_ended) {
		page.error = -EBADMSG;
		page.message = "the API server's reply is not a whole list";
	}
	pager->request.on_done(pager->request.context, &page);
}

struct kube_call *pager_send(struct pager *pager, struct kube_client *client,
			     const struct kube_request *request)
{
	const struct json_split_handler handler = {
		.item = on_item,
		.document = on_page,
		.skipped = on_skipped,
		.context = pager,
		.fields = pager->handler.fields,
		.part_depth = pager->part_depth,
	};
	AUTO(free_memory) char *next = pager->next ? kube_path("&continue=%s", pager->next) : NULL;
	AUTO(free_memory)
	char *path = xasprintf("%s%climit=%d%s", request->path,
			       strchr(request->path, '?') ? '&' : '?', PAGE_ITEMS, next ?: "");
	struct kube_request page = *request;

	json_split_free(&pager->split);
	pager->split = json_split_new(&handler);
	pager->request = *request;
	pager->items = 0;
	pager->page_ended = false;
	page.path = path;
	page.on_data = on_data;
	page.on_done = on_done;
	page.context = pager;
	return kube_send(client, &page);
}

void pager_reset(struct pager *pager)
{
	json_split_free(&pager->split);
	free(pager->next);
	free(pager->version);
	*pager = (struct pager){ .handler = pager->handler, .part_depth = pager->part_depth };
}
