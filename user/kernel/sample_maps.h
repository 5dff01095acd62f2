/* Takes the samples out of nt_samples, and tells what has become of their files. Only for the loop.
 */
#pragma once

#include "abi/samples.h"
#include "kernel/map_set.h"

/* Empties nt_samples, and has directories take other cells. The caller frees the array. */
struct nt_sample *sample_maps_drain(const struct maps *maps, size_t *count);

/* Whether its file has not been freed. */
bool sample_maps_is_live(const struct maps *maps, const struct nt_sample *sample);

/*
 * Where it is now, from the root of its filesystem: the directory for inodes, the file for bytes.
 * If the kernel's cache has lost the file, it is the directory that it was in; if that too, NULL.
 * A path that nt_kept_samples has no room for ends at an ancestor. The caller frees it.
 */
char *sample_maps_locate(const struct maps *maps, const struct nt_sample *sample,
			 uint64_t *dir_ino);

/* The entries of nt_sampled, at one moment. */
struct sampled_files {
	struct sampled_file {
		uint64_t key, stamp;
		bool wanted;
	} * items;
	size_t count;
};

int sampled_files_read(const struct maps *maps, struct sampled_files *out);

/* Whether that file was there. If so its entry stays. */
bool sampled_files_keep(struct sampled_files *files, uint32_t fs, uint64_t ino, uint64_t stamp);

/* Deletes the others, but for those stamped from `since_ms` on, and frees `files`. */
void sampled_files_prune(const struct maps *maps, struct sampled_files *files, uint64_t since_ms);
