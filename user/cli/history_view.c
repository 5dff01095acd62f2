#include "cli/history_view.h"

#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/duration.h"
#include "base/json.h"
#include "kube/client.h"
#include "serve/explain_target.h"

#define TARGET_PARTS_MAX 3

static void put_argument(struct buffer *page, const char *name, const char *value)
{
	AUTO(free_memory) char *argument = kube_path("&%s=%s", name, value);

	buffer_puts(page, argument);
}

char *history_page_for(const struct options *options, struct error *error)
{
	AUTO(free_memory) char *target = options->target ? xstrdup(options->target) : NULL;
	char *parts[TARGET_PARTS_MAX], *rest = target, since[DURATION_TEXT_SIZE];
	struct buffer page = { 0 };
	const char *kind;
	size_t count = 0;

	while (rest && *rest && *rest != '/' && count < TARGET_PARTS_MAX)
		parts[count++] = strsep(&rest, "/");
	if (rest) {
		error_set(
			error, -EINVAL,
			"'%.100s' is no namespace, pod or workload; give NAMESPACE, NAMESPACE/NAME or NAMESPACE/KIND/NAME",
			options->target);
		return NULL;
	}
	kind = count > 2 ? target_kind_in_full(parts[1]) : "Pod";
	if (streq(kind, "PersistentVolumeClaim")) {
		error_set(error, -EINVAL,
			  "decisions are not kept by claim; give the workload that writes to it");
		return NULL;
	}
	if (options->summary)
		buffer_puts(&page, "/v1/history?evidence=false");
	else
		buffer_printf(&page, "/v1/history?limit=%" PRIu64, options->limit);
	if (count > 0)
		put_argument(&page, "namespace", parts[0]);
	/* The agent's kind is that of the workload, and a bare name finds any pod. */
	if (!streq(kind, "Pod"))
		put_argument(&page, "kind", kind);
	if (count > 1)
		put_argument(&page, "name", parts[count - 1]);
	if (options->since_ms)
		put_argument(&page, "since", duration_format(options->since_ms, since));
	return buffer_take(&page);
}

static int by_time(const void *left, const void *right)
{
	const struct merged_decision *a = left, *b = right;

	return strcmp(a->last, b->last) ?: strcmp(a->node, b->node) ?: ORDER(a->place, b->place);
}

static void keep_newest(struct history_view *view)
{
	size_t extra = excess(view->count, view->limit);

	if (!view->count)
		return;
	qsort(view->decisions, view->count, sizeof(*view->decisions), by_time);
	for (size_t i = 0; i < extra; i++)
		json_decref(view->decisions[i].json);
	view->count -= extra;
	memmove(view->decisions, view->decisions + extra, view->count * sizeof(*view->decisions));
}

static void decisions_add(struct history_view *view, const json_t *decisions, const char *node)
{
	json_t *decision;
	size_t place;

	json_array_foreach(decisions, place, decision) {
		if (!json_is_object(decision))
			continue;
		if (view->summarizes) {
			history_summary_add(&view->summary, decision, view->node_count);
			continue;
		}
		if (*node)
			json_object_set_new(decision, "node", json_string(node));
		*APPEND(view->decisions, view->count) =
			(struct merged_decision){ json_incref(decision),
						  member_text(decision, "last"), node, place };
	}
	if (view->count / 2 > view->limit)
		keep_newest(view);
}

static char *page_problem(const struct agent_reply *reply, const json_t *page)
{
	if (reply->problem)
		return xstrdup(reply->problem);
	if (reply->status != 200)
		return xasprintf("it answered %u: %.200s", reply->status,
				 page ? member_text(page, "error") : buffer_text(reply->body));
	if (json_integer_value(json_object_get(page, "version")) != 1 ||
	    !json_is_array(json_object_get(page, "decisions")))
		return xstrdup(
			"its answer is no history that this version can read; use the same version as the agent");
	return NULL;
}

void history_view_add(const struct agent_reply *reply, void *context)
{
	json_auto_t *page = json_loadb(buffer_text(reply->body), reply->body->length, 0, NULL);
	struct history_view *view = context;
	const char *node = reply->node ?: member_text(page, "node");
	const char *dropped_until = member_text(page, "dropped_until");
	AUTO(free_memory) char *problem = page_problem(reply, page);
	struct node_reach *reach;

	if (problem) {
		unanswered_add(&view->unanswered, node, problem);
		return;
	}
	reach = APPEND(view->nodes, view->node_count);
	reach->node = xstrdup(node);
	reach->began = xstrdup(member_text(page, "began"));
	reach->dropped_until = *dropped_until ? xstrdup(dropped_until) : NULL;
	view->matched += (uint64_t)json_integer_value(json_object_get(page, "matched"));
	decisions_add(view, json_object_get(page, "decisions"), reach->node);
}

static int by_node(const void *left, const void *right)
{
	const struct node_reach *a = left, *b = right;

	return strcmp(a->node, b->node);
}

void history_view_finish(struct history_view *view)
{
	keep_newest(view);
	unanswered_sort(&view->unanswered);
	history_summary_sort(&view->summary);
	if (view->node_count)
		qsort(view->nodes, view->node_count, sizeof(*view->nodes), by_node);
}

void history_view_free(struct history_view *view)
{
	for (size_t i = 0; i < view->count; i++)
		json_decref(view->decisions[i].json);
	for (struct node_reach *reach = view->nodes; view->node_count--; reach++) {
		free(reach->node);
		free(reach->began);
		free(reach->dropped_until);
	}
	free(view->decisions);
	free(view->nodes);
	unanswered_free(&view->unanswered);
	history_summary_free(&view->summary);
	*view = (struct history_view){ 0 };
}

const char *reach_complete_since(const struct node_reach *reach)
{
	return reach->dropped_until ?: reach->began;
}

json_t *history_view_json(const struct history_view *view)
{
	json_t *list = view->summarizes ? history_summary_json(&view->summary) : json_array();
	json_t *nodes = json_array();

	for (size_t i = 0; i < view->count; i++)
		json_array_append(list, view->decisions[i].json);
	for (size_t i = 0; i < view->node_count; i++) {
		const struct node_reach *reach = &view->nodes[i];
		const char *node = *reach->node ? reach->node : NULL;

		json_array_append_new(nodes,
				      json_pack("{ss? ss ss}", "node", node, "began", reach->began,
						"complete_since", reach_complete_since(reach)));
	}
	return json_pack("{so sI so so}", view->summarizes ? "workloads" : "decisions", list,
			 "matched", (json_int_t)view->matched, "nodes", nodes, "unanswered",
			 unanswered_json(&view->unanswered));
}
