/* Memory for things that end together, such as the strings of one decoded object. */
#pragma once

#include <stddef.h>

#include "base/util.h"

/* Start from { 0 }. What it has handed out stays in place when the struct is moved. */
struct arena {
	struct arena_block *blocks;
	size_t bytes; /* about what it takes of the heap */
};

/* These are zeroed, and cannot fail: see base/alloc.h. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2, 3)
	__attribute__((returns_nonnull));

/* Both give NULL for NULL. The second frees `text`, which came from malloc. */
char *arena_strdup(struct arena *arena, const char *text);
char *arena_take(struct arena *arena, char *text);

/* Like APPEND, for an array in the arena. */
#define ARENA_APPEND(arena, array, count)                                                          \
	((array) = arena_grow((arena), (array), (count), sizeof(*(array))), &(array)[(count)++])

void *arena_grow(struct arena *arena, void *array, size_t count, size_t size)
	__attribute__((returns_nonnull));

/* A list of strings in an arena. Start from { 0 }. */
struct strings {
	char **items;
	size_t count;
};

void strings_add(struct arena *arena, struct strings *list, const char *text);
void strings_add_once(struct arena *arena, struct strings *list, const char *text);
bool strings_have(const struct strings *list, const char *text);

void arena_free(struct arena *arena); /* leaves it empty; for AUTO too */
