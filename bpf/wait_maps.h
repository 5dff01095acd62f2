/* The maps of abi/waits.h. */
#pragma once

#include "abi/waits.h"
#include "map_defs.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_WAITS);
	__type(key, __u64);
	__type(value, struct nt_wait);
} nt_waits SEC(".maps");

/* Not task storage, which Linux 6.1 makes with kmalloc: that may wake kswapd under our lock. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1); /* set from the number of CPUs */
	__type(key, __u64);
	__type(value, struct nt_thread);
} nt_threads SEC(".maps");

/* CONFIG_SCHED_INFO */
static __always_inline bool kernel_times_waits(void)
{
	return bpf_core_field_exists(((struct task_struct *)0)->sched_info.run_delay);
}

static __always_inline struct nt_wait *wait_get_or_add(__u64 id)
{
	struct nt_wait *entry = bpf_map_lookup_elem(&nt_waits, &id);

	if (entry)
		return entry;
	bpf_map_update_elem(&nt_waits, &id, &(struct nt_wait){}, BPF_NOEXIST);
	return bpf_map_lookup_elem(&nt_waits, &id);
}

static __always_inline void wait_fold(__u64 id, __u64 heir_id)
{
	struct nt_wait *ended = bpf_map_lookup_elem(&nt_waits, &id);
	struct nt_wait *heir = ended && cgroup_get(heir_id) ? wait_get_or_add(heir_id) : NULL;

	if (heir) {
		heir->ended.wait_ns += ended->own.wait_ns + ended->ended.wait_ns;
		heir->ended.throttled_ns += ended->own.throttled_ns + ended->ended.throttled_ns;
	}
	bpf_map_delete_elem(&nt_waits, &id);
}
