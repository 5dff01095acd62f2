/*
 * The owner of each inode, and the counts that follow from it.
 *
 * Counts move only when an inode's slot changes, by compare-and-swap. So the same event may be
 * handled any number of times, which is what lets programs overlap in an upgrade and walks run
 * beside writers.
 *
 * What every event runs is inlined: with the mitigations for speculation, a return costs as much as
 * a look-up. The rare paths are functions that are not static, which are verified only once.
 */
#pragma once

#include "chunks.h"
#include "overflow.h"

#define ANY_OWNER   0xffffffffU
#define SWAP_TRIES  16
#define CLAIM_TRIES 64

/* Which counted filesystem `dev` is, or NT_NOT_COUNTED. */
static __always_inline int fs_of(__u32 dev)
{
	struct nt_control *control = control_get();

	if (!control || !dev)
		return NT_NOT_COUNTED;
	if (dev == control->fs[0].dev)
		return 0;
	return dev == control->fs[1].dev ? 1 : NT_NOT_COUNTED;
}

static __always_inline struct nt_chunk *owners_find(__u64 key, __u64 ino)
{
	return chunk_find(NT_FAMILY_INODES, key, ino % NT_CHUNK_INODES / 4,
			  0xffffULL << ino % 4 * 16);
}

/* The slot that owns an inode, or 0. */
static __always_inline __u32 inode_owner(__u32 fs, __u64 ino)
{
	__u64 key = nt_chunk_key(fs, ino);
	struct nt_chunk *chunk = chunk_usable(key) ? owners_find(key, ino) : NULL;

	return chunk ? READ_ONCE(chunk->owner[ino % NT_CHUNK_INODES]) : 0;
}

static __always_inline bool is_directory_slot(__u32 slot)
{
	struct nt_owner *owner = slot ? owner_get(slot) : NULL;

	return owner && owner->cgroup_id == NT_OWNER_DIRECTORY;
}

/* The slot that owns an inode if that is a pod directory, or 0. */
static __always_inline __u32 inode_directory_owner(__u32 fs, __u64 ino)
{
	__u32 slot = inode_owner(fs, ino);

	return is_directory_slot(slot) ? slot : 0;
}

/* `known` is an entry of nt_cgroups that the caller has at hand, or NULL. */
static __always_inline void owner_count(__u32 slot, __u32 fs, int change, struct nt_cgroup *known)
{
	struct nt_owner *owner = slot ? owner_get(slot) : NULL;
	struct nt_cgroup *cgroup = known;
	__u64 cgroup_id;

	if (!owner)
		return;
	cgroup_id = owner->cgroup_id;
	if (!known || known->owner != slot)
		cgroup = cgroup_id == NT_OWNER_DIRECTORY ? NULL : cgroup_get(cgroup_id);
	if (cgroup)
		__sync_fetch_and_add(&cgroup->inodes_live[fs % NT_FILESYSTEMS], change);
	__sync_fetch_and_add(&owner->inodes_live[fs % NT_FILESYSTEMS], change);
}

static __always_inline bool slot_changes(__u32 had, __u32 from, __u32 to)
{
	return had != to && (from == ANY_OWNER || had == from);
}

/* Returns the slot that was there, or NT_LOST. */
static __always_inline int slot_swap(struct nt_chunk *chunk, __u64 ino, __u32 from, __u32 to)
{
	__u32 *word = (__u32 *)chunk->owner + ino % NT_CHUNK_INODES / 2;
	__u32 shift = (__u32)(ino % 2) * 16; /* there is no 16-bit swap; little-endian */

	for (int try = 0; try < SWAP_TRIES; try++) {
		__u32 old = READ_ONCE(*word);
		__u32 had = (old >> shift) & 0xffff;

		if (!slot_changes(had, from, to) ||
		    __sync_val_compare_and_swap(word, old, old ^ ((had ^ to) << shift)) == old)
			return (int)had;
	}
	COUNT(lost.contention, 1);
	return NT_LOST;
}

/*
 * Gives an inode to slot `to`, or to nobody for 0, if it now belongs to `from` or that is
 * ANY_OWNER. Returns the owner that it had, NT_LOST or NT_NO_ROOM. For `known` see owner_count().
 */
static __always_inline int inode_give(__u32 fs, __u64 ino, __u32 from, __u32 to,
				      struct nt_cgroup *known)
{
	__u64 key = nt_chunk_key(fs, ino);
	struct nt_chunk *chunk;
	int had;

	if (!chunk_usable(key))
		return NT_LOST;
	chunk = owners_find(key, ino);
	if (!chunk && !slot_changes(0, from, to))
		return 0;
	if (!chunk)
		chunk = chunk_make(NT_FAMILY_INODES, key);
	if (!chunk)
		return NT_NO_ROOM;
	had = slot_swap(chunk, ino, from, to);
	if (had >= 0 && slot_changes((__u32)had, from, to)) {
		/* Down before up: a reader never sees an inode in two counts. */
		owner_count((__u32)had, fs, -1, NULL);
		owner_count(to, fs, 1, known);
	}
	return had;
}

/* Notes that an inode changed hands without being made or freed, so that it is not growth. */
static __always_inline void owner_note_move(__u32 fs, __u64 ino, __u32 from, __u32 to)
{
	struct nt_owner *giver = owner_get(from), *taker = owner_get(to);

	if (!from)
		overflow_note_gone(fs, ino, true);
	if (from && giver)
		__sync_fetch_and_add(&giver->inodes_moved[fs % NT_FILESYSTEMS], -1);
	if (to && taker)
		__sync_fetch_and_add(&taker->inodes_moved[fs % NT_FILESYSTEMS], 1);
}

/*
 * Takes a free slot for a cgroup, or returns 0. Slots are tried at random, which needs no free list
 * and keeps busy owners out of each other's cache lines.
 */
static __always_inline __u32 slot_claim(__u64 cgroup_id)
{
	for (int try = 0; try < CLAIM_TRIES; try++) {
		__u32 slot = bpf_get_prandom_u32() % NT_OWNERS;
		struct nt_owner *owner = owner_get(slot);

		if (slot && owner &&
		    !__sync_val_compare_and_swap(&owner->cgroup_id, NT_OWNER_FREE, cgroup_id))
			return slot;
	}
	return 0;
}

/* The slot of a cgroup that has an entry, or 0 if none is free. */
__noinline int cgroup_claim_owner(__u64 id)
{
	struct nt_cgroup *cgroup = cgroup_get(id);
	struct nt_owner *owner;
	__u32 slot, winner;

	if (!cgroup)
		return 0;
	slot = slot_claim(id);
	owner = owner_get(slot);
	if (!slot || !owner) {
		COUNT(lost.owners_full, 1);
		return 0;
	}
	winner = __sync_val_compare_and_swap(&cgroup->owner, 0, slot);
	if (winner) {
		owner->cgroup_id = NT_OWNER_FREE;
		return (int)winner;
	}
	COUNT(owner_epoch, 1);
	return (int)slot;
}
