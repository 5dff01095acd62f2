#include "growth/table.h"

#include <uthash.h>

#include "base/alloc.h"
#include "base/cleanup.h"

struct table_row {
	UT_hash_handle hh;
	bool changed, marked;
	uint64_t key;
	uint64_t value[];
};

static struct table_row *row_of(const void *value)
{
	return (struct table_row *)((const char *)value - offsetof(struct table_row, value));
}

static void row_free(struct table *table, struct table_row *row)
{
	HASH_DEL(table->rows, row);
	free(row);
}

void table_free(struct table *table)
{
	while (table->rows)
		row_free(table, table->rows);
	free(TAKE(table->dropped));
	table->dropped_count = 0;
}

size_t table_count(const struct table *table)
{
	return HASH_COUNT(table->rows);
}

const void *table_find(const struct table *table, uint64_t key)
{
	struct table_row *row;

	HASH_FIND(hh, table->rows, &key, sizeof(key), row);
	return row ? row->value : NULL;
}

void *table_get(struct table *table, uint64_t key)
{
	const void *value = table_find(table, key);

	if (!value) {
		struct table_row *row = xcalloc(1, sizeof(*row) + table->value_size);

		row->key = key;
		HASH_ADD(hh, table->rows, key, sizeof(key), row);
		value = row->value;
	}
	return table_edit(value);
}

void *table_edit(const void *value)
{
	row_of(value)->changed = true;
	return row_of(value)->value;
}

void table_drop(struct table *table, const void *value)
{
	*APPEND(table->dropped, table->dropped_count) = row_of(value)->key;
	row_free(table, row_of(value));
}

const void *table_next(const struct table *table, const void *value)
{
	const struct table_row *row = value ? row_of(value)->hh.next : table->rows;

	return row ? row->value : NULL;
}

void table_mark(const void *value)
{
	row_of(value)->marked = true;
}

bool table_take_mark(const void *value)
{
	bool marked = row_of(value)->marked;

	row_of(value)->marked = false;
	return marked;
}

void table_load(struct table *table, uint64_t key, const void *value)
{
	row_of(memcpy(table_get(table, key), value, table->value_size))->changed = false;
}

void table_save(struct table *table, void (*write)(uint64_t key, const void *value, void *context),
		void *context)
{
	/* First, since a key that was dropped may have been added again. */
	while (table->dropped_count)
		write(table->dropped[--table->dropped_count], NULL, context);
	free(TAKE(table->dropped));
	for (struct table_row *row = table->rows; row; row = row->hh.next) {
		if (row->changed)
			write(row->key, row->value, context);
		row->changed = false;
	}
}

static void row_forget(uint64_t key, const void *value, void *context)
{
	(void)key, (void)value, (void)context;
}

void table_forget_changes(struct table *table)
{
	table_save(table, row_forget, NULL);
}
