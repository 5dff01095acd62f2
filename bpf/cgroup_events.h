/* The coming and going of cgroups. Part of the `cpu` object, whose pins have these programs. */
#pragma once

#include "task_cgroup.h"

static __always_inline bool is_v2(struct cgroup *cgroup)
{
	return cgroup && cgroup->root->hierarchy_id == 0;
}

/* Wakes the agent. Its records carry no data, so a full ring loses nothing. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* libbpf rounds it up to a page */
} nt_bell SEC(".maps");

static __always_inline void tree_changed(void)
{
	__u64 nothing = 0;

	COUNT(tree_epoch, 1);
	bpf_ringbuf_output(&nt_bell, &nothing, sizeof(nothing), 0);
}

SEC("tp_btf/cgroup_mkdir")
int nt_cgroup_mkdir(__u64 *args)
{
	if (is_v2((void *)args[0]))
		tree_changed();
	return 0;
}

/* Even a cgroup that never ran gets an entry: it links its children to a living ancestor. */
SEC("tp_btf/cgroup_rmdir")
int nt_cgroup_rmdir(__u64 *args)
{
	struct cgroup *cgroup = (void *)args[0];
	struct nt_cgroup *entry;

	if (!is_v2(cgroup))
		return 0;
	entry = cgroup_get_or_add(cgroup->kn->id, cgroup);
	if (entry) {
		entry->parent_id = cgroup_parent_id(cgroup);
		entry->removed = 1;
	}
	tree_changed();
	return 0;
}
