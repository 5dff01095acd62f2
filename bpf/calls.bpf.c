/*
 * Programs that are never attached: the agent calls them through BPF_PROG_TEST_RUN. That gives it
 * the same compare-and-swap as the events have, and makes each step one system call, which a
 * kill -9 cannot cut in half. user/kernel/map_calls.h describes them.
 */
#include "abi/record_rows.h"
#include "owners.h"

#define ANCESTOR_LIMIT 32

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_OWNERS / 2);
	__type(key, __u32);
	__type(value, struct nt_dir);
} nt_dirs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PROBE_USERS);
	__type(key, __u32);
	__type(value, struct nt_probe);
} nt_probe SEC(".maps");

/* No program uses these. They are declared here so that bpftool knows their fields. */
#define AGENT_MAP(name, row, rows)                                                                 \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_HASH);                                                   \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                              \
		__uint(max_entries, rows);                                                         \
		__type(key, __u64);                                                                \
		__type(value, struct row);                                                         \
	} name SEC(".maps") // NOLINT(bugprone-macro-parentheses)

AGENT_MAP(nt_loans, nt_loan, NT_LOANS);
AGENT_MAP(nt_record, nt_track, NT_TRACKS);
AGENT_MAP(nt_gauges, nt_gauge, NT_GAUGES);
AGENT_MAP(nt_departures, nt_departure, NT_DEPARTURES);
AGENT_MAP(nt_backoffs, nt_backoff, NT_DEPARTURES);

static __always_inline struct dentry *fd_dentry(__u64 fd)
{
	struct task_struct *task = current_task();
	struct file **files = BPF_CORE_READ(task, files, fdt, fd);
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), files + fd);
	return BPF_CORE_READ(file, f_path.dentry);
}

static __always_inline int fs_of_inode(struct inode *inode)
{
	return fs_of(BPF_CORE_READ(inode, i_sb, s_dev));
}

/* With `recent`, an inode that has an owner was made moments ago, and its growth goes with it. */
static __always_inline int take(__u32 fs, __u64 ino, __u32 slot, bool recent)
{
	int had = inode_give(fs, ino, ANY_OWNER, slot, NULL);

	if (had >= 0 && (__u32)had != slot && !(had && recent))
		owner_note_move(fs, ino, (__u32)had, slot);
	if (had == NT_NO_ROOM)
		overflow_note_unwalked(fs, slot);
	return had;
}

SEC("raw_tp")
int nt_take(__u64 *args)
{
	struct dentry *dentry = fd_dentry(args[0]);
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	int fs = fs_of_inode(inode);

	return fs < 0 ? fs : take((__u32)fs, BPF_CORE_READ(inode, i_ino), (__u32)args[1], args[2]);
}

/* An unlinked file keeps its parent dentry, though that may be unlinked too. */
static __always_inline __u32 ancestor_owner(__u32 fs, struct dentry *dentry)
{
	for (int level = 0; level < ANCESTOR_LIMIT; level++) {
		struct inode *dir;

		dentry = BPF_CORE_READ(dentry, d_parent);
		dir = BPF_CORE_READ(dentry, d_inode);
		if (BPF_CORE_READ(dir, i_nlink))
			return inode_directory_owner(fs, BPF_CORE_READ(dir, i_ino));
	}
	return 0;
}

SEC("raw_tp")
int nt_adopt(__u64 *args)
{
	struct dentry *dentry = fd_dentry(args[0]);
	struct dentry *upper = overlay_upper(BPF_CORE_READ(dentry, d_inode));
	struct inode *inode;
	__u32 slot;
	int fs;

	if (upper)
		dentry = upper;
	inode = BPF_CORE_READ(dentry, d_inode);
	fs = fs_of_inode(inode);
	if (fs < 0 || BPF_CORE_READ(inode, i_nlink))
		return NT_NOT_COUNTED;
	slot = ancestor_owner((__u32)fs, dentry);
	return slot ? take((__u32)fs, BPF_CORE_READ(inode, i_ino), slot, args[1]) : NT_NOT_COUNTED;
}

SEC("raw_tp")
int nt_owner_of(__u64 *args)
{
	return (int)inode_owner((__u32)args[0], args[1]);
}

SEC("raw_tp")
int nt_move(__u64 *args)
{
	__u32 fs = (__u32)args[0], from = (__u32)args[2], to = (__u32)args[3];
	int had = inode_give(fs, args[1], from, to, NULL);

	if (had == (int)from)
		owner_note_move(fs, args[1], from, to);
	return had;
}

/* The other half of chunk_hold(). */
SEC("raw_tp")
int nt_reap(__u64 *args)
{
	struct nt_control *control = control_get();
	__u64 key = args[0], owners = 0;
	void *map = part_get((__u32)args[1]);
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
		__sync_fetch_and_add(&control->chunks, -1);
	return reaped;
}

SEC("raw_tp")
int nt_claim(__u64 *args)
{
	return cgroup_claim_owner(args[0]);
}

SEC("raw_tp")
int nt_fold(__u64 *args)
{
	__u64 id = args[0], expected_cpu_ns = args[2], pending_ns = args[3];
	struct nt_cgroup *ended = cgroup_get(id), *heir = cgroup_get(args[1]);
	struct nt_owner *owner = ended ? owner_get(ended->owner) : NULL;

	/* If cpu_ns has moved, it now holds some of what the caller saw as pending. */
	if (!owner || ended->cpu_ns != expected_cpu_ns || owner->inodes_live[0] ||
	    owner->inodes_live[1])
		return false;

	if (heir)
		heir->ended_cpu_ns += expected_cpu_ns + pending_ns + ended->ended_cpu_ns;
	for (int fs = 0; fs < NT_FILESYSTEMS; fs++) {
		if (heir)
			heir->ended_inodes_created[fs] +=
				ended->inodes_created[fs] + ended->ended_inodes_created[fs];
		owner->inodes_moved[fs] = 0;
	}
	__sync_lock_test_and_set(&owner->cgroup_id, NT_OWNER_FREE);
	bpf_map_delete_elem(&nt_cgroups, &id);
	return true;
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
	probe->caller_cgroup_id = bpf_get_current_cgroup_id();
	bpf_probe_read_kernel_str(probe->type, sizeof(probe->type),
				  BPF_CORE_READ(sb, s_type, name));
	return 0;
}
