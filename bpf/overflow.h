/*
 * Inodes that were made while nt_inodes had no room. Their maker is known, but a later free does
 * not say whose inode it was. So every inode without an owner that is freed or taken in counts
 * against every maker, and what is left is the least that each still has.
 *
 * Old and new programs see the same events while one agent takes over from another. A free that
 * counts twice only lowers that bound, but a create would raise it. So the latest of these inodes
 * are remembered, which also serves XFS, where an inode's directory comes in a later event.
 */
#pragma once

#include "map_defs.h"

_Static_assert(NT_UNPLACED == 1 << 12, "unplaced_get() takes 12 bits");

static __always_inline struct nt_overflow *overflow_find(__u32 fs, __u32 slot)
{
	__u32 key = nt_overflow_key(fs, slot);

	return bpf_map_lookup_elem(&nt_overflow, &key);
}

static __always_inline struct nt_overflow *overflow_get(__u32 fs, __u32 slot)
{
	__u32 key = nt_overflow_key(fs, slot);
	struct nt_overflow empty = {};

	bpf_map_update_elem(&nt_overflow, &key, &empty, BPF_NOEXIST);
	return bpf_map_lookup_elem(&nt_overflow, &key);
}

/* A `change` of -1 takes one back that has turned out to be another owner's. */
__noinline int overflow_count(__u32 fs, __u32 slot, int change)
{
	struct nt_overflow *all = overflow_get(fs, 0), *own = all ? overflow_get(fs, slot) : NULL;
	__u64 mark, gone;

	if (!own)
		return 0;
	mark = READ_ONCE(own->mark);
	gone = READ_ONCE(all->mark);
	if (mark < gone)
		__sync_val_compare_and_swap(&own->mark, mark, gone);
	if (change > 0 || (own->made && own->mark)) {
		__sync_fetch_and_add(&own->made, (__u64)change);
		__sync_fetch_and_add(&own->mark, (__u64)change);
	}
	return 0;
}

static __always_inline __u64 *unplaced_get(__u64 tag)
{
	__u32 index = spread(tag >> 16, 12);

	return bpf_map_lookup_elem(&nt_unplaced, &index);
}

/* The slot that an inode counts for here; 0 if none, or if that has been forgotten. */
static __always_inline __u32 unplaced_slot(const __u64 *entry, __u64 tag)
{
	__u64 slot = entry ? READ_ONCE(*entry) ^ tag : 0;

	return slot < NT_OWNERS ? (__u32)slot : 0;
}

/* Counts a new inode. Returns false if that had been done. */
__noinline int overflow_add(__u32 fs, __u64 ino, __u32 slot)
{
	__u64 tag = nt_unplaced_tag(fs, ino), *entry = unplaced_get(tag);

	if (!entry || unplaced_slot(entry, tag))
		return false;
	*entry = tag | slot;
	overflow_count(fs, slot, 1);
	return true;
}

/* Counts an inode for `to` instead, or not at all for 0. Returns false if it is not remembered. */
__noinline int overflow_move(__u32 fs, __u64 ino, __u32 to)
{
	__u64 tag = nt_unplaced_tag(fs, ino), *entry = unplaced_get(tag);
	__u32 from = unplaced_slot(entry, tag);

	if (!entry || !from)
		return false;
	if (from == to)
		return true;
	*entry = tag | to;
	overflow_count(fs, from, -1);
	if (to)
		overflow_count(fs, to, 1);
	return true;
}

__noinline int overflow_note_unwalked(__u32 fs, __u32 slot)
{
	struct nt_overflow *own = overflow_get(fs, slot);

	if (own)
		__sync_fetch_and_add(&own->unwalked, 1);
	return 0;
}

/* An inode that had no owner was freed, or else `taken` in. */
__noinline int overflow_note_gone(__u32 fs, __u64 ino, int taken)
{
	struct nt_overflow *all = overflow_find(fs, 0);
	__u64 tag = nt_unplaced_tag(fs, ino), *entry = all ? unplaced_get(tag) : NULL;

	if (!all || !entry)
		return 0;
	if (unplaced_slot(entry, tag))
		*entry = 0;
	__sync_fetch_and_add(&all->mark, 1);
	if (taken)
		__sync_fetch_and_add(&all->taken, 1);
	return 0;
}
