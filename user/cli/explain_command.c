/*
 * With --cluster, every agent is first asked without a walk. Only the one with the worst holder is
 * then asked to walk, so a DaemonSet's name does not set every node reading its disk.
 */
#include <errno.h>

#include "agent/explain_page.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/agents.h"
#include "cli/chart.h"
#include "cli/commands.h"
#include "cli/explain_view.h"
#include "cli/page_text.h"
#include "cli/prose.h"
#include "cli/unanswered.h"
#include "kube/client.h"
#include "serve/explain_target.h"

#define NEAR_NAMES 3

struct answers {
	json_t *pages; /* worst first, once all are in */
	struct unanswered unanswered;
	json_t *near; /* a set of names */
};

static void answers_free(struct answers *answers)
{
	json_decref(answers->pages);
	unanswered_free(&answers->unanswered);
	json_decref(answers->near);
}

static double holder_score(const json_t *holder)
{
	return member_number(holder, "score");
}

static const json_t *first_holder(const json_t *page)
{
	return json_array_get(json_object_get(page, "holders"), 0);
}

static bool is_worse(const json_t *page, const json_t *other)
{
	return (ORDER(holder_score(first_holder(page)), holder_score(first_holder(other)))
			?: strcmp(member_text(other, "node"), member_text(page, "node"))) > 0;
}

