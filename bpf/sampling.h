/*
 * Picks a few of the files that are made or grow, so that the agent can say where a holder is
 * growing. An event costs one look-up, and only a file that is picked costs more.
 *
 * Each source has its own cells, so a busy one cannot crowd out another. A directory keeps to one
 * cell until the agent's next reading, so temporary files do not drown a slow leak in another
 * directory.
 */
#pragma once

#include "map_defs.h"

#define DIRECTORY_CELL_BITS 4
#define KIND_BITS	    2 /* the filesystem, and whether it is of bytes */
#define CELL_BITS	    (DIRECTORY_CELL_BITS + 1)

/* `alias` is the first in an inode's list of names. */
static __always_inline struct dentry *alias_dentry(struct hlist_node *alias)
{
	if (!alias)
		return NULL;
	if (bpf_core_field_exists(((struct dentry___with_d_u *)0)->d_u))
		return (void *)CONTAINER_OF(alias, struct dentry___with_d_u, d_u);
	return CONTAINER_OF(alias, struct dentry, d_alias);
}

/* Two directories that share a cell do so only until the next reading. */
static __always_inline __u64 sample_key(__u64 source, __u32 fs, bool of_bytes, __u64 dir,
					__u32 half)
{
	__u32 zero = 0, *shuffle = bpf_map_lookup_elem(&nt_shuffle, &zero);
	__u64 cell = spread(dir * (shuffle ? *shuffle | 1 : 1), DIRECTORY_CELL_BITS) << 1 | half;

	return (source << CELL_BITS | cell) << KIND_BITS | of_bytes * NT_FILESYSTEMS | fs;
}

static __noinline struct nt_sample *sample_begin(__u64 key)
{
	struct nt_sample fresh = { NT_SAMPLES_VERSION, key % NT_FILESYSTEMS,
				   key / NT_FILESYSTEMS % 2, .first_ns = bpf_ktime_get_ns() };

	bpf_map_update_elem(&nt_samples, &key, &fresh, BPF_NOEXIST);
	return bpf_map_lookup_elem(&nt_samples, &key);
}

/* 24 bits that are new at each weight. The kernel's random numbers would take two nested calls. */
static __always_inline __u64 sample_random(const struct nt_sample *sample)
{
	__u64 mixed = (sample->first_ns + sample->weight) * 0x9e3779b97f4a7c15ULL;

	mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93ULL;
	return spread(mixed ^ mixed >> 32, 24);
}

/* The entry, if this event is to replace its file. A race can only cost a sample. */
static __always_inline struct nt_sample *sample_draw(__u64 key, __u64 weight)
{
	struct nt_sample *sample = bpf_map_lookup_elem(&nt_samples, &key) ?: sample_begin(key);

	if (!sample)
		return NULL;
	sample->weight += weight;
	return (sample_random(sample) * sample->weight >> 24) < weight ? sample : NULL;
}

/* `dir` may be an overlay's, or NULL. */
static __noinline void sample_fill(struct nt_sample *sample, struct inode *inode, __u64 ino,
				   struct inode *dir)
{
	struct task_struct *task = current_task();
	struct dentry *upper = overlay_upper(dir);
	struct inode *real = upper ? BPF_CORE_READ(upper, d_inode) : dir;
	__u64 key = nt_sampled_key(sample->fs, ino), now_ns = bpf_ktime_get_ns(), *stamp;

	if (!bpf_map_lookup_elem(&nt_sampled, &key))
		bpf_map_update_elem(&nt_sampled, &key, &now_ns, BPF_NOEXIST);
	stamp = bpf_map_lookup_elem(&nt_sampled, &key);
	sample->stamp = stamp ? *stamp : 0;
	sample->ino = ino;
	sample->inode = (__u64)inode;
	sample->dir = (__u64)real;
	sample->dir_ino = BPF_CORE_READ(real, i_ino);
	sample->cgroup_id = bpf_get_current_cgroup_id();
	sample->command[0] = '\0';
	/* A thread may have a name of its own, which says less. */
	if (!(BPF_CORE_READ(task, flags) & PF_KTHREAD))
		BPF_CORE_READ_STR_INTO(&sample->command, task, group_leader, comm);
}

/* `inode` is NULL if it is not at hand. */
static __always_inline void sample_creation(__u32 fs, struct inode *inode, __u64 ino,
					    struct inode *dir, struct cgroup *cgroup)
{
	struct nt_sample *sample =
		sample_draw(sample_key(cgroup->kn->id, fs, false, dir->i_ino, 0), 1);

	if (sample)
		sample_fill(sample, inode, ino, dir);
}

/*
 * A directory has two cells here, so that many files that grow do not pass for one. Inlined, this
 * would take too much stack.
 */
static __noinline __attribute__((unused)) void sample_gain(__u32 fs, struct inode *inode, __u64 ino,
							   __u32 slot, __u64 kib)
{
	struct dentry *dentry = alias_dentry(inode->i_dentry.first);
	struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
	struct nt_sample *sample =
		sample_draw(sample_key(slot, fs, true, (__u64)parent, spread(ino, 1)), kib);

	if (!sample)
		return;
	sample->slot = slot;
	sample_fill(sample, inode, ino, BPF_CORE_READ(parent, d_inode));
}

static __always_inline void sample_freed(__u32 fs, __u64 ino)
{
	__u64 key = nt_sampled_key(fs, ino);

	/* A look-up takes no lock. */
	if (bpf_map_lookup_elem(&nt_sampled, &key))
		bpf_map_delete_elem(&nt_sampled, &key);
}
