/* Kernels that no guest has: their symbols and securityfs are files in a directory. */
#include "host/kernel_traits.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "check.h"

#define SECURITY "0 T security_inode_init_security\n"
#define BPF_LSM	 "0 T __pfx_bpf_lsm_inode_init_security\n0 T bpf_lsm_inode_init_security\n"
#define EXT4	 "0 t ext4_create\t[ext4]\n"
#define ALL	 SECURITY BPF_LSM EXT4 "0 t ext4_initxattrs.llvm.42\t[ext4]\n"

static const struct traits_case {
	const char *name;
	const char *files[3]; /* kallsyms, lsm and lockdown; NULL if absent */
	const char *obstacle;
	bool is_old_arm64, lacks_ext4_security;
} cases[] = {
	{ "all is there",
	  { ALL, "yama,bpf", "none [integrity] confidentiality\n" },
	  .obstacle = NULL },
	{ "nothing can be read", { NULL }, .obstacle = NULL },
	{ "no ext4 at all", { SECURITY BPF_LSM }, .obstacle = NULL },
	{ "ext4 calls no hook", { SECURITY BPF_LSM EXT4 }, .lacks_ext4_security = true },
	{ "bpf is not active", { ALL, "yama,apparmor" }, .obstacle = "lsm=yama,apparmor,bpf" },
	{ "no BPF LSM", { SECURITY, "yama" }, .obstacle = "has no BPF LSM" },
	{ "no LSMs", { "0 T _text\n" }, .obstacle = "CONFIG_SECURITY=y" },
	{ "an old arm64", { ALL, "yama" }, "Linux 6.4", .is_old_arm64 = true },
	{ "lockdown",
	  { ALL, "yama", "none integrity [confidentiality]\n" },
	  .obstacle = "lockdown=" },
};

static void check_case(void **state)
{
	static const char *const dirs[] = { "proc", "sys", "sys/kernel", "sys/kernel/security" };
	static const char *const files[] = { "proc/kallsyms", "sys/kernel/security/lsm",
					     "sys/kernel/security/lockdown" };
	const struct traits_case *row = *state;
	char root[] = "/tmp/traits.XXXXXX";
	AUTO(close_fd) int root_fd = open(mkdtemp(root), O_PATH | O_CLOEXEC);
	AUTO(free_memory) char *obstacle = NULL;
	struct kernel_traits traits;

	for (size_t i = 0; i < ARRAY_SIZE(dirs); i++)
		assert_int_equal(mkdirat(root_fd, dirs[i], 0700), 0);
	for (size_t i = 0; i < ARRAY_SIZE(files) && row->files[i]; i++) {
		AUTO(close_fd)
		int fd = openat(root_fd, files[i], O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

		assert_true(dprintf(fd, "%s", row->files[i]) > 0);
	}
	traits = kernel_traits_read(root);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		unlinkat(root_fd, files[i], 0);
	for (size_t i = ARRAY_SIZE(dirs); i-- > 0;)
		unlinkat(root_fd, dirs[i], AT_REMOVEDIR);
	rmdir(root);

	obstacle = kernel_traits_obstacle(&traits, row->is_old_arm64);
	if (row->obstacle ? !obstacle || !strstr(obstacle, row->obstacle) : obstacle != NULL)
		fail_msg("the obstacle is: %s", obstacle ?: "none");
	assert_int_equal(traits.lacks_ext4_security, row->lacks_ext4_security);
}

int main(void)
{
	return RUN_TABLE(cases, check_case);
}
