#include "kernel/isolation.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "kernel/node.h"

static void bind_into(const struct test_pod *pod, const char *source, const char *target)
{
	MUST(mount(source, text("%s/%s", pod->root, target), NULL, MS_BIND | MS_REC, NULL));
}

void container_run(const void *argument)
{
	const struct container_spec *spec = argument;
	const char *there =
		text("/proc/%d/%s", spec->host, spec->enters_namespace ? "ns/mnt" : "root");
	int other = spec->host ? MUST(open(there, O_RDONLY)) : -1;

	MUST(unshare(CLONE_NEWNS));
	bind_into(spec->pod, text("%s/etc-hosts", spec->pod->dir), "etc/0");
	if (spec->name)
		bind_into(spec->pod, text("%s/containers/%s/0", spec->pod->dir, spec->name),
			  "etc/1");
	if (spec->volume) {
		make_dirs(text("%s/data", spec->pod->root));
		if (spec->nested) {
			make_dirs(text("%s/sub", spec->pod->empty_dir));
			bind_into(spec->pod, spec->pod->empty_dir, "data");
		}
		bind_into(spec->pod, spec->volume, spec->nested ? "data/sub" : "data");
	}
	if (spec->read_only)
		MUST(mount(NULL, text("%s/data", spec->pod->root), NULL,
			   MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
	MUST(chdir(spec->pod->root));
	MUST(syscall(SYS_pivot_root, ".", "."));
	MUST(umount2(".", MNT_DETACH));
	if (spec->enters_namespace)
		MUST(setns(other, CLONE_NEWNS));
	else if (spec->host)
		MUST(fchdir(other) ?: chroot("."));
	raise(SIGSTOP);
}

void container_start_isolated(struct test_pod *pod, const struct runtime *runtime,
			      struct container_spec spec)
{
	spec.pod = pod;
	if (spec.name)
		make_files(text("%s/containers/%s", pod->dir, spec.name), 1);
	container_mount(pod, runtime);
	pod->process = task_start(pod->container, container_run, &spec);
	task_await_rest(pod->process);
}
