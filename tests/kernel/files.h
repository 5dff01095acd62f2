/* Filesystems and files. Paths are relative to the root of the test's host. */
#pragma once

#include <stdint.h>

extern int64_t disk_bytes; /* 4 GiB */

/* Makes a filesystem of that size in memory and mounts it. It goes when it is unmounted. */
void disk_mount(const char *type, const char *point);

/* The same as an ext4 that accounts for projects, and for no users or groups. */
void disk_mount_with_quotas(const char *point);

/* The inodes in use on the filesystem of `path`, by statfs. */
int64_t inodes_used(const char *path);

/* The distinct inodes in a tree, its root included, by a walk that shares no code with ours. */
int64_t inodes_under(const char *path);

/* The bytes of their blocks. */
int64_t bytes_under(const char *path);

void make_dirs(const char *path);
void make_file(const char *path);
void write_file(const char *path, const char *content);
void remove_tree(const char *path);

/* Makes and removes `dir`/0 to `dir`/`count - 1`. */
void make_files(const char *dir, int count);
void remove_files(const char *dir, int count);

/* Returns a descriptor of a new file in `dir` that has no name any more. */
int open_unlinked(const char *dir);

/* The limit under which `spare` more descriptors can be opened. */
uint64_t descriptor_limit(int spare);
