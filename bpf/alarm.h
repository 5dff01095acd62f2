/*
 * Wakes the agent when a filesystem has gained what it last allowed. Gains are added up as in the
 * kernel's percpu_counter, so most events write only their own CPU's entry. It rings once, and is
 * then off until the agent arms it again.
 *
 * It is only a hint to go and read statfs. So an addition that is lost to preemption does no harm.
 */
#pragma once

#include "abi/alarm_rows.h"
#include "kernel.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct nt_alarms);
} nt_alarms SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct nt_alarm_cpu);
} nt_alarm_cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* libbpf rounds it up to a page */
} nt_alarm_ring SEC(".maps");

/* All inlined: a change of size comes here from the deepest call that the verifier allows. */
static __always_inline void alarm_add(__u32 which, __s64 change)
{
	__u32 zero = 0;
	struct nt_alarms *alarms = bpf_map_lookup_elem(&nt_alarms, &zero);
	__s64 batch = alarms ? READ_ONCE(alarms->batch[which]) : 0, pending;
	struct nt_alarm_cpu *cpu = batch ? bpf_map_lookup_elem(&nt_alarm_cpus, &zero) : NULL;

	if (!cpu)
		return;
	pending = cpu->pending[which] + change;
	if (pending < batch && pending > -batch) {
		cpu->pending[which] = pending;
		return;
	}
	cpu->pending[which] = 0;
	__sync_fetch_and_add(&alarms->gained[which], pending);
	if (READ_ONCE(alarms->gained[which]) < READ_ONCE(alarms->ring_at[which]) ||
	    !__sync_val_compare_and_swap(&alarms->armed, 1, 0))
		return;
	__builtin_memset(alarms->batch, 0, sizeof(alarms->batch));
	bpf_ringbuf_output(&nt_alarm_ring, &zero, sizeof(zero), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void alarm_add_inodes(__u32 fs, __s64 change)
{
	alarm_add(fs % NT_FILESYSTEMS, change);
}

static __always_inline void alarm_add_kib(__u32 fs, __s64 change)
{
	if (change)
		alarm_add(NT_FILESYSTEMS + fs % NT_FILESYSTEMS, change);
}
