/* CPU time and waits per cgroup, and the coming and going of cgroups. */
#include "cgroup_events.h"
#include "run_delay.h"
#include "task_cgroup.h"

/* How much a CPU may gather for one cgroup before it writes the shared entry. */
#define LANE_FLUSH_NS 4000000

_Static_assert(NT_CPU_LANES == 1 << 6, "nt_cpu_runtime() takes 6 bits");

static __always_inline void lane_flush(struct nt_cpu_lane *lane)
{
	__u64 ns = lane->pending_ns;
	struct nt_cgroup *entry = ns ? cgroup_get(lane->cgroup_id) : NULL;

	lane->pending_ns = 0; /* first, so that a reader never sees the time twice */
	if (entry)
		__sync_fetch_and_add(&entry->cpu_ns, ns);
}

/* The source of cpu.stat. It runs with interrupts off, so nothing else writes this CPU's state. */
SEC("tp_btf/sched_stat_runtime")
int nt_cpu_runtime(__u64 *args)
{
	struct task_struct *task = (void *)args[0];
	__u64 ns = args[1], runtime_ns, id;
	struct nt_cpu_lane *lane;
	struct cgroup *cgroup;
	struct nt_cpu *cpu;
	__u32 zero = 0, pid;

	cpu = bpf_map_lookup_elem(&nt_cpus, &zero);
	if (!cpu || !task)
		return 0;

	/* During an upgrade the old program has just seen the same event. */
	runtime_ns = task->se.sum_exec_runtime;
	pid = (__u32)task->pid;
	if (cpu->last_runtime_ns == runtime_ns && cpu->last_task == pid)
		return 0;
	cpu->last_task = pid;
	cpu->last_runtime_ns = runtime_ns;
	delay_follow(task, pid);

	cgroup = task->cgroups->dfl_cgrp;
	id = cgroup->kn->id;
	lane = &cpu->lanes[spread(id, 6)];
	if (lane->cgroup_id != id) {
		if (!cgroup_get_or_add(id, cgroup))
			return 0;
		lane_flush(lane);
		lane->cgroup_id = id;
	}
	lane->pending_ns += ns;
	if (lane->pending_ns >= LANE_FLUSH_NS)
		lane_flush(lane);
	return 0;
}
