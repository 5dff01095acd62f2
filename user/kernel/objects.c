#include "kernel/objects.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <linux/capability.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "abi/calls.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"

#include <calls.skel.h>
#include <contain.skel.h>
#include <cpu.skel.h>
#include <ext4.skel.h>
#include <ext4_sizes.skel.h>
#include <history.skel.h>
#include <xfs.skel.h>
#include <xfs_sizes.skel.h>

#define BTF_PATH	 "/sys/kernel/btf/vmlinux"
#define PRIVILEGE_REMEDY "run it as root, or in a privileged container"

static const struct {
	const char *name;
	const void *(*bytes)(size_t *size);
} objects[] = {
	[OBJECT_CPU] = { "cpu", nt_cpu__elf_bytes },
	[OBJECT_EXT4] = { "ext4", nt_ext4__elf_bytes },
	[OBJECT_XFS] = { "xfs", nt_xfs__elf_bytes },
	[OBJECT_CALLS] = { "calls", nt_calls__elf_bytes },
	[OBJECT_EXT4_SIZES] = { "ext4_sizes", nt_ext4_sizes__elf_bytes },
	[OBJECT_XFS_SIZES] = { "xfs_sizes", nt_xfs_sizes__elf_bytes },
	[OBJECT_HISTORY] = { "history", nt_history__elf_bytes },
	[OBJECT_CONTAIN] = { "contain", nt_contain__elf_bytes },
};

const char *object_name(enum object_kind kind)
{
	return objects[kind].name;
}

/* A verifier log is one message of many lines. */
PRINTF(2, 0) static int log_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	char *text, *rest;

	if (level == LIBBPF_DEBUG || vasprintf(&text, format, args) < 0)
		return 0;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		log_debug("%s", line);
	free(text);
	return 0;
}

int object_open(enum object_kind kind, struct bpf_object **out, struct error *error)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = objects[kind].name);
	struct bpf_object *object;
	const void *bytes;
	size_t size;

	libbpf_set_print(log_libbpf);
	bytes = objects[kind].bytes(&size);
	object = bpf_object__open_mem(bytes, size, &options);
	if (!object)
		return error_set(error, -EINVAL,
				 "libbpf cannot read the %s programs: %m; rebuild nodetally",
				 objects[kind].name);
	*out = object;
	return 0;
}

int object_load(struct bpf_object *object, struct error *error)
{
	int r = bpf_object__load(object);

	malloc_trim(0); /* libbpf has just read and freed the kernel's BTF, some 12 MiB */
	if (r == -EPERM)
		return error_set(error, r,
				 "not permitted to load BPF programs; " PRIVILEGE_REMEDY
				 ", on a kernel that is not locked down");
	if (r == -ENOMEM || r == -E2BIG)
		return error_set(
			error, r,
			"no memory for the BPF maps; lower --max-inodes or raise the memory limit");
	if (r == -ESRCH)
		return error_set(
			error, r,
			"the kernel's BTF lacks a tracepoint of the %s programs; use Linux 5.15 or later, with CONFIG_DEBUG_INFO_BTF_MODULES",
			bpf_object__name(object));
	if (r < 0)
		return error_set(
			error, r,
			"the kernel refused the %s programs: %s; use Linux 5.15 or later (5.18 on arm64), and see --log-level=debug",
			bpf_object__name(object), strerror(-r));
	return 0;
}

int objects_check_privileges(struct error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, data) < 0 ||
	    !(data[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN)))
		return error_set(
			error, -EPERM,
			"no privileges: loading BPF programs needs CAP_SYS_ADMIN; " PRIVILEGE_REMEDY);
	return 0;
}

int objects_check_btf(struct error *error)
{
	struct stat st;

	if (stat(BTF_PATH, &st) < 0 || st.st_size == 0)
		return error_set(error, -ENOENT,
				 "the kernel has no BTF at " BTF_PATH
				 "; boot one built with CONFIG_DEBUG_INFO_BTF=y, and mount /sys");
	return 0;
}

int64_t program_misses(int fd)
{
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(fd, &info, &size) == 0 ? (int64_t)info.recursion_misses : 0;
}

bool kernel_preempts_tasks(void)
{
	AUTO(close_file) FILE *file = fopen("/proc/cmdline", "re");
	struct utsname name = {};
	char line[4096] = "";

	uname(&name);
	if (file && fgets(line, sizeof(line), file) && strstr(line, "preempt="))
		return !strstr(line, "preempt=none") && !strstr(line, "preempt=voluntary");
	/* Distributions that can choose at boot did not preempt by default before Linux 7.0. */
	return kernel_at_least(7, 0) ||
	       (strstr(name.version, "PREEMPT") && !strstr(name.version, "PREEMPT_DYNAMIC"));
}

bool kernel_at_least(unsigned major, unsigned minor)
{
	AUTO(free_memory) char *wanted = xasprintf("%u.%u", major, minor);
	struct utsname name;

	return uname(&name) == 0 && strverscmp(name.release, wanted) >= 0;
}

bool kernel_allocates_in_programs(void)
{
	struct btf *btf;
	bool found;

	if (kernel_at_least(6, 1))
		return true;
	btf = btf__parse_raw(BTF_PATH);
	found = btf && btf__find_by_name_kind(btf, "bpf_mem_alloc", BTF_KIND_STRUCT) > 0;
	btf__free(btf);
	return found;
}
