/*
 * Programs that are never attached: the agent calls them through BPF_PROG_TEST_RUN. That gives it
 * the same compare-and-swap as the events have, and makes each step one system call, which a
 * kill -9 cannot cut in half. user/kernel/map_calls.h describes them.
 */
#include "abi/record_rows.h"
#include "agent_map.h"
#include "dir_map.h"
#include "sample_names.h"
#include "take.h"
#include "wait_maps.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_VOLUMES);
	__type(key, __u32);
	__type(value, struct nt_volume);
} nt_volumes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PROBE_USERS);
	__type(key, __u32);
	__type(value, struct nt_probe);
} nt_probe SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct nt_unlinked);
} nt_unlinked SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct nt_folder);
} nt_folder SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_KEEPINGS);
	__type(key, __u32);
	__type(value, struct nt_keeping);
} nt_keepings SEC(".maps");

/* No program uses these. */
AGENT_MAP(nt_loans, nt_loan, NT_LOANS);
AGENT_MAP(nt_kept_samples, nt_kept_sample, NT_KEPT_SAMPLES);
AGENT_MAP(nt_record, nt_track, NT_TRACKS);
AGENT_MAP(nt_gauges, nt_gauge, NT_GAUGES);
AGENT_MAP(nt_departures, nt_departure, NT_DEPARTURES);
AGENT_MAP(nt_backoffs, nt_backoff, NT_DEPARTURES);

/* These take no size. The objects that count bytes have their own. */
__noinline int take_file(__u32 fs, __u64 inode, __u32 taker, __s64 recent_s)
{
	return take(fs, (void *)inode, taker, recent_s, NULL);
}

SEC("raw_tp")
int nt_take(__u64 *args)
{
	return take_by_descriptors(args, NULL);
}

SEC("raw_tp")
int nt_adopt(__u64 *args)
{
	return adopt_by_descriptor(args, NULL);
}

SEC("raw_tp")
int nt_owner_of(__u64 *args)
{
	return (int)inode_owner((__u32)args[0], args[1]);
}

static __always_inline __u64 entry_read(__u32 fs, __u64 ino)
{
	__u64 id = entry_id(fs, ino, false);
	__u64 entry = entry_edit(id, ANY_OWNER, SAME_OWNER, SAME_SIZE, 0);

	if (entry_has_large(entry))
		entry = entry_edit(id | NT_KEY_LARGE, ANY_OWNER, SAME_OWNER, SAME_SIZE, 0);
	return entry;
}

SEC("raw_tp")
int nt_size_of(__u64 *args)
{
	__u64 entry = entry_read((__u32)args[0], args[1]);

	if (entry == ENTRY_FAILED ||
	    (entry_owner(entry) != args[2] && volume_of(entry_owner(entry)) != args[2]))
		return 0;
	return (int)at_most_bits(used_kib(entry), 31);
}

SEC("raw_tp")
int nt_inspect(__u64 *args)
{
	struct dentry *dentry = fd_real_dentry(args[0]);
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	int fs = fs_of_inode(inode, NULL);
	__u64 ino = BPF_CORE_READ(inode, i_ino), entry;
	struct nt_unlinked *file;
	__u32 zero = 0;

	file = bpf_map_lookup_elem(&nt_unlinked, &zero);
	if (!file || fs < 0 || BPF_CORE_READ(inode, i_nlink))
		return NT_NOT_COUNTED;
	entry = entry_read((__u32)fs, ino);
	if (entry == ENTRY_FAILED)
		return NT_LOST;
	file->ino = ino;
	file->fs = (__u32)fs;
	file->kib = used_kib(entry);
	file->size_owner = entry_owner(entry);
	file->inode_owner = inode_owner((__u32)fs, ino);
	file->directory_owner = (__u32)ancestor_owner((__u32)fs, (__u64)dentry);
	return 0;
}

SEC("raw_tp")
int nt_move(__u64 *args)
{
	__u32 fs = (__u32)args[0], from = (__u32)args[2], to = (__u32)args[3];
	int had = inode_give(fs, args[1], from, to, NULL);

	if (had != (int)from)
		return had;
	owner_note_move(fs, args[1], from, to);
	size_give(fs, args[1], from, to, SIZE_MOVES);
	return had;
}

SEC("raw_tp")
int nt_move_size(__u64 *args)
{
	size_give((__u32)args[0], args[1], (__u32)args[2], (__u32)args[3], SIZE_MOVES);
	large_follow((__u32)args[0], args[1], SAME_SIZE, SIZE_MOVES); /* it may be left over */
	return 0;
}

/* The other half of chunk_hold(). */
SEC("raw_tp")
int nt_reap(__u64 *args)
{
	struct nt_control *control = control_get();
	__u64 key = args[0], owners = 0;
	enum nt_family family = (__u32)args[2];
	void *map = part_get(family, (__u32)args[1]);
	struct nt_chunk *chunk;
	bool reaped = false;

	if (!map)
		return false;
	chunk = bpf_map_lookup_elem(map, &key);
	if (!control || !chunk)
		return false;
	for (__u32 i = 0; i < sizeof(*chunk) / sizeof(owners); i++)
		owners |= READ_ONCE(((__u64 *)chunk)[i]);
	if (owners)
		return false;

	__sync_lock_test_and_set(&control->closing, key + 1);
	if (!__sync_val_compare_and_swap(sweep_gate(control, key), 0, 0))
		reaped = bpf_map_delete_elem(map, &key) == 0;
	__sync_lock_test_and_set(&control->closing, 0);
	if (reaped)
		chunks_count(family, -1);
	return reaped;
}

