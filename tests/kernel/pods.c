#include "kernel/pods.h"

#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/node.h"

#define SET(field, ...) MUST(snprintf(field, sizeof(field), "%s", text(__VA_ARGS__)))

const struct runtime containerd = {
	"var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots", "fs"
};
const struct runtime cri_o = { "var/lib/containers/storage/overlay", "diff" };
const struct runtime docker = { "var/lib/docker/overlay2", "diff" };

static unsigned serial;

const char *container_id(void)
{
	return text("c0ffee%058x", ++serial);
}

void pod_name(struct test_pod *pod)
{
	*pod = (struct test_pod){};
	SET(pod->uid, "%08x-1b2c-4d3e-8f40-a1b2c3d4e5f6", ++serial);
	SET(pod->cgroup, "/kubepods/burstable/pod%s", pod->uid);
	SET(pod->container, "%s/%s", pod->cgroup, container_id());
}

void pod_make_dirs(struct test_pod *pod)
{
	SET(pod->dir, "var/lib/kubelet/pods/%s", pod->uid);
	SET(pod->empty_dir, "%s/volumes/kubernetes.io~empty-dir/scratch", pod->dir);
	SET(pod->logs, "var/log/pods/default_web_%s", pod->uid);
	make_dirs(pod->empty_dir);
	make_file(text("%s/etc-hosts", pod->dir));
	make_dirs(text("%s/app", pod->logs));
	make_file(text("%s/app/0.log", pod->logs));
}

void pod_create(struct test_pod *pod)
{
	pod_name(pod);
	pod_make_dirs(pod);
	make_dirs(text(CGROUPS "%s", pod->container));
}

static void mount_overlay(const void *argument)
{
	const char *const *target_and_options = argument;

	/* A runtime gives the kernel host paths. */
	MUST(chroot("."));
	MUST(mount("overlay", target_and_options[0], "overlay", 0, target_and_options[1]));
}

static void rest_in(const void *root)
{
	MUST(chroot(root));
	raise(SIGSTOP);
}

void container_enter(struct test_pod *pod, const char *root)
{
	pod->process = task_start(pod->container, rest_in, root);
	task_await_rest(pod->process);
}

void container_mount(struct test_pod *pod, const struct runtime *runtime)
{
	const char *target_and_options[2];

	SET(pod->layer, "%s/%u", runtime->layers, ++serial);
	SET(pod->root, "run/containers/%u", serial);
	if (access(text("%s/image", runtime->layers), F_OK) < 0)
		make_files(text("%s/image/etc", runtime->layers), 10);
	make_dirs(text("%s/%s", pod->layer, runtime->upper));
	make_dirs(text("%s/work", pod->layer));
	make_dirs(pod->root);
	target_and_options[0] = pod->root;
	target_and_options[1] =
		text("lowerdir=/%s/image,upperdir=/%s/%s,workdir=/%s/work,index=off",
		     runtime->layers, pod->layer, runtime->upper, pod->layer);
	await_task(task_start("/runtime", mount_overlay, target_and_options));
}

void container_start(struct test_pod *pod, const struct runtime *runtime)
{
	container_mount(pod, runtime);
	container_enter(pod, pod->root);
}

void container_stop(struct test_pod *pod)
{
	task_kill(pod->process);
	pod->process = 0;
	cgroup_remove(pod->container);
	MUST(umount(pod->root));
}

static bool is_taken_in(const struct test_pod *pod)
{
	struct holder found = holder(pod->uid);
	uint64_t layers = found.holdings[NODE_INODES].amount[LOCATION_LAYER] +
			  found.holdings[IMAGE_INODES].amount[LOCATION_LAYER];

	return (layers || !pod->process) && !found.walking;
}

void pod_await(const struct test_pod *pod)
{
	AWAIT(is_taken_in(pod));
	AWAIT_EQUAL(held(pod->uid, LOCATION_EMPTYDIR), inodes_under(pod->empty_dir));
	AWAIT_EQUAL(held(pod->uid, LOCATION_OTHER),
		    inodes_under(pod->dir) - inodes_under(pod->empty_dir));
	AWAIT_EQUAL(held(pod->uid, LOCATION_LOGS), inodes_under(pod->logs));
}

void pod_delete(struct test_pod *pod)
{
	if (pod->process)
		container_stop(pod);
	if (access(text(CGROUPS "%s", pod->cgroup), F_OK) == 0)
		cgroup_remove(pod->cgroup);
	if (*pod->layer)
		remove_tree(pod->layer);
	remove_tree(pod->dir);
	remove_tree(pod->logs);
}
