#include "kernel/record_maps.h"

#include <bpf/bpf.h>

#include "base/log.h"

_Static_assert(MAP_RECORD + RECORD_TABLES == MAP_COUNT, "each table has a map, in the same order");

static void row_load(const void *key, const void *value, void *table)
{
	table_load(table, *(const uint64_t *)key, value);
}

int map_load_table(int fd, struct table *table)
{
	return map_each(fd, row_load, table);
}

void record_load(struct record *record, const struct maps *maps)
{
	const struct nt_gauge *gauge;
	bool whole = true;

	for (enum record_table table = 0; table < RECORD_TABLES; table++)
		whole &= map_load_table(maps->fd[MAP_RECORD + table], &record->tables[table]) == 0;
	gauge = table_next(&record->tables[RECORD_GAUGES], NULL);
	if (whole && gauge && gauge->version == NT_RECORD_VERSION)
		return;

	if (gauge)
		log_warn("the pinned record %s, so growth and timers start anew",
			 whole ? "is of another version" : "cannot be read");
	for (enum record_table table = 0; table < RECORD_TABLES; table++)
		TABLE_EACH(void, row, &record->tables[table])
			table_drop(&record->tables[table], row);
}

struct map_writer {
	int fd;
	int r; /* the first failure */
};

static void row_write(uint64_t key, const void *value, void *context)
{
	struct map_writer *writer = context;
	int r = 0;

	if (value)
		r = bpf_map_update_elem(writer->fd, &key, value, BPF_ANY);
	else
		bpf_map_delete_elem(writer->fd, &key); /* it may never have been written */
	writer->r = writer->r ?: r;
}

int map_save_table(int fd, struct table *table)
{
	struct map_writer writer = { .fd = fd };

	table_save(table, row_write, &writer);
	return writer.r;
}

int record_save(struct record *record, const struct maps *maps)
{
	int first = 0;

	for (enum record_table table = 0; table < RECORD_TABLES; table++) {
		int r = map_save_table(maps->fd[MAP_RECORD + table], &record->tables[table]);

		first = first ?: r;
	}
	return first;
}

uint64_t record_kernel_bytes(const struct record *record, const struct maps *maps)
{
	uint64_t bytes = 0;

	for (enum record_table table = 0; table < RECORD_TABLES; table++)
		bytes += map_memory_bytes(maps->fd[MAP_RECORD + table],
					  table_count(&record->tables[table]));
	return bytes;
}
