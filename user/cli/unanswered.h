/* The nodes that did not answer, as every view of a cluster lists them. */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/buffer.h"

/* So many problems, and nodes with each, keep the list to a screen in any cluster. */
#define UNANSWERED_LISTED 10

/* Start from { 0 }. */
struct unanswered {
	struct arena arena;
	struct unanswered_node {
		const char *node, *problem; /* printable */
	} * nodes;
	size_t count;
};

void unanswered_add(struct unanswered *list, const char *node, const char *problem);

/* By problem, then by node. The calls below need it. */
void unanswered_sort(struct unanswered *list);

/*
 * A sentence for each of the `problems` commonest problems, with the first `names` of its nodes,
 * and one for all the rest.
 */
struct strings unanswered_sentences(const struct unanswered *list, size_t problems, size_t names,
				    struct arena *arena);

/* Those sentences, broken at `width` columns unless that is 0. `listed` is for both limits. */
void unanswered_render(const struct unanswered *list, size_t listed, size_t width,
		       struct buffer *out);

json_t *unanswered_json(const struct unanswered *list);

void unanswered_free(struct unanswered *list);
