#include "kernel/sample_maps.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "kernel/map_calls.h"

#define BATCH_SAMPLES 128
#define NAME_CALLS    64 /* so 2,048 levels, as many as PATH_MAX allows */
#define PATH_SIZE     sizeof(((struct nt_kept_sample *)0)->path)

struct nt_sample *sample_maps_drain(const struct maps *maps, size_t *count)
{
	struct nt_sample batch[BATCH_SAMPLES], *samples = NULL;
	uint64_t keys[BATCH_SAMPLES], position = 0;
	int r = 0;

	*count = 0;
	for (void *from = NULL; r == 0; from = &position) {
		uint32_t taken = BATCH_SAMPLES;

		r = bpf_map_lookup_and_delete_batch(maps->fd[MAP_SAMPLES], from, &position, keys,
						    batch, &taken, NULL);
		for (size_t i = 0; (r == 0 || r == -ENOENT) && i < taken; i++)
			if (batch[i].version == NT_SAMPLES_VERSION && batch[i].stamp &&
			    batch[i].weight && batch[i].fs < NT_FILESYSTEMS)
				*APPEND(samples, *count) = batch[i];
	}
	if (*count)
		bpf_map_update_elem(maps->fd[MAP_SHUFFLE], &(uint32_t){ 0 },
				    &(uint32_t){ (uint32_t)random() }, BPF_ANY);
	return samples;
}

bool sample_maps_is_live(const struct maps *maps, const struct nt_sample *sample)
{
	uint64_t key = nt_sampled_key(sample->fs, sample->ino), stamp;

	return bpf_map_lookup_elem(maps->fd[MAP_SAMPLED], &key, &stamp) == 0 &&
	       stamp == sample->stamp;
}

/* What has no room is lost at the end. `path` has room for one byte more than is kept. */
static void path_prepend(char path[PATH_SIZE + 1], const char *name)
{
	size_t length = strlen(name);

	memmove(path + 1 + length, path, PATH_SIZE - 1 - length);
	path[0] = '/';
	memcpy(path + 1, name, length); // NOLINT(bugprone-not-null-terminated-result)
}

static char *path_read(const struct maps *maps, uint32_t fs, uint64_t address, uint64_t ino,
		       bool of_parent, uint64_t *dir_ino)
{
	char path[PATH_SIZE + 1] = "";
	struct nt_names names = { .next = address };

	for (int call = 0; call < NAME_CALLS && names.next; call++) {
		if (!call_names(maps, fs, call ? 0 : address, ino, &names))
			return NULL;
		for (size_t at = 0; at < names.used; at += strlen(names.text + at) + 1)
			if (call || at || !of_parent)
				path_prepend(path, names.text + at);
	}
	if (!names.complete)
		return NULL;
	if (strlen(path) == PATH_SIZE)
		*strrchr(path, '/') = '\0';
	*dir_ino = names.dir_ino;
	return xstrdup(path);
}

char *sample_maps_locate(const struct maps *maps, const struct nt_sample *sample, uint64_t *dir_ino)
{
	char *path =
		path_read(maps, sample->fs, sample->inode, sample->ino, !sample->of_bytes, dir_ino);

	if (path)
		return path;
	*dir_ino = sample->dir_ino;
	return path_read(maps, sample->fs, sample->dir, sample->dir_ino, false, &(uint64_t){ 0 });
}

static void note_file(const void *key, const void *value, void *context)
{
	struct sampled_files *files = context;

	*APPEND(files->items, files->count) =
		(struct sampled_file){ *(const uint64_t *)key, .stamp = *(const uint64_t *)value };
}

static int compare_keys(const void *a, const void *b)
{
	return ORDER(((const struct sampled_file *)a)->key, ((const struct sampled_file *)b)->key);
}

int sampled_files_read(const struct maps *maps, struct sampled_files *out)
{
	struct sampled_files files = {};
	int r = map_each(maps->fd[MAP_SAMPLED], note_file, &files);

	if (r < 0) {
		free(files.items);
		return r;
	}
	if (files.count)
		qsort(files.items, files.count, sizeof(*files.items), compare_keys);
	*out = files;
	return 0;
}

bool sampled_files_keep(struct sampled_files *files, uint32_t fs, uint64_t ino, uint64_t stamp)
{
	const struct sampled_file sought = { .key = nt_sampled_key(fs, ino) };
	struct sampled_file *file = files->count ? bsearch(&sought, files->items, files->count,
							   sizeof(sought), compare_keys)
						 : NULL;

	if (!file || file->stamp != stamp)
		return false;
	file->wanted = true;
	return true;
}

void sampled_files_prune(const struct maps *maps, struct sampled_files *files, uint64_t since_ms)
{
	for (size_t i = 0; i < files->count; i++)
		if (!files->items[i].wanted && files->items[i].stamp / 1000000 < since_ms)
			bpf_map_delete_elem(maps->fd[MAP_SAMPLED], &files->items[i].key);
	free(TAKE(files->items));
}
