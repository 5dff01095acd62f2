#include "cli/unanswered.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/prose.h"

/* Nodes with the same problem. */
struct problem_run {
	const struct unanswered_node *first;
	size_t count;
};

void unanswered_add(struct unanswered *list, const char *node, const char *problem)
{
	/* A long problem may have been cut inside a character. */
	*APPEND(list->nodes, list->count) =
		(struct unanswered_node){ arena_take(&list->arena, text_to_printable(node ?: "")),
					  arena_take(&list->arena, text_to_printable(problem)) };
}

static int by_problem(const void *left, const void *right)
{
	const struct unanswered_node *a = left, *b = right;

	return strcmp(a->problem, b->problem) ?: strverscmp(a->node, b->node);
}

void unanswered_sort(struct unanswered *list)
{
	if (list->count)
		qsort(list->nodes, list->count, sizeof(*list->nodes), by_problem);
}

static int commonest_first(const void *left, const void *right)
{
	const struct problem_run *a = left, *b = right;

	return ORDER(b->count, a->count) ?: ORDER(a->first, b->first);
}

static char *run_describe_nodes(const struct problem_run *run, size_t names)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < MIN(run->count, names); i++)
		buffer_printf(&text, "%s%s", i ? ", " : "No answer from ", run->first[i].node);
	if (run->count > names)
		buffer_printf(&text, " and %zu more", run->count - names);
	buffer_printf(&text, ": %s", run->first->problem);
	return buffer_take(&text);
}

struct strings unanswered_sentences(const struct unanswered *list, size_t problems, size_t names,
				    struct arena *arena)
{
	AUTO(free_memory) struct problem_run *runs = xcalloc(list->count + 1, sizeof(*runs));
	size_t count = 0, rest = list->count;
	struct strings sentences = { 0 };

	for (size_t i = 0; i < list->count; i++) {
		if (!i || !streq(list->nodes[i].problem, list->nodes[i - 1].problem))
			runs[count++].first = &list->nodes[i];
		runs[count - 1].count++;
	}
	qsort(runs, count, sizeof(*runs), commonest_first);
	for (size_t i = 0; i < MIN(count, problems); i++) {
		AUTO(free_memory) char *sentence = run_describe_nodes(&runs[i], names);

		strings_add(arena, &sentences, sentence);
		rest -= runs[i].count;
	}
	if (rest)
		strings_add(arena, &sentences,
			    arena_printf(arena,
					 "No answer from %zu more node%s, for other reasons.", rest,
					 rest == 1 ? "" : "s"));
	return sentences;
}

void unanswered_render(const struct unanswered *list, size_t listed, size_t width,
		       struct buffer *out)
{
	AUTO(arena_free) struct arena arena = { 0 };
	struct strings sentences = unanswered_sentences(list, listed, listed, &arena);

	for (size_t i = 0; i < sentences.count; i++)
		prose_wrap(out, sentences.items[i], 0, 2, width);
}

json_t *unanswered_json(const struct unanswered *list)
{
	json_t *json = json_array();

	for (size_t i = 0; i < list->count; i++)
		json_array_append_new(json, json_pack("{ss ss}", "node", list->nodes[i].node,
						      "problem", list->nodes[i].problem));
	return json;
}

void unanswered_free(struct unanswered *list)
{
	arena_free(&list->arena);
	free(list->nodes);
	*list = (struct unanswered){ 0 };
}
