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

/* Apart, so that the usual event has no registers to save for these calls. */
static __noinline void lane_take_or_flush(struct nt_cpu_lane *lane, struct cgroup *cgroup, __u64 ns)
{
	__u64 id = cgroup->kn->id;

	if (lane->cgroup_id != id) {
		if (!cgroup_get_or_add(id, cgroup))
			return;
		lane_flush(lane);
		lane->cgroup_id = id;
	}
	lane->pending_ns += ns;
	if (lane->pending_ns >= LANE_FLUSH_NS)
		lane_flush(lane);
}

static __always_inline void runtime_add(struct nt_cpu *cpu, struct cgroup *cgroup, __u64 ns)
{
	__u64 id = cgroup->kn->id;
	struct nt_cpu_lane *lane = &cpu->lanes[spread(id, 6)];

	if (lane->cgroup_id == id && lane->pending_ns + ns < LANE_FLUSH_NS)
		lane->pending_ns += ns;
	else
		lane_take_or_flush(lane, cgroup, ns);
}

/* The source of cpu.stat. It runs with interrupts off, so nothing else writes this CPU's state. */
SEC("tp_btf/sched_stat_runtime")
int nt_cpu_runtime(__u64 *args)
{
	__u32 zero = 0, pid;
	struct nt_cpu *cpu = bpf_map_lookup_elem(&nt_cpus, &zero);
	struct task_struct *task = (void *)args[0];
	__u64 runtime_ns;

	if (!cpu || !task)
		return 0;

	/* During an upgrade the old program has just seen the same event. */
	runtime_ns = task->se.sum_exec_runtime;
	pid = (__u32)task->pid;
	if (cpu->last_runtime_ns == runtime_ns && cpu->last_task == pid)
		return 0;
	cpu->last_task = pid;
	cpu->last_runtime_ns = runtime_ns;

	runtime_add(cpu, task->cgroups->dfl_cgrp, args[1]);
	delay_follow(task);
	return 0;
}
