/*
 * Counts each task's run_delay for its cgroup. That is all the time that the task was runnable and
 * did not run, so the part in which a CPU limit held it back is told apart here. PSI has the two
 * together as well, and is often off.
 */
#pragma once

#include "task_cgroup.h"
#include "wait_maps.h"

/* A task's delay is counted each time that it passes a multiple of about 1 ms, and at its exit. */
#define DELAY_STEP_BITS 20

#define LIMIT_LEVELS 8
#define DELAY_MARKS  8192

/*
 * By pid, the step at which a task was last counted, so that most context switches need no look-up
 * and write nothing. Tasks that share a place only cost each other look-ups.
 */
static __u64 delay_marks[DELAY_MARKS];

/* The throttled time in cpu.stat of the task's group and those above it, on either version. */
static __always_inline __u64 limits_throttled_ns(struct task_struct *task)
{
	struct task_group *group = NULL;
	__u64 ns = 0;

	if (!bpf_core_field_exists(group->cfs_bandwidth.throttled_time))
		return 0;
	group = task->sched_task_group;
	for (int level = 0; level < LIMIT_LEVELS && group; level++, group = group->parent)
		ns += group->cfs_bandwidth.throttled_time;
	return ns;
}

static __always_inline void thread_read(struct task_struct *task, struct nt_thread *now)
{
	now->run_delay_ns = task->sched_info.run_delay;
	now->limits_ns = limits_throttled_ns(task);
	now->migrations = (__u32)task->se.nr_migrations;
	now->sleeps = (__u32)task->nvcsw;
	/* Since Linux 6.6. The older clock runs with the CPU's frequency, so it is of no use. */
	if (bpf_core_field_exists(((struct cfs_rq *)0)->throttled_clock_self_time)) {
		now->queue = (__u64)task->se.cfs_rq;
		now->queue_ns = task->se.cfs_rq->throttled_clock_self_time;
	}
}

/*
 * The part of `delay_ns` that was throttling. For a task that stayed on one run queue it is exact.
 * Otherwise it is an upper bound, so that a pod never seems to suffer from what is its own limit.
 */
static __always_inline __u64 throttled_part(const struct nt_thread *last,
					    const struct nt_thread *now, __u64 delay_ns,
					    __s64 unthrottled_ns)
{
	bool stayed =
		now->queue && now->queue == last->queue && now->migrations == last->migrations;
	__u64 ns = stayed ? now->queue_ns - last->queue_ns : now->limits_ns - last->limits_ns;

	/* A task may have slept through that time. Since the last of it, it can only have waited.
	 */
	if (!(stayed && now->sleeps == last->sleeps) && unthrottled_ns > 0)
		delay_ns -= (__u64)unthrottled_ns < delay_ns ? (__u64)unthrottled_ns : delay_ns;
	return ns < delay_ns ? ns : delay_ns;
}

/* The caller holds the lock of the task's run queue, so nothing else writes its entry. */
static __noinline void delay_count(struct task_struct *task)
{
	struct cgroup *cgroup = task->cgroups->dfl_cgrp;
	__u64 address = (__u64)task, id = cgroup->kn->id, delay_ns, throttled_ns;
	__u64 arrived_ns = task->sched_info.last_arrival;
	struct nt_thread now = {}, *last = bpf_map_lookup_elem(&nt_threads, &address);
	struct nt_wait *entry;

	thread_read(task, &now);
	if (!last || last->run_delay_ns > now.run_delay_ns) {
		/* What an old task waited before counting began is left out, like its CPU time. */
		struct nt_thread first = {};

		if (task->sched_info.pcount > 1)
			first = now;
		bpf_map_update_elem(&nt_threads, &address, &first, BPF_ANY);
		last = bpf_map_lookup_elem(&nt_threads, &address);
	}
	if (!last || last->run_delay_ns == now.run_delay_ns)
		return;
	entry = bpf_map_lookup_elem(&nt_waits, &id);
	if (!entry && cgroup_get_or_add(id, cgroup))
		entry = wait_get_or_add(id);
	if (!entry)
		return;

	if (entry->limits_ns != now.limits_ns) {
		entry->limits_seen_ns = arrived_ns;
		entry->limits_ns = now.limits_ns;
	}
	delay_ns = now.run_delay_ns - last->run_delay_ns;
	throttled_ns =
		throttled_part(last, &now, delay_ns, (__s64)(arrived_ns - entry->limits_seen_ns));
	__sync_fetch_and_add(&entry->own.wait_ns, delay_ns - throttled_ns);
	if (throttled_ns)
		__sync_fetch_and_add(&entry->own.throttled_ns, throttled_ns);
	*last = now;
}

/* For a task that is running. A second call for one event counts nothing. */
static __always_inline void delay_follow(struct task_struct *task)
{
	__u64 pid = (__u32)task->pid, *place = &delay_marks[pid % DELAY_MARKS], mark;

	if (!kernel_times_waits())
		return;
	mark = (task->sched_info.run_delay >> DELAY_STEP_BITS) ^ (pid << 40);
	if (*place != mark || task->flags & PF_EXITING) {
		*place = mark;
		delay_count(task);
	}
}

/* Not sched_process_exit, after which a task still runs. */
SEC("tp_btf/sched_process_free")
int nt_thread_free(__u64 *args)
{
	__u64 address = args[0];

	bpf_map_delete_elem(&nt_threads, &address);
	return 0;
}