SEC("raw_tp")
int nt_claim(__u64 *args)
{
	return cgroup_claim_owner(args[0]);
}

SEC("raw_tp")
int nt_share(__u64 *args)
{
	return share_claim((__u32)args[0], args[1]);
}

/* Frees a slot, unless an inode or a size names it. */
static __always_inline bool slot_release(__u32 slot)
{
	struct nt_owner *owner = owner_get(slot);
	struct nt_owner_bytes *bytes = owner_bytes_get(slot);
	struct nt_within *within = within_get();

	if (!owner || owner->inodes_live[0] || owner->inodes_live[1] || !bytes ||
	    bytes->entries[0] || bytes->entries[1] || !within)
		return false;
	for (__u32 fs = 0; fs < NT_FILESYSTEMS; fs++) {
		owner->inodes_moved[fs] = 0;
		bytes->kib_written[fs] = bytes->kib_freed[fs] = 0;
	}
	within->volume[slot % NT_OWNERS] = 0;
	__sync_lock_test_and_set(&owner->cgroup_id, NT_OWNER_FREE);
	return true;
}

SEC("raw_tp")
int nt_release(__u64 *args)
{
	__u32 slot = (__u32)args[0];
	struct nt_owner *owner = owner_get(slot);
	struct nt_share_key key = { owner ? owner->cgroup_id : 0, volume_of(slot) };

	if (!slot_release(slot))
		return false;
	if (key.cgroup_id == NT_OWNER_VOLUME)
		bpf_map_delete_elem(&nt_volumes, &slot);
	else
		bpf_map_delete_elem(&nt_shares, &key);
	return true;
}

SEC("raw_tp")
int nt_fold(__u64 *args)
{
	__u64 id = args[0], expected_cpu_ns = args[2], pending_ns = args[3];
	struct nt_cgroup *ended = cgroup_get(id), *heir = cgroup_get(args[1]);

	/* If cpu_ns has moved, it now holds some of what the caller saw as pending. */
	if (!ended || ended->cpu_ns != expected_cpu_ns || !slot_release(ended->owner))
		return false;

	if (heir)
		heir->ended_cpu_ns += expected_cpu_ns + pending_ns + ended->ended_cpu_ns;
	for (__u32 fs = 0; heir && fs < NT_FILESYSTEMS; fs++)
		heir->ended_inodes_created[fs] +=
			ended->inodes_created[fs] + ended->ended_inodes_created[fs];
	wait_fold(id, args[1]);
	bpf_map_delete_elem(&nt_cgroups, &id);
	return true;
}

SEC("raw_tp")
int nt_times_waits(__u64 *args)
{
	(void)args;
	return kernel_times_waits();
}

SEC("raw_tp")
int nt_forget(__u64 *args)
{
	struct nt_cgroup *cgroup = cgroup_get(args[0]);
	__u64 fs = args[1] % NT_FILESYSTEMS;

	if (cgroup) {
		cgroup->inodes_created[fs] = 0;
		cgroup->inodes_live[fs] = 0;
		cgroup->ended_inodes_created[fs] = 0;
	}
	return 0;
}

SEC("raw_tp")
int nt_identify(__u64 *args)
{
	struct dentry *dentry = fd_dentry(args[0]);
	struct super_block *sb = BPF_CORE_READ(dentry, d_inode, i_sb);
	__u64 parts[4] = { 0, 0, (__u64)BPF_CORE_READ(sb, s_root), (__u64)sb };
	struct nt_probe *probe;
	__u32 user = (__u32)args[1];

	probe = bpf_map_lookup_elem(&nt_probe, &user);
	if (!probe)
		return NT_NOT_COUNTED;

	/* The UUID tells filesystems apart, and the addresses tell mounts of one apart. */
	bpf_core_read(parts, sizeof(uuid_t), &sb->s_uuid);
	probe->identity = 0;
	for (int i = 0; i < 4; i++) {
		probe->identity = (probe->identity ^ parts[i]) * 0x9e3779b97f4a7c15ULL;
		probe->identity ^= probe->identity >> 29;
	}
	probe->identity |= 1;
	probe->dev = BPF_CORE_READ(sb, s_dev);
	probe->lazytime = BPF_CORE_READ(sb, s_flags) & SB_LAZYTIME;
	probe->caller_cgroup_id = bpf_get_current_cgroup_id();
	bpf_probe_read_kernel_str(probe->type, sizeof(probe->type),
				  BPF_CORE_READ(sb, s_type, name));
	return 0;
}

SEC("raw_tp")
int nt_lower_of(__u64 *args)
{
	struct dentry *overlay = fd_dentry(args[0]), *store = fd_dentry(args[2]);
	struct dentry *lower = overlay_lower(BPF_CORE_READ(overlay, d_inode, i_sb), (__u32)args[1]);
	struct dentry *folder = BPF_CORE_READ(lower, d_parent);
	struct nt_folder *found;
	__u32 zero = 0;

	found = bpf_map_lookup_elem(&nt_folder, &zero);
	if (!found || !lower || folder == store || BPF_CORE_READ(folder, d_parent) != store)
		return false;
	return bpf_probe_read_kernel_str(found->name, sizeof(found->name),
					 BPF_CORE_READ(folder, d_name.name)) > 0;
}

SEC("raw_tp")
int nt_locate(__u64 *args)
{
	return names_read((__u32)args[0], args[1], args[2]);
}
