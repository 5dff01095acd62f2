/* Inside a volume, a cgroup's inodes have a slot of their own: see abi/volume_maps.h. */
#pragma once

#include "owners.h"

/* The own slot of the volume that `slot` is a part of, or 0. */
static __always_inline __u32 volume_of(__u32 slot)
{
	struct nt_within *within = within_get();

	/* The compiler would drop the bound that the verifier needs. */
	asm volatile("" : "+r"(slot));
	return within ? READ_ONCE(within->volume[slot % NT_OWNERS]) : 0;
}

/* A cgroup's share of a volume, or 0 if there is no room for one. That loses no event. */
__noinline int share_claim(__u32 volume, __u64 cgroup_id)
{
	struct nt_share_key key = { cgroup_id, volume };
	__u32 *found = bpf_map_lookup_elem(&nt_shares, &key), slot;
	struct nt_within *within = within_get();
	struct nt_owner *owner;

	if (found)
		return (int)*found;
	slot = slot_claim(cgroup_id);
	owner = owner_get(slot);
	if (!slot || !owner || !within)
		return 0;
	/* First, so that whoever finds the share also finds its volume. */
	within->volume[slot] = (__u16)volume;
	if (bpf_map_update_elem(&nt_shares, &key, &(__u32){ slot }, BPF_NOEXIST) == 0) {
		COUNT(owner_epoch, 1);
		return (int)slot;
	}
	within->volume[slot] = 0;
	__sync_lock_test_and_set(&owner->cgroup_id, NT_OWNER_FREE);
	found = bpf_map_lookup_elem(&nt_shares, &key);
	return found ? (int)*found : 0;
}

/* The slot for what a cgroup writes beside, or in, something that `neighbor` owns. */
static __always_inline __u32 writer_slot(struct nt_cgroup *cgroup, __u64 id, __u32 neighbor)
{
	__u32 volume = volume_of(neighbor), share = volume ? (__u32)share_claim(volume, id) : 0;

	return share ?: cgroup->owner ?: (__u32)cgroup_claim_owner(id);
}

/* Where what `had` owns belongs once it is known to be in a volume. Its writer keeps it. */
static __always_inline __u32 slot_in_volume(__u32 volume, __u32 had)
{
	struct nt_owner *owner = had ? owner_get(had) : NULL;
	__u64 cgroup_id = owner ? owner->cgroup_id : NT_OWNER_VOLUME;

	if (cgroup_id == NT_OWNER_VOLUME)
		return volume;
	if (cgroup_id == NT_OWNER_DIRECTORY || volume_of(had) == volume)
		return had;
	return (__u32)share_claim(volume, cgroup_id) ?: had;
}
