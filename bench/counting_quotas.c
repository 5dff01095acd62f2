/*
 * What a file costs with nodetally, beside what it costs under ext4's project quotas, which the
 * kubelet can use to measure an emptyDir. Two filesystems differ only in the quota. Under -icount,
 * 1 ns is 1 instruction, of any task of the guest.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/quota.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "counting.h"

#define FILES	   40
#define FILE_BYTES (4 * KIB)
#define ROUNDS	   5
#define SAMPLES	   5
#define PROJECT	   1048577 /* the kubelet's first */

/* What is measured next. */
static int dir;
static const struct work {
	const char *name;
	bool writes, syncs;
} * work, works[] = {
	{ "empty", false, false },
	{ "4 KiB", true, false },
	{ "4 KiB, written back", true, true },
};

static void files_make(void)
{
	for (int i = 0; i < FILES; i++) {
		AUTO(close_fd) int fd = MUST(openat(dir, text("%d", i), O_WRONLY | O_CREAT, 0644));

		if (work->writes)
			write_bytes(fd, FILE_BYTES);
	}
	if (work->syncs)
		MUST(syncfs(dir));
}

static void files_remove(void)
{
	for (int i = 0; i < FILES; i++)
		MUST(unlinkat(dir, text("%d", i), 0));
}

static double file_ns(void)
{
	double started = now_ns();

	files_make();
	files_remove();
	return (now_ns() - started) / FILES;
}

static int project_open(const char *path)
{
	struct fsxattr attributes;
	int fd;

	make_dirs(path);
	fd = MUST(open(path, O_RDONLY | O_DIRECTORY));
	MUST(ioctl(fd, FS_IOC_FSGETXATTR, &attributes));
	attributes.fsx_projid = PROJECT;
	attributes.fsx_xflags |= FS_XFLAG_PROJINHERIT;
	MUST(ioctl(fd, FS_IOC_FSSETXATTR, &attributes));
	return fd;
}

static long quota_get(unsigned type, unsigned id, struct if_dqblk *quota)
{
	return syscall(SYS_quotactl_fd, dir, QCMD((unsigned)Q_GETQUOTA, type), id, quota);
}

static void prove_quota_counts(const char *path)
{
	struct if_dqblk quota;

	/* These would make the peer slower than it need be. */
	assert_int_equal(quota_get(USRQUOTA, 0, &quota), -1);
	assert_int_equal(quota_get(GRPQUOTA, 0, &quota), -1);
	files_make();
	MUST(quota_get(PRJQUOTA, PROJECT, &quota));
	assert_int_equal(quota.dqb_curinodes, inodes_under(path));
	assert_int_equal(quota.dqb_curspace, bytes_under(path));
	printf("the project has %llu inodes and %llu bytes, as a walk does\n", quota.dqb_curinodes,
	       quota.dqb_curspace);
	files_remove();
}

static void prove_programs_count(void)
{
	struct programs cheap = cheap_programs(), links;
	const volatile struct nt_owner *owners = owners_map();
	int64_t gained = 0;

	programs_attach(&cheap, &links);
	for (size_t slot = 0; slot < NT_OWNERS; slot++)
		gained -= owners[slot].inodes_live[0];
	files_make();
	for (size_t slot = 0; slot < NT_OWNERS; slot++)
		gained += owners[slot].inodes_live[0];
	assert_int_equal(gained, FILES);
	printf("nodetally has counted %" PRId64 " new inodes of %d\n", gained, FILES);
	files_remove();
	programs_detach(&links);
}

static void print_work(int plain_dir, int project_dir)
{
	const struct programs none = {}, cheap = cheap_programs();
	struct {
		int dir;
		const struct programs *programs;
		double ns[ROUNDS];
	} sides[] = { { .dir = plain_dir, .programs = &none },
		      { .dir = project_dir, .programs = &none },
		      { .dir = plain_dir, .programs = &cheap },
		      { .dir = plain_dir, .programs = &taken } };
	double plain, quota;

	for (size_t round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
			dir = sides[i].dir;
			sides[i].ns[round] = median_with(sides[i].programs, file_ns, SAMPLES);
		}
	}
	plain = quantile(sides[0].ns, ROUNDS, 2);
	quota = quantile(sides[1].ns, ROUNDS, 2);
	printf("%-20s %8.0f", work->name, plain);
	for (size_t i = 1; i < ARRAY_SIZE(sides); i++) {
		double ns = quantile(sides[i].ns, ROUNDS, 2);

		printf("   %+6.0f %+5.1f%% %5.3f", ns - plain, 100 * (ns - plain) / plain,
		       ns / quota);
	}
	printf("\n");
}

int against_quotas(const char *type)
{
	const char *project = "quotas/lib/kubelet/pods/uid/volumes/kubernetes.io~empty-dir/scratch";
	AUTO(close_fd) int plain_dir = -1, project_dir = -1;

	prepare(type);
	disk_mount_with_quotas("quotas");
	plain_dir = MUST(open(pod.empty_dir, O_RDONLY | O_DIRECTORY));
	project_dir = project_open(project);
	take_programs_from_agent(HOOKS_EXACT);
	bind_to_one_cpu();

	work = &works[ARRAY_SIZE(works) - 1];
	dir = project_dir;
	prove_quota_counts(project);
	dir = plain_dir;
	prove_programs_count();

	printf("The guest's ns to make and delete a file: on plain ext4, and then how many more, and the\n"
	       "whole as a multiple of that under quotas. The target is 1 at most.\n");
	printf("%-20s %8s   %20s   %20s   %20s\n", "file", "ext4", "project quotas", "nodetally",
	       "with exact hooks");
	for (work = works; work < works + ARRAY_SIZE(works); work++)
		print_work(plain_dir, project_dir);
	return 0;
}
