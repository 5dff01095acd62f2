/* Names a file in which a cgroup is growing. Outside pod directories, nothing else says where. */
#pragma once

#include "owners.h"

/* The file that takes a sum past a multiple of this is named: most often, one that grows most. */
#define GROWING_KIB 8192

#define PATH_ROOM   sizeof(struct nt_growing_file)
#define PATH_LEVELS 32

/* The path is built backwards from the middle, so that a whole value follows wherever it starts. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, char[2 * PATH_ROOM]);
} nt_path SEC(".maps");

static __always_inline struct dentry *alias_dentry(__u64 alias)
{
	if (bpf_core_field_exists(((struct dentry___with_d_u *)0)->d_u))
		return (void *)CONTAINER_OF(alias, struct dentry___with_d_u, d_u);
	return CONTAINER_OF(alias, struct dentry, d_alias);
}

/* `alias` is the address of the first name in the inode's list. A path that is too long is left
 * out. */
__noinline int growing_file_store(__u32 key, __u64 alias)
{
	struct nt_size_control *control = size_control_get();
	struct dentry *dentry = alias_dentry(alias);
	__u64 start = PATH_ROOM - 1;
	__u32 zero = 0;
	char *path = bpf_map_lookup_elem(&nt_path, &zero);

	for (int level = 0; control && path && alias && level < PATH_LEVELS; level++) {
		struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
		__u64 length = BPF_CORE_READ(dentry, d_name.len);

		if (parent == dentry) {
			if (level && !bpf_map_update_elem(&nt_growing, &key,
							  path + start % PATH_ROOM, BPF_ANY))
				__sync_fetch_and_add(&control->growing_epoch, 1);
			break;
		}
		if (length >= start)
			break;
		start -= length + 1;
		/* The compiler would drop the bounds that the verifier needs. */
		asm volatile("" : "+r"(start), "+r"(length));
		path[start % PATH_ROOM] = '/';
		bpf_probe_read_kernel(path + start % PATH_ROOM + 1, length % PATH_ROOM,
				      BPF_CORE_READ(dentry, d_name.name));
		dentry = parent;
	}
	return 0;
}

/* For a file that has just added `gain_kib` to the sum of `slot`. */
static __always_inline void growing_file_note(__u32 fs, __u32 slot, struct inode *inode,
					      __u64 gain_kib)
{
	struct nt_owner_bytes *sum = owner_bytes_get(slot);

	if (sum && (__u64)sum->kib[fs % NT_FILESYSTEMS] % GROWING_KIB < gain_kib &&
	    !is_directory_slot(slot))
		growing_file_store(nt_overflow_key(fs, slot),
				   (__u64)BPF_CORE_READ(inode, i_dentry.first));
}
