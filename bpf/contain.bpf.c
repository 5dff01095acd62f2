/*
 * Refuses new inodes to the tasks of a capped holder, with EDQUOT. Of the security hooks,
 * inode_init_security alone sees every kind of create, and under overlayfs the real filesystem.
 */
#include "cap_excess.h"

#define EDQUOT	  122
#define S_IFMT	  0170000
#define S_IFDIR	  0040000
#define S_IFCHR	  0020000
#define MAX_DEPTH 32

#define FREE_BITS  10
#define SERIAL_BIT 40

/* The self-test's own filesystem, on which every create is refused. */
volatile __u32 test_dev SEC(".data") = 0;

/* Cgroups that were found to have no cap, each with the newest cap's serial at the time. */
__u64 uncapped[1 << FREE_BITS];

/* CRI-O's monitor has a cgroup beside the containers', and writes their logs. */
static __always_inline bool is_conmon(struct cgroup *cgroup)
{
	static const char wanted[8] __attribute__((aligned(8))) = "crio-con";
	__u64 start = 0;

	bpf_probe_read_kernel(&start, sizeof(start), BPF_CORE_READ(cgroup, kn, name));
	return start == *(const __u64 *)wanted;
}

/* The id under which nt_caps has the cap of a cgroup's tasks, or 0. The root never has one. */
static __always_inline __u64 cap_find(struct cgroup *cgroup)
{
	struct cgroup *child = NULL;

	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		struct cgroup_subsys_state *parent = cgroup->self.parent;
		__u64 id = cgroup->kn->id;
		const struct nt_cap *cap;

		if (!parent)
			break;
		cap = bpf_map_lookup_elem(&nt_caps, &id);
		if (cap && (!depth || cap->pod_uid[0]))
			return depth && is_conmon(child) ? 0 : id;
		child = cgroup;
		cgroup = parent->cgroup;
	}
	return 0;
}

/*
 * To delete a file of the image, overlayfs makes a whiteout and copies the directories above it, in
 * its work directory, which has no permissions, under names that start with #. The image's size
 * bounds how many there can be.
 */
static __always_inline bool is_overlay_upkeep(struct inode *inode, struct inode *dir,
					      const struct qstr *name)
{
	__u32 mode = inode->i_mode;
	char first = 0;

	if (!name || dir->i_mode != S_IFDIR || ((mode & S_IFMT) != S_IFDIR && mode != S_IFCHR))
		return false;
	bpf_probe_read_kernel(&first, sizeof(first), BPF_CORE_READ(name, name));
	return first == '#';
}

/*
 * A runtime makes the mount points from inside the container's cgroup and mount namespace. Until it
 * runs the container's program, its executable is from another namespace.
 */
static __always_inline bool is_container_start(const struct create *create)
{
	struct task_struct *task = current_task();
	struct vfsmount *mount = BPF_CORE_READ(task, mm, exe_file, f_path.mnt);
	const struct nt_cgroup *cgroup = cgroup_get(create->cgroup_id);
	struct mount *whole;

	if (!mount ||
	    (cgroup && cgroup->inodes_created[0] + cgroup->inodes_created[1] >= NT_START_RESERVE))
		return false;
	whole = CONTAINER_OF(mount, struct mount, mnt);
	return BPF_CORE_READ(whole, mnt_ns) != BPF_CORE_READ(task, nsproxy, mnt_ns);
}

__noinline int create_is_refused(const struct create *create, __u64 cap_id)
{
	struct nt_cap_control *control = cap_control_get();
	struct nt_cap *cap = bpf_map_lookup_elem(&nt_caps, &cap_id);
	__u64 serial, holder, now_ns;
	enum excess excess;

	if (!create || !control || !cap)
		return false;
	serial = READ_ONCE(cap->serial);
	excess = cap_excess(cap, create);
	if (!excess || (cap->pod_uid[0] && is_container_start(create)))
		return false;
	holder = cap->holder;
	now_ns = bpf_ktime_get_ns();
	/* The memory of an entry that is replaced can at once be another cgroup's. */
	cap = bpf_map_lookup_elem(&nt_caps, &cap_id);
	if (!cap || cap->serial != serial || now_ns >= READ_ONCE(control->deadline_ns))
		return false;
	refusal_count(control, holder, create->fs, excess, now_ns);
	return true;
}

static __always_inline bool is_refused(struct inode *inode, struct inode *dir,
				       const struct qstr *name)
{
	const struct nt_cap_control *control = cap_control_get();
	struct task_struct *task;
	struct cgroup *cgroup;
	struct create create;
	__u64 id, tag, cap_id, *known;
	int fs;

	if (!inode || !dir || !control)
		return false;
	if (test_dev && test_dev == dir->i_sb->s_dev)
		return true;
	if (!READ_ONCE(control->count))
		return false;
	task = bpf_get_current_task_btf();
	cgroup = task->cgroups->dfl_cgrp;
	id = cgroup->kn->id;
	tag = id ^ READ_ONCE(control->serial) << SERIAL_BIT;
	known = &uncapped[spread(id, FREE_BITS)];
	if (READ_ONCE(*known) == tag)
		return false;
	fs = fs_of(dir->i_sb->s_dev);
	if (fs < 0)
		return false;
	cap_id = cap_find(cgroup);
	if (!cap_id) {
		*known = tag;
		return false;
	}
	/* Overlayfs acts with the credentials of whoever mounted it. */
	create = (struct create){ inode->i_ino, dir->i_ino, id, (__u32)fs,
				  task->cred != task->real_cred };
	if (create.by_overlay && is_overlay_upkeep(inode, dir, name))
		return false;
	return create_is_refused(&create, cap_id);
}

/* A program can be attached to a hook only once, so each backup is one of its own. */
#define GATE(section, name)                                                                        \
	SEC(section)                                                                               \
	int name(__u64 *args)                                                                      \
	{                                                                                          \
		if (!is_refused((void *)args[0], (void *)args[1], (void *)args[2]))                \
			return 0;                                                                  \
		asm volatile(""); /* the verifier cannot bound a result that is computed */        \
		return -EDQUOT;                                                                    \
	}

#define GATES(copy)                                                                                \
	GATE("lsm/inode_init_security", nt_cap_lsm_##copy)                                         \
	GATE("fmod_ret/security_inode_init_security", nt_cap_ret_##copy)

GATES(0)
GATES(1)
GATES(2)
GATES(3)
GATES(4)
GATES(5)
GATES(6)
GATES(7)