static size_t place_among(const json_t *pages, const json_t *page)
{
	size_t low = 0, high = json_array_size(pages);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (is_worse(page, json_array_get(pages, middle)))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void on_reply(const struct agent_reply *reply, void *context)
{
	struct answers *answers = context;
	json_t *page = json_loadb(buffer_text(reply->body), reply->body->length, 0, NULL), *name;
	size_t at;

	if (reply->problem || !json_is_array(json_object_get(page, "holders"))) {
		unanswered_add(&answers->unanswered, reply->node,
			       reply->problem ?: "the reply is not that of nodetally");
	} else if (reply->status == 404) {
		json_array_foreach(json_object_get(page, "near"), at, name)
			if (json_is_string(name) && json_object_size(answers->near) < NEAR_NAMES)
				json_object_set_new(answers->near, json_string_value(name),
						    json_true());
	} else {
		json_array_insert(answers->pages, place_among(answers->pages, page), page);
	}
	json_decref(page);
}

static int ask(const struct options *options, bool walk, struct answers *answers,
	       struct error *error)
{
	const char *target = options->target ?: "";
	AUTO(free_memory)
	char *page = kube_path("/v1/explain?target=%s&walk=%s", target, walk ? "true" : "false");
	AUTO(free_memory) char *parts = xstrdup(target);
	struct agent_query query = { page, .timeout_ms = walk ? EXPLAIN_REPLY_MS : 0 };
	struct object_name object;

	if (target_parse_object(parts, &object) && target_is_kind(object.kind, "Pod")) {
		query.namespace = object.namespace;
		query.pod = object.name;
	}
	*answers = (struct answers){ json_array(), .near = json_object() };
	return agents_ask(options, &query, on_reply, answers, error);
}

/* If that fails, its first answer stands. */
static void walk_the_worst(const struct options *options, struct answers *answers)
{
	const json_t *worst = json_array_get(answers->pages, 0);
	AUTO(answers_free) struct answers second = { 0 };
	struct options of_one = *options;
	struct error error;

	of_one.cluster = false;
	of_one.node = member_text(worst, "node");
	if (!first_holder(worst) || !*of_one.node)
		return;
	if (ask(&of_one, true, &second, &error) < 0) {
		AUTO(free_memory)
		char *problem = xasprintf("no walk: %s", error.text);

		unanswered_add(&answers->unanswered, of_one.node, problem);
	} else if (json_array_size(second.pages)) {
		json_array_set(answers->pages, 0, json_array_get(second.pages, 0));
	}
}

static int worst_first(const void *left, const void *right)
{
	const struct explained *a = left, *b = right;

	return ORDER(holder_score(b->holder), holder_score(a->holder))
		       ?: strcmp(member_text(a->page, "node"), member_text(b->page, "node"));
}

static void put_others(const json_t *pages, struct buffer *out)
{
	AUTO(free_memory) struct explained *others = NULL;
	const json_t *page, *holder;
	size_t count = 0, i, j;

	json_array_foreach(pages, i, page)
		json_array_foreach(json_object_get(page, "holders"), j, holder)
			if (i || j)
				*APPEND(others, count) = (struct explained){ page, holder };
	if (!count)
		return;
	qsort(others, count, sizeof(*others), worst_first);
	explain_view_others(others, count, out);
}

static void print_answers(const struct options *options, const struct answers *answers)
{
	const json_t *worst = json_array_get(answers->pages, 0);
	AUTO(buffer_free) struct buffer text = { 0 };

	if (options->output == OUTPUT_JSON) {
		json_t *all = json_pack("{s:O, s:o}", "nodes", answers->pages, "unanswered",
					unanswered_json(&answers->unanswered));

		page_print(options->cluster ? all : worst);
		json_decref(all);
		return;
	}
	explain_view_full(worst, locale_is_unicode(), &text);
	put_others(answers->pages, &text);
	buffer_puts(&text, answers->unanswered.count ? "\n" : "");
	unanswered_render(&answers->unanswered, UNANSWERED_LISTED, PROSE_WIDTH, &text);
	fputs(buffer_text(&text), stdout);
}

static int not_found(const struct options *options, const struct answers *answers,
		     struct error *error)
{
	const char *target = options->target, *name;
	AUTO(buffer_free) struct buffer words = { 0 };
	AUTO(free_memory) char *parts = xstrdup(target);
	AUTO(free_memory)
	char *who = answers->unanswered.count
			    ? xstrdup("the nodes that answered have")
			    : xasprintf("%s has", options->cluster ? "the cluster" : options->node ?: "this node");
	const char *before = "did you mean ";
	struct object_name object;
	json_t *unused;

	json_object_foreach(answers->near, name, unused) {
		buffer_printf(&words, "%s%.80s", before, name);
		before = " or ";
	}
	buffer_puts(&words, words.length ? "? " : "");
	if (target_parse_object(parts, &object))
		buffer_printf(&words, "%s it has gone, try 'nodetally history %.63s/%.80s'%s",
			      words.length ? "If" : "if", object.namespace, object.name,
			      options->cluster ? "" : "; if it is on another node, --cluster");
	else if (!words.length)
		buffer_puts(&words, "write NAMESPACE/NAME, or a path that 'nodetally rank' lists");
	return error_set(error, -ENOENT, "%s no pod, workload, volume or cgroup '%.80s'; %s", who,
			 target, text_trim(words.data));
}

/* Nobody has the target, of those who answered. */
static int fail(const struct options *options, const struct answers *answers, struct error *error)
{
	const struct unanswered_node *silent = answers->unanswered.nodes;
	AUTO(buffer_free) struct buffer list = { 0 };

	if (silent && !options->cluster)
		return error_set(error, -EBADMSG, "%s; check %s", silent->problem,
				 options->node ? "the agent's version" : "--agent");
	unanswered_render(&answers->unanswered, UNANSWERED_LISTED, PROSE_WIDTH, &list);
	fputs(buffer_text(&list), stderr);
	if (!options->target)
		return error_set(error, -EHOSTUNREACH, "no agent answered");
	return not_found(options, answers, error);
}

int cmd_explain(struct options *options, struct error *error)
{
	AUTO(answers_free) struct answers answers = { 0 };
	int r;

	if (options->target && strlen(options->target) > TARGET_MAX_BYTES)
		return error_set(error, -EINVAL, "the target is longer than %d bytes",
				 TARGET_MAX_BYTES);
	r = ask(options, !options->cluster, &answers, error);
	if (r < 0)
		return r;
	if (options->cluster)
		walk_the_worst(options, &answers);
	unanswered_sort(&answers.unanswered);
	if (!json_array_size(answers.pages))
		return fail(options, &answers, error);
	print_answers(options, &answers);
	return EXIT_OK;
}
