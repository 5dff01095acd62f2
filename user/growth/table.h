/* Rows of one size by a 64-bit key, which know whether they have changed since they were saved. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Start with `value_size` set and the rest zero. A value stays where it is until it is dropped. */
struct table {
	size_t value_size;
	struct table_row *rows;
	uint64_t *dropped;
	size_t dropped_count;
};

void table_free(struct table *table);
size_t table_count(const struct table *table);

const void *table_find(const struct table *table, uint64_t key);

/* These two are for writing. The first adds a zeroed row if there is none. */
void *table_get(struct table *table, uint64_t key) __attribute__((returns_nonnull));
void *table_edit(const void *value);

void table_drop(struct table *table, const void *value);

/* The value after `value`, or the first for NULL. */
const void *table_next(const struct table *table, const void *value);

/* The loop may drop `value`. */
#define TABLE_EACH(type, value, table)                                                             \
	for (const type *(value) = table_next(table, NULL), *next_;                                \
	     (value) && (next_ = table_next(table, value), true); (value) = next_)

/* For finding the rows that are no longer needed. Taking a row's mark clears it. */
void table_mark(const void *value);
bool table_take_mark(const void *value);

/* Adds a row as it was saved. */
void table_load(struct table *table, uint64_t key, const void *value);

/* Calls `write` for each row that has changed, and with a NULL value for each that was dropped. */
void table_save(struct table *table, void (*write)(uint64_t key, const void *value, void *context),
		void *context);

/* For a table that is never saved, whose list of dropped rows would grow for ever. */
void table_forget_changes(struct table *table);
