#include "kernel/history_maps.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "kernel/map_fds.h"
#include "kernel/objects.h"
#include "kernel/record_maps.h"

/* In the order of saving and pinning. The last has the version, so it marks a complete set. */
enum {
	ENTRIES,
	SUMS,
	TOTALS,
	HISTORY_MAPS
};

static const char *const map_names[HISTORY_MAPS] = {
	HISTORY_PIN_PREFIX,
	HISTORY_PIN_PREFIX "_sums",
	HISTORY_PIN_PREFIX "_info",
};

struct history_maps {
	int fd[HISTORY_MAPS];
	struct table *tables[HISTORY_MAPS];
	bool failing;
};

static bool pinned_fit(const struct history_maps *maps)
{
	uint64_t key = hash_text(TOTAL_VERSION);
	struct nt_total version;

	for (int i = 0; i < HISTORY_MAPS; i++) {
		struct bpf_map_info info = map_info(maps->fd[i]);

		if (info.type != BPF_MAP_TYPE_HASH || info.key_size != sizeof(key) ||
		    info.value_size != maps->tables[i]->value_size)
			return false;
	}
	return bpf_map_lookup_elem(maps->fd[TOTALS], &key, &version) == 0 &&
	       version.value == NT_HISTORY_VERSION;
}

static int make_and_pin(struct history_maps *maps, const struct pins *pins, struct error *error)
{
	struct bpf_object *object = NULL;
	int r = object_open(OBJECT_HISTORY, &object, error) ?: object_load(object, error);

	pins_remove(pins, map_names[TOTALS]);
	for (int i = 0; i < HISTORY_MAPS && r == 0; i++) {
		close_fd(&maps->fd[i]);
		r = pins_put(pins, map_names[i],
			     bpf_object__find_map_fd_by_name(object, map_names[i]));
		maps->fd[i] = r ?: pins_get(pins, map_names[i]);
		if (maps->fd[i] < 0)
			r = error_set(error, maps->fd[i], "%s; check --pin-dir",
				      strerror(-maps->fd[i]));
	}
	bpf_object__close(object);
	return r;
}

static void save(struct history *history, void *context)
{
	struct history_maps *maps = context;
	int r = 0;

	(void)history;
	for (int i = 0; i < HISTORY_MAPS; i++)
		r = map_save_table(maps->fd[i], maps->tables[i]) ?: r;
	if (r < 0 && !maps->failing)
		log_warn("cannot pin all of the history: %s. A restart would forget some decisions",
			 strerror(-r));
	maps->failing |= r < 0;
}

struct history_maps *history_maps_open(const struct pins *pins, struct history *history)
{
	struct history_maps *maps;
	struct error error;
	int r = 0;

	if (!pins->path)
		return NULL;
	maps = xcalloc(1, sizeof(*maps));
	*maps = (struct history_maps){ .tables = { &history->entries, &history->counters.sums,
						   &history->counters.totals } };
	for (int i = 0; i < HISTORY_MAPS; i++)
		maps->fd[i] = pins_get(pins, map_names[i]);
	if (!pinned_fit(maps)) {
		if (maps->fd[TOTALS] >= 0)
			log_warn(
				"the pinned history is of another version, so it and the counts of decisions start anew");
		r = make_and_pin(maps, pins, &error);
	}
	for (int i = 0; i < HISTORY_MAPS && r == 0; i++)
		if ((r = map_load_table(maps->fd[i], maps->tables[i])) < 0)
			error_set(&error, r, "%s; 'nodetally cleanup' removes it", strerror(-r));
	if (r < 0) {
		log_warn("cannot pin the history, so a restart will forget it: %s", error.text);
		history_maps_close(maps);
		return NULL;
	}
	history->save = save;
	history->save_context = maps;
	return maps;
}

void history_maps_close(struct history_maps *maps)
{
	for (int i = 0; maps && i < HISTORY_MAPS; i++)
		close_fd(&maps->fd[i]);
	free(maps);
}

uint64_t history_maps_bytes(const struct history_maps *maps)
{
	uint64_t bytes = 0;

	for (int i = 0; maps && i < HISTORY_MAPS; i++)
		bytes += map_memory_bytes(maps->fd[i], table_count(maps->tables[i]));
	return bytes;
}
