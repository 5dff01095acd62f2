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

#include "map_defs.h"
#include "overflow.h"

#define ANY_OWNER     0xffffffffU
#define SWAP_TRIES    16
#define CLAIM_TRIES   64
#define CLOSING_SPINS 1000

_Static_assert(NT_SWEEP_GATES == 1 << 10, "sweep_gate() takes 10 bits");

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

static __always_inline __u32 *sweep_gate(struct nt_control *control, __u64 key)
{
	return &control->touched[spread(key, 10)];
}

/*
 * Keeps a sweep from deleting the chunk that the caller is about to use.
 *
 * The agent clears the gates, sets `sweeping` and waits for running programs to end. From then on
 * every user of a chunk marks its gate and then reads `closing`, while nt_reap sets `closing` and
 * then reads the gate. One of the two sees the other: either the chunk is spared, or its user waits
 * until it is gone. nt_reap cannot be preempted, so the wait is short.
 */
__noinline int chunk_hold(__u64 key)
{
	struct nt_control *control = control_get();

	if (!control)
		return NT_LOST;
	__sync_lock_test_and_set(sweep_gate(control, key), 1);
	for (int spin = 0; spin < CLOSING_SPINS; spin++) {
		/* A compare-and-swap that changes nothing is an ordered read. */
		if (__sync_val_compare_and_swap(&control->closing, 0, 0) != key + 1)
			return 0;
	}
	COUNT(lost.contention, 1);
	return NT_LOST;
}

static __always_inline bool chunk_usable(__u64 key)
{
	struct nt_control *control = control_get();

	return control && (!READ_ONCE(control->sweeping) || chunk_hold(key) == 0);
}

/* Part 0 is nt_inodes, and the others are its extensions. NULL past the last. */
static __always_inline void *part_get(__u32 part)
{
	return part ? extension_get(part - 1) : &nt_inodes;
}

/* The part in which an inode has an owner; else the first that has its chunk; else 0. */
__noinline int part_search(__u64 key, __u64 ino)
{
	int first = -1;

	for (int part = 0; part <= NT_EXTENSIONS; part++) {
		void *map = part_get((__u32)part);
		struct nt_chunk *chunk;

		if (!map)
			break;
		chunk = bpf_map_lookup_elem(map, &key);
		if (chunk && READ_ONCE(chunk->owner[ino % NT_CHUNK_INODES]))
			return part;
		if (chunk && first < 0)
			first = part;
	}
	return first < 0 ? 0 : first;
}

static __noinline struct nt_chunk *chunk_in(__u32 part, __u64 key)
{
	void *map = part_get(part);

	return map ? bpf_map_lookup_elem(map, &key) : NULL;
}

static __always_inline struct nt_chunk *chunk_find(__u64 key, __u64 ino)
{
	if (extension_get(0))
		return chunk_in((__u32)part_search(key, ino), key);
	return bpf_map_lookup_elem(&nt_inodes, &key);
}

/* Returns the first part that has room for the chunk, or has it by now. */
__noinline int chunk_add(__u64 key)
{
	struct nt_chunk empty = {};

	for (int part = 0; part <= NT_EXTENSIONS; part++) {
		void *map = part_get((__u32)part);

		if (!map)
			break;
		if (bpf_map_update_elem(map, &key, &empty, BPF_NOEXIST) == 0)
			COUNT(chunks, 1);
		if (bpf_map_lookup_elem(map, &key))
			return part;
	}
	COUNT(lost.inodes_full, 1);
	return NT_NO_ROOM;
}

/* The slot that owns an inode, or 0. */
static __always_inline __u32 inode_owner(__u32 fs, __u64 ino)
{
	__u64 key = nt_chunk_key(fs, ino);
	struct nt_chunk *chunk = chunk_usable(key) ? chunk_find(key, ino) : NULL;

	return chunk ? READ_ONCE(chunk->owner[ino % NT_CHUNK_INODES]) : 0;
}

/* The same, but 0 unless the owner is a pod directory. */
static __always_inline __u32 inode_directory_owner(__u32 fs, __u64 ino)
{
	__u32 slot = inode_owner(fs, ino);
	struct nt_owner *owner = slot ? owner_get(slot) : NULL;

	return owner && owner->cgroup_id == NT_OWNER_DIRECTORY ? slot : 0;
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
	chunk = chunk_find(key, ino);
	if (!chunk && !slot_changes(0, from, to))
		return 0;
	if (!chunk) {
		int part = chunk_add(key);

		if (part < 0)
			return NT_NO_ROOM;
		chunk = chunk_in((__u32)part, key);
	}
	had = chunk ? slot_swap(chunk, ino, from, to) : NT_LOST;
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
 * The slot of a cgroup that has an entry, or 0 if none is free. Slots are tried at random, which
 * needs no free list and keeps busy owners out of each other's cache lines.
 */
__noinline int cgroup_claim_owner(__u64 id)
{
	struct nt_cgroup *cgroup = cgroup_get(id);

	if (!cgroup)
		return 0;
	for (int try = 0; try < CLAIM_TRIES; try++) {
		__u32 slot = bpf_get_prandom_u32() % NT_OWNERS, winner;
		struct nt_owner *owner = owner_get(slot);

		if (!slot || !owner ||
		    __sync_val_compare_and_swap(&owner->cgroup_id, NT_OWNER_FREE, id))
			continue;
		winner = __sync_val_compare_and_swap(&cgroup->owner, 0, slot);
		if (winner) {
			owner->cgroup_id = NT_OWNER_FREE;
			return (int)winner;
		}
		COUNT(owner_epoch, 1);
		return (int)slot;
	}
	COUNT(lost.owners_full, 1);
	return 0;
}
