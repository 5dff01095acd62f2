/*
 * Where a tracepoint program can be preempted, the kernel skips it for the other tasks on that CPU
 * until it has resumed. There the agent attaches further copies, the backups.
 *
 * Each copy leaves a mark on the task, so a backup works only when all before it were skipped,
 * and counts that. The first copy's recursion misses less that count are the events really lost.
 */
#pragma once

#include "map_defs.h"

/* The verifier knows these, so with one copy all of the below is dead code. */
const volatile struct nt_copy copy = { .count = 1 };

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, __u64);
} nt_marks SEC(".maps");

/* Whether this copy should handle the event at `hook` (1 to 15) about inode `ino`. */
static __always_inline bool event_take(__u32 hook, __u64 ino)
{
	__u64 event = ino << 4 | hook, *mark;
	bool handled;

	if (copy.count == 1)
		return true;
	mark = bpf_task_storage_get(&nt_marks, bpf_get_current_task_btf(), NULL,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!mark)
		return true; /* handling it twice is harmless */

	handled = copy.index > 0 && *mark == event;
	*mark = copy.index + 1 < copy.count ? event : 0;
	if (copy.index > 0 && !handled)
		COUNT(rescued, 1);
	return !handled;
}

/*
 * A mark stays if the last copy was skipped. A task can free one number many times in a row, as
 * when its creates are refused, so that mark must not pass for the next one's.
 */
static __always_inline bool event_take_free(__u32 hook, __u64 ino, const struct inode *inode)
{
	return event_take(hook, ino ^ (__u64)inode->i_generation << 28);
}
