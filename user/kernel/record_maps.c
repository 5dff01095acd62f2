#include "kernel/record_maps.h"

#include <bpf/bpf.h>

#include "base/log.h"

static const enum map_id map_of[RECORD_TABLES] = {
	[RECORD_TRACKS] = MAP_RECORD,
	[RECORD_GAUGES] = MAP_GAUGES,
	[RECORD_DEPARTURES] = MAP_DEPARTURES,
	[RECORD_BACKOFFS] = MAP_BACKOFFS,
};

static bool row_load(const void *key, const void *value, void *table)
{
	table_load(table, *(const uint64_t *)key, value);
	return true;
}

void record_load(struct record *record, const struct maps *maps)
{
	const struct nt_gauge *gauge;
	bool whole = true;

	for (enum record_table table = 0; table < RECORD_TABLES; table++)
		whole &= maps_each(maps, map_of[table], row_load, &record->tables[table]) == 0;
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

struct writing {
	int fd;
	int status;
};

static void row_write(uint64_t key, const void *value, void *context)
{
	struct writing *writing = context;
	int status = 0;

	if (value)
		status = bpf_map_update_elem(writing->fd, &key, value, BPF_ANY);
	else
		bpf_map_delete_elem(writing->fd, &key); /* it may never have been written */
	writing->status = writing->status ?: status;
}

int record_save(struct record *record, const struct maps *maps)
{
	struct writing writing = { 0 };

	for (enum record_table table = 0; table < RECORD_TABLES; table++) {
		writing.fd = maps->fd[map_of[table]];
		table_save(&record->tables[table], row_write, &writing);
	}
	return writing.status;
}

uint64_t record_kernel_bytes(const struct record *record, const struct maps *maps)
{
	uint64_t bytes = 0;

	for (enum record_table table = 0; table < RECORD_TABLES; table++)
		bytes += maps_hash_bytes(maps, map_of[table], table_count(&record->tables[table]));
	return bytes;
}
