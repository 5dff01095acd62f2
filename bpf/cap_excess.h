/*
 * Whether one more inode would exceed a cap. It is compared with the counts themselves, so a delete
 * gives room back at once, and any number of programs may ask about the same create.
 */
#pragma once

#include "abi/cap_rows.h"
#include "dir_map.h"
#include "volume_slots.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_CAPS);
	__type(key, __u64);
	__type(value, struct nt_cap);
} nt_caps SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_CAPS);
	__type(key, __u64);
	__type(value, struct nt_refusals);
} nt_refusals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct nt_cap_control);
} nt_cap_control SEC(".maps");

#define UNLISTED_MAX 16

struct create {
	__u64 ino, dir_ino;
	__u64 cgroup_id; /* of the task */
	__u32 fs;
	bool by_overlay;
};

enum excess {
	EXCESS_NONE,
	EXCESS_LIMIT,
	EXCESS_PRESSURE,
};

struct sums {
	__s64 live; /* own, on both filesystems */
	__u32 net[2];
};

static __always_inline struct nt_cap_control *cap_control_get(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&nt_cap_control, &zero);
}

/* As inode_created() would choose it, but 0 if that has yet to be claimed. */
static __always_inline __u32 writer_slot_find(__u64 cgroup_id, __u32 volume)
{
	struct nt_share_key key = { cgroup_id, volume };
	__u32 *share = volume ? bpf_map_lookup_elem(&nt_shares, &key) : NULL;
	struct nt_cgroup *cgroup = volume ? NULL : cgroup_get(cgroup_id);

	return share ? *share : cgroup ? cgroup->owner : 0;
}

/* By masks, since each branch in the loop around it would double the verifier's work. */
static __always_inline void sums_add(struct sums *sums, const struct nt_owner *owner, __u32 fs,
				     __u32 parts)
{
	__u32 net = (__u32)owner->inodes_live[fs] - (__u32)owner->inodes_moved[fs];
	__u32 own = -(parts & 1), elsewhere = -(parts >> 1 & 1);

	asm volatile("" : "+r"(own), "+r"(elsewhere));
	sums->live += (__s32)((__u32)(owner->inodes_live[0] + owner->inodes_live[1]) & own);
	sums->net[0] += net & own;
	sums->net[1] += net & elsewhere;
}

/* Returns the parts that `target` is listed for, or 0. */
static __always_inline __u32 sums_read(const struct nt_cap *cap, __u32 fs, __u32 target,
				       struct sums *sums)
{
	__u32 listed = 0;

	for (__u32 i = 0; i < NT_CAP_SLOTS; i++) {
		struct nt_cap_slot each = cap->slots[i];
		const struct nt_owner *owner = owner_get(each.slot);
		__u32 match = (each.slot ^ target) - 1; /* all ones at the top if they are equal */

		if (!each.slot || !owner)
			break;
		asm volatile("" : "+r"(match));
		listed |= each.parts & match >> 16;
		sums_add(sums, owner, fs, each.parts);
	}
	return listed;
}

/* The agent lists a directory a moment after it has claimed it. */
static __always_inline bool is_pods_directory(const struct nt_cap *cap, __u32 slot)
{
	const struct nt_dir *dir = bpf_map_lookup_elem(&nt_dirs, &slot);
	const __u64 *uid = (const __u64 *)cap->pod_uid;

	if (!dir || dir->state == NT_DIR_SUPERSEDED || !uid[0])
		return false;
	for (__u32 i = 0; i < sizeof(cap->pod_uid) / sizeof(*uid); i++)
		if (((const __u64 *)dir->pod_uid)[i] != uid[i])
			return false;
	return true;
}

/* Containers that start together must see each other's layers before the agent has listed them. */
static __always_inline void cap_list_container(struct nt_cap *cap, __u32 slot)
{
	__u32 entry = slot | NT_CAP_EITHER << 16; /* little-endian */

	for (__u64 i = 0, at = cap->slot_count; i < UNLISTED_MAX && at < NT_CAP_SLOTS; i++, at++) {
		__u32 *place, had;

		asm volatile("" : "+r"(at));
		place = (__u32 *)&cap->slots[at % NT_CAP_SLOTS];
		had = __sync_val_compare_and_swap(place, 0, entry);
		if (!had || had == entry)
			return;
	}
}

/* XFS has counted the new inode by now, and ext4 has not. */
static __always_inline bool is_past(__s64 over, const struct create *create, __u32 target)
{
	return over > 0 ||
	       (over == 0 && (!target || inode_owner(create->fs, create->ino) != target));
}

static __always_inline enum excess cap_excess(struct nt_cap *cap, const struct create *create)
{
	__u32 fs = create->fs % NT_FILESYSTEMS, parent = inode_owner(fs, create->dir_ino);
	bool in_directory = is_directory_slot(parent);
	__u32 volume = in_directory ? 0 : volume_of(parent);
	__u32 target = in_directory ? parent : writer_slot_find(create->cgroup_id, volume);
	struct sums sums = {};
	__u32 parts = sums_read(cap, fs, target, &sums);
	bool own;

	if (!parts) {
		const struct nt_owner *owner = owner_get(target);

		/* What it writes into another pod's directory counts for that pod. */
		if (!owner || (in_directory && !is_pods_directory(cap, target)))
			return EXCESS_NONE;
		parts = in_directory		     ? NT_CAP_OWN
			: volume || !cap->pod_uid[0] ? NT_CAP_ELSEWHERE
						     : NT_CAP_EITHER;
		sums_add(&sums, owner, fs, parts);
		if (target && parts == NT_CAP_EITHER && create->by_overlay)
			cap_list_container(cap, target);
	}
	own = parts == NT_CAP_OWN || (parts == NT_CAP_EITHER && create->by_overlay);

	if (own && cap->limit &&
	    is_past(sums.live - (__s64)cap->limit - cap->doubt, create, target))
		return EXCESS_LIMIT;
	if (cap->bound[fs] & (own ? NT_CAP_OWN : NT_CAP_ELSEWHERE) &&
	    is_past((__s32)(own ? sums.net[0] - cap->most_net[fs][0]
				: sums.net[1] - cap->most_net[fs][1]),
		    create, target))
		return EXCESS_PRESSURE;
	return EXCESS_NONE;
}

static __always_inline void refusal_count(struct nt_cap_control *control, __u64 holder, __u32 fs,
					  enum excess excess, __u64 now_ns)
{
	struct nt_refusals none = {}, *refusals = bpf_map_lookup_elem(&nt_refusals, &holder);

	if (!refusals) {
		bpf_map_update_elem(&nt_refusals, &holder, &none, BPF_NOEXIST);
		refusals = bpf_map_lookup_elem(&nt_refusals, &holder);
	}
	if (!refusals)
		return;
	if (excess == EXCESS_LIMIT)
		__sync_fetch_and_add(&refusals->for_limit, 1);
	else
		__sync_fetch_and_add(&refusals->for_pressure[fs % NT_FILESYSTEMS], 1);
	refusals->last_ns = now_ns;
	__sync_fetch_and_add(&control->refusals, 1);
}
