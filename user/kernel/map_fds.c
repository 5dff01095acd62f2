#include "kernel/map_fds.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define BATCH_ENTRIES 256
#define BUCKET_BYTES  16

struct bpf_map_info map_info(int fd)
{
	struct bpf_map_info info = {};
	uint32_t size = sizeof(info);

	if (fd >= 0)
		bpf_obj_get_info_by_fd(fd, &info, &size);
	return info;
}

int map_each(int fd, void (*visit)(const void *key, const void *value, void *context),
	     void *context)
{
	struct bpf_map_info info = map_info(fd);
	AUTO(free_memory) char *keys = xcalloc(BATCH_ENTRIES, info.key_size);
	AUTO(free_memory) char *values = xcalloc(BATCH_ENTRIES, info.value_size);
	uint64_t position = 0;
	int r = 0;

	if (!info.id)
		return -EBADF;
	for (void *from = NULL; r == 0; from = &position) {
		uint32_t count = BATCH_ENTRIES;

		r = bpf_map_lookup_batch(fd, from, &position, keys, values, &count, NULL);
		if (r < 0 && r != -ENOENT)
			return r;
		for (size_t i = 0; i < count; i++)
			visit(keys + i * info.key_size, values + i * info.value_size, context);
	}
	return 0;
}

static uint64_t round_up_to_power_of_two(uint64_t value)
{
	uint64_t power = 1;

	while (power < value)
		power *= 2;
	return power;
}

uint64_t map_memory_bytes(int fd, uint64_t entries)
{
	const uint64_t header = 48 + 8, key = 8;
	struct bpf_map_info info = map_info(fd);
	uint64_t entry = header + key + info.value_size;

	if (info.type != BPF_MAP_TYPE_HASH)
		return (uint64_t)info.max_entries * info.value_size;
	if (!(info.map_flags & BPF_F_NO_PREALLOC))
		entries = info.max_entries;
	else
		entry = entry > 128 && entry <= 192 ? 192 : round_up_to_power_of_two(entry);
	return BUCKET_BYTES * round_up_to_power_of_two(info.max_entries) + entries * entry;
}
