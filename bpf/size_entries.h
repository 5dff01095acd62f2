/*
 * The entries of nt_sizes, and the sums that follow from them. As with owners, a sum moves only
 * when an entry does, by compare-and-swap. So a size may be stored any number of times.
 */
#pragma once

#include "alarm.h"
#include "owners.h"

#define SAME_OWNER 0xffffffffU
#define SAME_SIZE  (~0ULL)

/* Here an entry of either width is a large one. All bits are set if it could not be reached. */
#define SIZE_BITS    (NT_KIB_BITS + NT_SPARE_BITS)
#define ENTRY_FAILED (~0ULL)
#define ENTRY_RACED  (~1ULL)

enum size_flag {
	SIZE_MOVES = 1,	 /* what passes to another owner is neither a gain nor a loss */
	SIZE_FOUND = 2,	 /* a file's first size is no gain */
	SIZE_CLONED = 4, /* what it has grown by takes no room, and is no gain */
};

static __always_inline __u32 entry_owner(__u64 entry)
{
	return (__u32)(entry >> SIZE_BITS);
}

static __always_inline __u64 entry_size(__u64 entry)
{
	return entry & ((1ULL << SIZE_BITS) - 1);
}

static __always_inline bool entry_has_large(__u64 small)
{
	return entry_size(small) == NT_SIZE_IS_LARGE;
}

static __always_inline __u64 entry_id(__u32 fs, __u64 ino, bool large)
{
	return ino << 2 | (large ? NT_KEY_LARGE : 0) | fs;
}

static __always_inline __u64 at_most_bits(__u64 value, int bits)
{
	return value >> bits ? (1ULL << bits) - 1 : value;
}

/* A size for entry_edit(). Only a large one has room for what is spare. */
static __always_inline __u64 size_of(__u64 kib, __u64 spare_kib)
{
	__u64 spare_mib = kib < NT_SIZE_IS_LARGE ? 0 : spare_kib >> 10;

	return at_most_bits(spare_mib, NT_SPARE_BITS) << NT_KIB_BITS |
	       at_most_bits(kib, NT_KIB_BITS);
}

/* Of an entry or a size. */
static __always_inline __u64 allocated_kib(__u64 entry)
{
	return entry & ((1ULL << NT_KIB_BITS) - 1);
}

static __always_inline __u64 spare_mib(__u64 entry)
{
	return entry_size(entry) >> NT_KIB_BITS;
}

static __always_inline __u64 used_kib(__u64 entry)
{
	return allocated_kib(entry) - (spare_mib(entry) << 10);
}

/* Replaces the entry `old` of a slot with `new`, in its sums. Either may be 0. */
static __always_inline void owner_add(__u32 slot, __u32 fs, __u64 old, __u64 new, __u64 written,
				      __u64 freed)
{
	struct nt_owner_bytes *sum = slot ? owner_bytes_get(slot) : NULL;

	if (!sum)
		return;
	if (allocated_kib(new) != allocated_kib(old))
		__sync_fetch_and_add(&sum->kib[fs],
				     (__s64)(allocated_kib(new) - allocated_kib(old)));
	if (spare_mib(new) != spare_mib(old))
		__sync_fetch_and_add(&sum->spare_mib[fs], (__s32)(spare_mib(new) - spare_mib(old)));
	if (written)
		__sync_fetch_and_add(&sum->kib_written[fs], (__u32)written);
	if (freed)
		__sync_fetch_and_add(&sum->kib_freed[fs], (__u32)freed);
	if (!old || !new)
		__sync_fetch_and_add(&sum->entries[fs], new ? 1 : -1);
}

/* A small entry that stands for a large one has no size of its own. */
static __always_inline __u64 entry_counted(__u64 id, __u64 entry)
{
	return id & NT_KEY_LARGE || !entry_has_large(entry) ? entry : entry - NT_SIZE_IS_LARGE;
}

__noinline int entry_count(__u64 id, __u64 old_entry, __u64 new_entry, __u32 flags)
{
	__u64 old = entry_counted(id, old_entry), new = entry_counted(id, new_entry);
	__u32 fs = id % NT_FILESYSTEMS, from = entry_owner(old), to = entry_owner(new);
	__u64 was = used_kib(old), is = used_kib(new), moved = flags & SIZE_MOVES ? was : 0;
	__u64 gain =
		(flags & SIZE_CLONED && is > was) || (flags & SIZE_FOUND && !from) ? 0 : is - was;
	/* What passes to a large entry is taken back as written, and counted there anew. */
	__u64 freed = is < was && new == new_entry ? was - is : 0;
	__u64 taken = flags & SIZE_MOVES ? 0 : gain + ((spare_mib(new) - spare_mib(old)) << 10);

	if (from == to) {
		owner_add(to, fs, old, new, gain + freed, freed);
	} else {
		/* Down before up: a reader never sees a file in two sums. */
		owner_add(from, fs, old, 0, 0, was - moved);
		owner_add(to, fs, 0, new, was - moved + gain + freed, freed);
	}
	alarm_add_kib(fs, (__s64)taken);
	return 0;
}

/* Only a size makes an entry, and only an owner keeps one. */
static __always_inline __u64 entry_edited(__u64 old, bool large, __u32 from, __u32 to, __u64 size)
{
	if ((from != ANY_OWNER && from != entry_owner(old)) || (!old && size == SAME_SIZE))
		return old;
	if (to == SAME_OWNER)
		to = entry_owner(old);
	if (size == SAME_SIZE || (!large && entry_has_large(old)))
		size = old;
	else if (!large && size > NT_SIZE_IS_LARGE)
		size = NT_SIZE_IS_LARGE;
	return to ? (__u64)to << SIZE_BITS | entry_size(size) : 0;
}

