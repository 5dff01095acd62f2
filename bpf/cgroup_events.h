/*
 * The coming and going of cgroups. Part of the `cpu` object, whose pins have these programs.
 *
 * Both run under cgroup_mutex with interrupts off, so they are never skipped, and their records are
 * in the order of the events. They do not use the tracepoints' path, which is cut at 1,024 bytes
 * and starts at the host's root, where the agent's tree may not.
 */
#pragma once

#include "abi/tree_events.h"
#include "task_cgroup.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, NT_TREE_EVENTS_BYTES);
} nt_tree_events SEC(".maps");

static __always_inline bool is_v2(struct cgroup *cgroup)
{
	return cgroup && cgroup->root->hierarchy_id == 0;
}

/* Counted last, so that an event which is counted and not in the ring is lost. */
static __always_inline void tree_changed(struct cgroup *cgroup, bool is_removal)
{
	struct nt_control *control = control_get();
	struct nt_tree_event event = {};
	long size = 0;

	if (!control)
		return;
	event.epoch = control->tree_epoch + 1;
	event.id = cgroup->kn->id;
	event.parent_id = cgroup_parent_id(cgroup);
	event.is_removal = is_removal;
	if (!is_removal)
		size = bpf_probe_read_kernel_str(event.name, sizeof(event.name),
						 BPF_CORE_READ(cgroup, kn, name));
	if (size < 1 || size > NT_CGROUP_NAME_SIZE) {
		event.name[0] = '\0';
		size = 1;
	}
	bpf_ringbuf_output(&nt_tree_events, &event,
			   __builtin_offsetof(struct nt_tree_event, name) + (__u64)size, 0);
	__sync_fetch_and_add(&control->tree_epoch, 1);
}

SEC("tp_btf/cgroup_mkdir")
int nt_cgroup_mkdir(__u64 *args)
{
	struct cgroup *cgroup = (void *)args[0];

	if (is_v2(cgroup))
		tree_changed(cgroup, false);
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
	tree_changed(cgroup, true);
	return 0;
}
