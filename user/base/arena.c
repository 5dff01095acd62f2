#include "base/arena.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#define MALLOC_OVERHEAD 16

/* One allocation each, so that the sanitizers see its bounds. */
struct arena_block {
	struct arena_block *next;
	_Alignas(max_align_t) char data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = xcalloc(1, sizeof(*block) + size);

	block->next = arena->blocks;
	arena->blocks = block;
	arena->bytes += MALLOC_OVERHEAD + sizeof(*block) + size;
	return block->data;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return text ? memcpy(arena_alloc(arena, strlen(text) + 1), text, strlen(text) + 1) : NULL;
}

char *arena_take(struct arena *arena, char *text)
{
	AUTO(free_memory) char *taken = text;

	return arena_strdup(arena, taken);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	return arena_take(arena, FORMATTED(format));
}

void *arena_grow(struct arena *arena, void *array, size_t count, size_t size)
{
	if (count & (count - 1)) /* the capacity is the next power of two */
		return array;
	return memcpy(arena_alloc(arena, MAX(2 * count, 1) * size), count ? array : "",
		      count * size);
}

void strings_add(struct arena *arena, struct strings *list, const char *text)
{
	*ARENA_APPEND(arena, list->items, list->count) = arena_strdup(arena, text);
}

void strings_add_once(struct arena *arena, struct strings *list, const char *text)
{
	if (!strings_have(list, text))
		strings_add(arena, list, text);
}

bool strings_have(const struct strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (streq(list->items[i], text))
			return true;
	return false;
}

void arena_free(struct arena *arena)
{
	for (struct arena_block *block = arena->blocks, *next; block; block = next) {
		next = block->next;
		free(block);
	}
	*arena = (struct arena){ 0 };
}