static __always_inline __u64 small_widened(__u64 small)
{
	return (small >> 16 & 0xffff) << SIZE_BITS | (small & 0xffff);
}

static __always_inline __u64 small_narrowed(__u64 entry)
{
	return (__u64)entry_owner(entry) << 16 | entry_size(entry);
}

/* A file's small entry, or ENTRY_FAILED. Most events need no more, and this saves them a call. */
static __always_inline __u64 entry_peek(__u32 fs, __u64 ino)
{
	__u64 key = nt_size_key(fs, ino, false), shift = ino % 2 * 32, *chunk;

	if (!chunk_usable(key))
		return ENTRY_FAILED;
	chunk = chunk_find(NT_FAMILY_SIZES, key, ino / 2, 0xffffffffULL << shift);
	return chunk ? small_widened(READ_ONCE(chunk[ino / 2 % CHUNK_WORDS]) >> shift) : 0;
}

/* One attempt of entry_edit(). In a loop, its branches would take the verifier 100,000 steps. */
__noinline __u64 entry_try(__u64 id, __u32 from, __u32 to, __u64 size, __u32 flags)
{
	bool large = id & NT_KEY_LARGE;
	__u64 ino = id >> 2, key = nt_size_key(id % NT_FILESYSTEMS, ino, large);
	__u64 index = large ? ino : ino / 2, shift = large ? 0 : ino % 2 * 32; /* little-endian */
	__u64 bits = large ? ~0ULL : 0xffffffffULL << shift, *word, was, old, new;

	if (!chunk_usable(key))
		return ENTRY_FAILED;
	word = chunk_find(NT_FAMILY_SIZES, key, index, bits);
	if (!word && !entry_edited(0, large, from, to, size))
		return 0;
	if (!word)
		word = chunk_make(NT_FAMILY_SIZES, key);
	if (!word)
		return ENTRY_FAILED;
	word += index % CHUNK_WORDS;

	was = READ_ONCE(*word);
	old = large ? was : small_widened(was >> shift);
	new = entry_edited(old, large, from, to, size);
	if (new == old)
		return old;
	if (__sync_val_compare_and_swap(
		    word, was, large ? new : was ^ small_narrowed(old ^ new) << shift) != was)
		return ENTRY_RACED;
	entry_count(id, old, new, flags);
	return old;
}

__noinline __u64 entry_retry(__u64 id, __u32 from, __u32 to, __u64 size, __u32 flags)
{
	for (int try = 1; try < SWAP_TRIES; try++) {
		__u64 old = entry_try(id, from, to, size, flags);

		if (old != ENTRY_RACED)
			return old;
	}
	COUNT(lost.contention, 1);
	return ENTRY_FAILED;
}

/*
 * Sets the owner and the size of the entry `id`, if it belongs to `from` or that is ANY_OWNER.
 * Returns what it was.
 */
static __always_inline __u64 entry_edit(__u64 id, __u32 from, __u32 to, __u64 size, __u32 flags)
{
	__u64 old = entry_try(id, from, to, size, flags);

	return old == ENTRY_RACED ? entry_retry(id, from, to, size, flags) : old;
}

/*
 * Gives a file's large entry the owner of its small one, and the size `size`. Whoever changes
 * either entry reads the small one afterwards, so the last to write leaves them agreeing.
 */
__noinline __u64 large_follow(__u32 fs, __u64 ino, __u64 size, __u32 flags)
{
	__u32 given = ANY_OWNER;
	__u64 old = ENTRY_FAILED;

	for (int try = 0; try < SWAP_TRIES; try++) {
		__u64 small =
			entry_edit(entry_id(fs, ino, false), ANY_OWNER, SAME_OWNER, SAME_SIZE, 0);
		__u32 owner = entry_has_large(small) ? entry_owner(small) : 0;

		if (small == ENTRY_FAILED || owner == given)
			break;
		given = owner;
		old = entry_edit(entry_id(fs, ino, true), ANY_OWNER, given, size, flags);
		size = SAME_SIZE;
	}
	return old;
}

/* Gives a file's bytes to `to`, or to nobody for 0, if they count for `from` or that is ANY_OWNER.
 */
static __always_inline void size_give(__u32 fs, __u64 ino, __u32 from, __u32 to, __u32 flags)
{
	if (entry_has_large(entry_edit(entry_id(fs, ino, false), from, to, SAME_SIZE, flags)))
		large_follow(fs, ino, SAME_SIZE, flags);
}

/* Stores the size of a file that may have no entry yet. `from` is 0 or ANY_OWNER. */
__noinline int size_place(__u64 id, __u32 from, __u32 to, __u64 size, __u32 flags)
{
	bool large = size >= NT_SIZE_IS_LARGE;
	__u64 old;

	/* First, since whoever finds the small entry alone takes the large one for a gain. */
	if (large && flags & SIZE_FOUND) {
		old = entry_edit(id, ANY_OWNER, SAME_OWNER, SAME_SIZE, 0);
		if ((!old || entry_has_large(old)) &&
		    entry_edit(id | NT_KEY_LARGE, 0, to, size, flags) == ENTRY_FAILED)
			return 0;
	}
	old = entry_edit(id, from, to, size, flags);
	/* If the large one has to go again for want of room, that is no loss. */
	if (old == ENTRY_FAILED)
		flags |= SIZE_MOVES;
	if (entry_has_large(old) || large)
		large_follow(id % NT_FILESYSTEMS, id >> 2, size, flags & ~(__u32)SIZE_FOUND);
	return 0;
}
