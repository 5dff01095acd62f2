/* A contained pod can delete its image's files, and a runtime can start a container in it. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/capping.h"

#define DIRECTORIES 1100

static struct test_pod pod;
static const char *image;

static void delete_tree(const void *path)
{
	remove_tree(path);
}

static void assert_still_refused(void)
{
	assert_int_equal(creates_allowed(pod.container, pod.root, 1), 0);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, 1), 0);
	AWAIT_EQUAL(held(pod.uid, LOCATION_LAYER), inodes_under(pod.layer));
}

#define MUST_BE_REFUSED(call) MUST((call) < 0 && errno == EDQUOT ? 0 : -1)

/*
 * overlayfs makes these in its work directory too. A directory there looks like one of its own, so
 * it is allowed, but it must lead to no more.
 */
static void create_over_whiteout(const void *root)
{
	MUST(chdir(root));
	MUST_BE_REFUSED(mknod("usr", S_IFREG | 0644, 0));
	MUST_BE_REFUSED(mknod("usr", S_IFCHR | 0644, 0x103));
	MUST(mkdir("usr", 0755));
	MUST_BE_REFUSED(mkdir("usr/inner", 0755));
	MUST_BE_REFUSED(rename("usr", "usr.1"));
}

static void image_files_can_be_deleted_but_not_replaced(void **state)
{
	(void)state;
	cap_apply(room_of(pod.uid, PART_OWN, -1));
	run_in(pod.container, delete_tree, text("%s/etc/5", pod.root));
	run_in(pod.container, delete_tree, text("%s/usr/a/b/c/0", pod.root));
	run_in(pod.container, delete_tree, text("%s/usr", pod.root));
	assert_int_equal(refusals_of(pod.uid), 0);
	run_in(pod.container, create_over_whiteout, pod.root);
	assert_still_refused();
}

static void create_like_overlayfs(const void *dir)
{
	MUST(chdir(dir));
	MUST_BE_REFUSED(mknod("device", S_IFCHR, 0x103));
	MUST_BE_REFUSED(mkdir("dir", 0));
	MUST_BE_REFUSED(mknod("#1", S_IFREG, 0));
}

/* Root in a container can write to a directory that has no permissions, as overlayfs does. */
static void a_directory_without_permissions_is_no_way_out(void **state)
{
	const char *dirs[] = { pod.empty_dir, pod.root };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(dirs); i++) {
		make_dirs(text("%s/work/work", dirs[i]));
		MUST(chmod(text("%s/work/work", dirs[i]), 0));
		cap_apply(limit_of(&pod, 0));
		run_in(pod.container, create_like_overlayfs, text("%s/work/work", dirs[i]));
	}
}

/* Every directory has to be copied up, and stays. */
static void delete_a_file_in_each(const void *tree)
{
	MUST(chdir(tree));
	for (int i = 0; i < DIRECTORIES; i++)
		MUST(unlink(text("%d/0", i)));
}

static void a_thousand_image_directories_can_be_deleted(void **state)
{
	struct cap cap = limit_of(&pod, 0);
	int64_t refusals = refusals_of(pod.uid);
	char tree[PATH_SIZE * 2];

	(void)state;
	snprintf(tree, sizeof(tree), "%s/modules", pod.root);
	cap.limit = 1;
	cap_apply(cap);
	run_in(pod.container, delete_a_file_in_each, tree);
	cap_apply(cap);
	run_in(pod.container, delete_tree, tree);
	assert_int_equal(refusals_of(pod.uid), refusals);
	cap_apply(cap);
	assert_still_refused();
}

/* It has mount points and a working directory to make, as under a kubelet. */
#define RUNC_CONFIG                                                                                    \
	"{\"ociVersion\": \"1.0.2\", \"root\": {\"path\": \"../%s\"},"                                 \
	"\"process\": {\"cwd\": \"/srv/app\", \"args\": [\"/bin/busybox\", \"sleep\", \"600\"]},"      \
	"\"mounts\": [{\"destination\": \"/proc\", \"type\": \"proc\"},"                               \
	"{\"destination\": \"/dev\", \"type\": \"tmpfs\", \"source\": \"tmpfs\"},"                     \
	"{\"destination\": \"/etc/hosts\", \"source\": \"../%s/etc-hosts\", \"options\": [\"bind\"]}," \
	"{\"destination\": \"/run/secrets/a/b\", \"source\": \"../%s\", \"options\": [\"bind\"]}],"    \
	"\"linux\": {\"cgroupsPath\": \"%s\","                                                         \
	"\"namespaces\": [{\"type\": \"mount\"}, {\"type\": \"pid\"}]}}"

/* runc is shown only the pods' part of our cgroup tree, where it has no controller to switch on. */
static void runc(const void *arguments)
{
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(CGROUPS "/kubepods", "/sys/fs/cgroup", NULL, MS_BIND, NULL));
	shell(text("runc --root runc %s", (const char *)arguments));
}

static void runc_starts_and_enters_a_container_that_can_create_nothing(void **state)
{
	struct test_pod next = next_container(&pod);
	struct cap cap = room_of(pod.uid, PART_OWN, -1);
	int64_t before = held(pod.uid, LOCATION_LAYER);
	AUTO(close_file) FILE *config = NULL;

	(void)state;
	container_mount(&next, &containerd);
	make_dirs("bundle");
	config = fopen("bundle/config.json", "we");
	assert_non_null(config);
	fprintf(config, RUNC_CONFIG, next.root, pod.dir, pod.empty_dir,
		skip_prefix(next.container, "/kubepods"));
	MUST(fflush(config));

	cap.limit = 1;
	cap.bound[FS_NODE][PART_ELSEWHERE] = true;
	cap_apply(cap);
	run_in("/runtime", runc, "run --detach --bundle bundle app >/dev/null");
	MUST(access(text("%s/fs/run/secrets/a/b", next.layer), F_OK));
	cap_apply(cap);
	run_in("/runtime", runc,
	       "exec app /bin/busybox touch /new 2>&1 | grep -q 'quota exceeded'");
	AWAIT_EQUAL(held(pod.uid, LOCATION_LAYER), before + inodes_under(next.layer));
	run_in("/runtime", runc, "delete --force app");
}

int contain_image_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(image_files_can_be_deleted_but_not_replaced),
		EXACT_TEST(a_directory_without_permissions_is_no_way_out),
		EXACT_TEST(a_thousand_image_directories_can_be_deleted),
		EXACT_TEST(runc_starts_and_enters_a_container_that_can_create_nothing),
	};

	node_prepare(type);
	image = image_with_busybox();
	make_files(text("%s/usr/a/b/c", image), 3);
	make_files(text("%s/usr/d", image), 3);
	make_dirs(text("%s/modules", image));
	for (int i = 0; i < DIRECTORIES; i++) {
		MUST(mkdir(text("%s/modules/%d", image, i), 0755));
		MUST(link(text("%s/etc/9", image), text("%s/modules/%d/0", image, i)));
	}
	pod_create(&pod);
	container_start(&pod, &containerd);
	if (!capping_start())
		return unable_tests();
	pod_await(&pod);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
