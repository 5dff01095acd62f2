/* The entries of nt_cgroups, which are made on first use. */
#pragma once

#include "map_defs.h"

static __always_inline __u64 cgroup_parent_id(struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, self.parent, cgroup, kn, id);
}

static __noinline struct nt_cgroup *cgroup_add(__u64 id, struct cgroup *cgroup)
{
	struct nt_cgroup fresh = {
		.parent_id = cgroup_parent_id(cgroup),
		/* An exiting task can still run in a cgroup that is already removed. */
		.removed = !(BPF_CORE_READ(cgroup, self.flags) & CSS_ONLINE),
	};
	struct nt_cgroup *entry;

	bpf_map_update_elem(&nt_cgroups, &id, &fresh, BPF_NOEXIST);
	entry = cgroup_get(id);
	if (!entry)
		COUNT(lost.cgroups_full, 1);
	return entry;
}

static __always_inline struct nt_cgroup *cgroup_get_or_add(__u64 id, struct cgroup *cgroup)
{
	struct nt_cgroup *entry = cgroup_get(id);

	return entry ? entry : cgroup_add(id, cgroup);
}

static __always_inline struct cgroup *task_cgroup(const struct task_struct *task)
{
	return task->cgroups->dfl_cgrp;
}

/* That of the running task. */
static __always_inline struct nt_cgroup *current_cgroup(__u64 *id)
{
	struct cgroup *cgroup = task_cgroup(bpf_get_current_task_btf());

	*id = cgroup->kn->id;
	return cgroup_get_or_add(*id, cgroup);
}
