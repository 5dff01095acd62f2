#include "ledger/growing_files.h"

#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/mounts.h"
#include "host/paths.h"

struct growing_file {
	uint32_t key;
	const char *path;      /* from the root of its filesystem */
	const char *host_path; /* the same, if the host has it under no mount */
};

struct growing_job {
	struct worker_job job;
	int host_fd;
	const struct maps *maps;
	struct growing_file *files; /* the first `known_count` are from the last reading */
	size_t count, known_count;
};

static void file_add(struct growing_job *growing, struct growing_file file)
{
	struct arena *arena = &growing->job.arena;

	*ARENA_APPEND(arena, growing->files, growing->count) =
		(struct growing_file){ file.key, arena_strdup(arena, file.path),
				       arena_strdup(arena, file.host_path) };
}

static const char *host_path_find(struct growing_job *growing, uint32_t key, const char *path)
{
	uint32_t dev = growing->maps->control->fs[key % NT_FILESYSTEMS].dev;
	AUTO(free_memory) char *dir = path_parent(path);
	struct arena *arena = &growing->job.arena;
	const char *host_dir;

	for (size_t i = 0; i < growing->known_count; i++)
		if (growing->files[i].key == key && streq(growing->files[i].path, path))
			return growing->files[i].host_path;
	host_dir =
		mounts_host_path(growing->host_fd, makedev(dev >> 20, dev & 0xfffff), dir, arena);
	return host_dir ? arena_take(arena, path_on_host(host_dir, strrchr(path, '/'))) : path;
}

static void note_file(const void *key, const void *value, void *context)
{
	const struct nt_growing_file *entry = value;
	AUTO(free_memory) char *path = xstrndup(entry->path, sizeof(entry->path));
	uint32_t number = *(const uint32_t *)key;

	if (*path == '/')
		file_add(context, (struct growing_file){ number, path,
							 host_path_find(context, number, path) });
}

static bool growing_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct growing_job *growing = (struct growing_job *)job;

	(void)deadline_ms;
	map_each(growing->maps->fd[MAP_GROWING], note_file, growing);
	return true;
}

void growing_files_close(struct growing_files *files)
{
	job_free(&files->reading);
	job_free(&files->known);
}

void growing_files_tick(struct growing_files *files)
{
	uint64_t epoch = files->maps->size_control->growing_epoch;
	const struct growing_job *known;
	struct growing_job *growing;

	if (job_done(files->reading)) {
		job_free(&files->known);
		files->known = TAKE(files->reading);
	}
	if (files->reading || epoch == files->epoch)
		return;
	known = (const struct growing_job *)files->known;
	growing = xcalloc(1, sizeof(*growing));
	*growing = (struct growing_job){ { .step = growing_step },
					 files->host_fd,
					 .maps = files->maps };
	for (size_t i = known ? known->known_count : 0; known && i < known->count; i++)
		file_add(growing, known->files[i]);
	growing->known_count = growing->count;
	files->epoch = epoch;
	files->reading = &growing->job;
	worker_submit(files->walker, files->reading);
}

void growing_files_report(const struct growing_files *files)
{
	const struct growing_job *known = (const struct growing_job *)files->known;

	for (size_t i = known ? known->known_count : 0; known && i < known->count; i++) {
		const struct growing_file *file = &known->files[i];
		const struct owner_slot *slot = slot_find(files->slots, file->key / NT_FILESYSTEMS);
		enum gauge_id id = gauge_of(FS_BYTES, file->key % NT_FILESYSTEMS);
		struct holding *holding;

		if (!slot || slot->is_dir || !slot->account || !slot->account->holder)
			continue;
		/* A holder can have several cgroups. */
		holding = &slot->account->holder->holdings[id];
		if (!holding->growing_file ||
		    slot_amount(slot, id) > holding->amount[LOCATION_ELSEWHERE] / 2)
			holding->growing_file = file->host_path;
	}
}
