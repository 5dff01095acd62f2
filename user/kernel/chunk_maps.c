#include "kernel/chunk_maps.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "kernel/map_fds.h"

static void part_add(struct chunk_map *map, int fd)
{
	map->parts[map->part_count].fd = fd;
	map->parts[map->part_count].chunks = map_info(fd).max_entries;
	map->part_count++;
}

int chunk_map_open(struct chunk_map *map, int first_fd)
{
	uint32_t id;

	part_add(map, first_fd);
	for (uint32_t index = 0;
	     index < NT_EXTENSIONS && bpf_map_lookup_elem(map->extensions_fd, &index, &id) == 0;
	     index++) {
		int fd = bpf_map_get_fd_by_id(id);

		if (fd < 0)
			return fd;
		part_add(map, fd);
	}
	return 0;
}

void chunk_map_close(struct chunk_map *map)
{
	while (map->part_count > 1)
		close(map->parts[--map->part_count].fd);
}

uint64_t chunk_map_capacity(const struct chunk_map *map)
{
	uint64_t chunks = 0;

	for (uint32_t part = 0; part < map->part_count; part++)
		chunks += map->parts[part].chunks;
	return chunks;
}

int chunk_map_extend(struct chunk_map *map, uint32_t chunks)
{
	struct bpf_map_info first = map_info(map->parts[0].fd);
	AUTO(close_fd) int btf_fd = bpf_btf_get_fd_by_id(first.btf_id);
	AUTO(free_memory) char *name = xasprintf("%s_%u", map->name, map->part_count);
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = first.map_flags,
		    .btf_fd = (uint32_t)btf_fd, .btf_key_type_id = first.btf_key_type_id,
		    .btf_value_type_id = first.btf_value_type_id);
	uint32_t index = map->part_count - 1;
	AUTO(close_fd) int fd = -1;
	int r;

	if (index == NT_EXTENSIONS || btf_fd < 0)
		return btf_fd < 0 ? btf_fd : -E2BIG;
	fd = bpf_map_create(BPF_MAP_TYPE_HASH, name, first.key_size, first.value_size, chunks,
			    &options);
	if (fd < 0)
		return fd;
	r = bpf_map_update_elem(map->extensions_fd, &index, &fd, BPF_ANY);
	if (r == 0)
		part_add(map, TAKE_FD(fd));
	return r;
}
