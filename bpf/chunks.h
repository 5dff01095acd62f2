/* The chunks of nt_inodes and nt_sizes: finding and adding them, while a sweep deletes others. */
#pragma once

#include "map_defs.h"

#define CLOSING_SPINS 32 /* squared */
#define CHUNK_WORDS   (sizeof(struct nt_chunk) / sizeof(__u64))

_Static_assert(NT_SWEEP_GATES == 1 << 10, "sweep_gate() takes 10 bits");

static __always_inline __u32 *sweep_gate(struct nt_control *control, __u64 key)
{
	return &control->touched[spread(key, 10)];
}

/* A function of its own, since the verifier follows every turn of a loop. */
__noinline int chunk_stays_closing(__u64 key)
{
	struct nt_control *control = control_get();

	for (int spin = 0; control && spin < CLOSING_SPINS; spin++) {
		/* A compare-and-swap that changes nothing is an ordered read. */
		if (__sync_val_compare_and_swap(&control->closing, 0, 0) != key + 1)
			return false;
	}
	return true;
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
		if (!chunk_stays_closing(key))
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

static __always_inline void chunks_count(enum nt_family family, int change)
{
	struct nt_size_control *sizes = size_control_get();

	if (family == NT_FAMILY_INODES)
		COUNT(chunks, change);
	else if (sizes)
		__sync_fetch_and_add(&sizes->chunks, change);
}

static __always_inline void *extension_get(enum nt_family family, __u32 index)
{
	if (family == NT_FAMILY_INODES)
		return bpf_map_lookup_elem(&nt_extensions, &index);
	return bpf_map_lookup_elem(&nt_size_parts, &index);
}

/* Part 0 is the family's first map, and the others are its extensions. NULL past the last. */
static __always_inline void *part_get(enum nt_family family, __u32 part)
{
	if (part)
		return extension_get(family, part - 1);
	return family == NT_FAMILY_INODES ? (void *)&nt_inodes : (void *)&nt_sizes;
}

/* What a part has for one inode. The steps of both loops below are verified once, and not each
 * turn. */
enum part_content {
	PART_IS_MISSING,
	PART_HAS_NOTHING,
	PART_HAS_CHUNK,
	PART_HAS_ENTRY, /* these bits of a word are not zero */
};

__noinline int part_look(__u32 family, __u32 part, __u64 key, __u64 word, __u64 bits)
{
	void *map = part_get(family, part);
	__u64 *chunk = map ? bpf_map_lookup_elem(map, &key) : NULL;

	if (!chunk)
		return map ? PART_HAS_NOTHING : PART_IS_MISSING;
	return READ_ONCE(chunk[word % CHUNK_WORDS]) & bits ? PART_HAS_ENTRY : PART_HAS_CHUNK;
}

/* The part that has the entry; else the first with the chunk; else 0. */
__noinline int part_search(__u32 family, __u64 key, __u64 word, __u64 bits)
{
	int first = -1;

	for (int part = 0; part <= NT_EXTENSIONS; part++) {
		int content = part_look(family, (__u32)part, key, word, bits);

		if (content == PART_IS_MISSING)
			break;
		if (content == PART_HAS_ENTRY)
			return part;
		if (content == PART_HAS_CHUNK && first < 0)
			first = part;
	}
	return first < 0 ? 0 : first;
}

static __noinline void *chunk_in(enum nt_family family, __u32 part, __u64 key)
{
	void *map = part_get(family, part);

	return map ? bpf_map_lookup_elem(map, &key) : NULL;
}

/* The chunk for one inode, whose entry is those bits. */
static __always_inline void *chunk_find(enum nt_family family, __u64 key, __u64 word, __u64 bits)
{
	if (extension_get(family, 0))
		return chunk_in(family, (__u32)part_search(family, key, word, bits), key);
	return bpf_map_lookup_elem(part_get(family, 0), &key);
}

/* Always zero. On the stack it would take a third of what 6.1 allows a chain of calls. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(map_flags, BPF_F_RDONLY | BPF_F_RDONLY_PROG);
	__type(key, __u32);
	__type(value, struct nt_chunk);
} nt_empty SEC(".maps");

__noinline int part_add(__u32 family, __u32 part, __u64 key)
{
	void *map = part_get(family, part);
	__u32 zero = 0;
	void *empty = bpf_map_lookup_elem(&nt_empty, &zero);

	if (!map || !empty)
		return PART_IS_MISSING;
	if (bpf_map_update_elem(map, &key, empty, BPF_NOEXIST) == 0)
		chunks_count(family, 1);
	return bpf_map_lookup_elem(map, &key) ? PART_HAS_CHUNK : PART_HAS_NOTHING;
}

/* Returns the first part that has room for the chunk, or has it by now. */
__noinline int chunk_add(__u32 family, __u64 key)
{
	for (int part = 0; part <= NT_EXTENSIONS; part++) {
		int content = part_add(family, (__u32)part, key);

		if (content == PART_IS_MISSING)
			break;
		if (content == PART_HAS_CHUNK)
			return part;
	}
	COUNT(lost.inodes_full, 1);
	return NT_NO_ROOM;
}

/* NULL if there is no room. */
static __always_inline void *chunk_make(enum nt_family family, __u64 key)
{
	int part = chunk_add(family, key);

	return part < 0 ? NULL : chunk_in(family, (__u32)part, key);
}
