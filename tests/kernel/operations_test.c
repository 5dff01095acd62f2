/* Each file operation moves the owner's count by exactly what it moves statfs. */
#include <fcntl.h>
#include <liburing.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "kernel/node.h"
#include "kernel/objects.h"
#include "kernel/pods.h"

/* Where the operations happen, and who should be charged. */
struct scene {
	struct test_pod pod;
	const char *id;
	enum location location;
	bool overlay;
	int dir;
	int64_t used, held; /* as expected so far */
};

/* The change in statfs is checked too, so that a free which is still to come is waited for. */
#define EXPECT(scene, change)                                                                      \
	do {                                                                                       \
		(scene)->used += (change);                                                         \
		(scene)->held += (change);                                                         \
		AWAIT_EQUAL(inodes_used("var"), (scene)->used);                                    \
		AWAIT_EQUAL(held((scene)->id, (scene)->location), (scene)->held);                  \
	} while (0)

static void create(const struct scene *scene, const char *name)
{
	close(MUST(openat(scene->dir, name, O_WRONLY | O_CREAT | O_EXCL, 0644)));
}

static void each_kind_of_inode(struct scene *scene)
{
	static const char *const names[] = { "file", "symlink", "fifo", "device", "socket" };
	AUTO(close_fd) int listener = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	create(scene, "file");
	EXPECT(scene, 1);
	MUST(mkdirat(scene->dir, "dir", 0755));
	EXPECT(scene, 1);
	MUST(symlinkat("file", scene->dir, "symlink"));
	EXPECT(scene, 1);
	MUST(mknodat(scene->dir, "fifo", S_IFIFO | 0644, 0));
	MUST(mknodat(scene->dir, "device", S_IFCHR | 0644, 0x103));
	EXPECT(scene, 2);
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/socket", scene->dir);
	MUST(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	close_fd(&listener);
	EXPECT(scene, 1);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		MUST(unlinkat(scene->dir, names[i], 0));
		EXPECT(scene, -1);
	}
	MUST(unlinkat(scene->dir, "dir", AT_REMOVEDIR));
	EXPECT(scene, -1);
}

static void links_and_renames(struct scene *scene)
{
	MUST(mkdirat(scene->dir, "a", 0755));
	MUST(mkdirat(scene->dir, "b", 0755));
	create(scene, "a/one");
	create(scene, "b/two");
	EXPECT(scene, 4);
	MUST(linkat(scene->dir, "a/one", scene->dir, "b/link", 0));
	EXPECT(scene, 0);
	MUST(unlinkat(scene->dir, "a/one", 0));
	EXPECT(scene, 0);
	MUST(renameat2(scene->dir, "b/link", scene->dir, "b/two", RENAME_EXCHANGE));
	MUST(renameat(scene->dir, "b", scene->dir, "a/b"));
	EXPECT(scene, 0);
	MUST(renameat(scene->dir, "a/b/link", scene->dir, "a/b/two"));
	EXPECT(scene, -1);
}

static void nameless_files(struct scene *scene)
{
	int fd = MUST(openat(scene->dir, "open", O_RDWR | O_CREAT, 0644));

	MUST(unlinkat(scene->dir, "open", 0));
	EXPECT(scene, 1);
	close(fd);
	EXPECT(scene, -1);

	fd = openat(scene->dir, ".", O_RDWR | O_TMPFILE, 0644);
	if (scene->overlay && !kernel_at_least(6, 10)) {
		assert_true(fd < 0 && errno == EOPNOTSUPP);
		return;
	}
	EXPECT(scene, 1);
	close(MUST(fd));
	EXPECT(scene, -1);
	fd = MUST(openat(scene->dir, ".", O_RDWR | O_TMPFILE, 0644));
	MUST(linkat(AT_FDCWD, text("/proc/self/fd/%d", fd), scene->dir, "named",
		    AT_SYMLINK_FOLLOW));
	close(fd);
	EXPECT(scene, 1);
}

static void failed_creates(struct scene *scene)
{
	char long_name[300] = "";

	create(scene, "taken");
	memset(long_name, 'x', sizeof(long_name) - 1);
	assert_int_equal(openat(scene->dir, "taken", O_WRONLY | O_CREAT | O_EXCL, 0644), -1);
	assert_int_equal(mkdirat(scene->dir, "taken", 0755), -1);
	assert_int_equal(mkdirat(scene->dir, "missing/dir", 0755), -1);
	assert_int_equal(mkdirat(scene->dir, long_name, 0755), -1);
	EXPECT(scene, 1);
}

static void ring_run(struct io_uring *ring)
{
	struct io_uring_cqe *done;

	assert_int_equal(io_uring_submit(ring), 1);
	assert_int_equal(io_uring_wait_cqe(ring, &done), 0);
	assert_int_equal(done->res, 0);
	io_uring_cqe_seen(ring, done);
}

static void through_io_uring(struct scene *scene)
{
	struct io_uring ring;

	assert_int_equal(io_uring_queue_init(4, &ring, 0), 0);
	io_uring_prep_mkdirat(io_uring_get_sqe(&ring), scene->dir, "ring", 0755);
	ring_run(&ring);
	EXPECT(scene, 1);
	io_uring_prep_unlinkat(io_uring_get_sqe(&ring), scene->dir, "ring", AT_REMOVEDIR);
	ring_run(&ring);
	EXPECT(scene, -1);
	io_uring_queue_exit(&ring);
}

static void copy_ups_and_whiteouts(struct scene *scene)
{
	MUST(fchmodat(scene->dir, "etc/0", 0600, 0));
	EXPECT(scene, 2); /* its directory too */
	MUST(unlinkat(scene->dir, "etc/1", 0));
	EXPECT(scene, 1);
	MUST(unlinkat(scene->dir, "etc/2", 0));
	EXPECT(scene, 0); /* whiteouts share an inode */
	MUST(unlinkat(scene->dir, "etc/0", 0));
	EXPECT(scene, -1);
	create(scene, "etc/1");
	EXPECT(scene, 1);
	MUST(renameat(scene->dir, "etc/3", scene->dir, "moved"));
	EXPECT(scene, 2); /* a rename makes a whiteout of its own */
}

struct racer {
	const char *dir;
	int rounds;
};

static void race(const void *argument)
{
	const struct racer *racer = argument;

	for (int round = 0; round < racer->rounds; round++) {
		make_files(racer->dir, 100);
		remove_files(racer->dir, 100);
	}
	make_files(racer->dir, 100);
}

/* Numbers are freed and reused at once, next to each other, from several CPUs. */
static void racing_tasks(struct scene *scene, const char *dir)
{
	pid_t tasks[4];

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] = task_start(scene->pod.container, race,
				      &(struct racer){ text("%s/race%zu", dir, i), SIZED(20, 2) });
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		await_task(tasks[i]);
	EXPECT(scene, 4 * 101);
}

/* Large enough for every XFS directory format. Another cgroup deletes part of it. */
static void a_real_tree(struct scene *scene, const char *dir)
{
	int64_t copied;

	shell(text("cp -R %s %s/tree", SIZED("/usr/include", "/usr/include/linux/netfilter"), dir));
	make_files(text("%s/tree/wide", dir), SIZED(3000, 700));
	copied = inodes_under(text("%s/tree", dir));
	EXPECT(scene, copied);
	cgroup_enter("/cleaner");
	shell(text("rm -r %s/tree/[a-n]* %s/tree/wide/1*", dir, dir));
	EXPECT(scene, inodes_under(text("%s/tree", dir)) - copied);
	assert_int_equal(held("/cleaner", LOCATION_ELSEWHERE), 0);
}

static void play(struct scene *scene, const char *dir)
{
	scene->dir = MUST(open(dir, O_PATH | O_DIRECTORY));
	scene->used = inodes_used("var");
	scene->held = held(scene->id, scene->location);
	cgroup_enter(scene->pod.container);

	each_kind_of_inode(scene);
	links_and_renames(scene);
	nameless_files(scene);
	failed_creates(scene);
	through_io_uring(scene);
	if (scene->overlay)
		copy_ups_and_whiteouts(scene);
	racing_tasks(scene, dir);
	a_real_tree(scene, dir);
	close(scene->dir);
}

static void a_host_cgroup_owns_what_it_makes(void **state)
{
	struct scene scene = { .pod.container = "/system.slice/cron.service",
			       .id = "/system.slice/cron.service",
			       .location = LOCATION_ELSEWHERE };

	(void)state;
	make_dirs("var/spool");
	play(&scene, "var/spool");
}

static void an_empty_dir_owns_what_is_made_in_it(void **state)
{
	struct scene scene = { .id = scene.pod.uid, .location = LOCATION_EMPTYDIR };

	(void)state;
	pod_create(&scene.pod);
	pod_await(&scene.pod);
	play(&scene, scene.pod.empty_dir);
	assert_int_equal(held(scene.id, LOCATION_ELSEWHERE), 0);
}

static void a_layer_owns_what_is_made_through_its_overlay(void **state)
{
	struct scene scene = { .id = scene.pod.uid, .location = LOCATION_LAYER, .overlay = true };

	(void)state;
	pod_create(&scene.pod);
	container_start(&scene.pod, &containerd);
	pod_await(&scene.pod);
	AWAIT_EQUAL(held(scene.id, LOCATION_LAYER), inodes_under(scene.pod.layer));
	play(&scene, scene.pod.root);
	assert_int_equal(held(scene.id, LOCATION_LAYER), inodes_under(scene.pod.layer));
	assert_int_equal(held(scene.id, LOCATION_ELSEWHERE), 0);
}

static void open_files_without_a_name_count_until_closed(void **state)
{
	struct test_pod pod;
	int fds[1000];

	(void)state;
	pod_create(&pod);
	pod_await(&pod);
	cgroup_enter(pod.container);
	for (int tmpfile = 0; tmpfile <= 1; tmpfile++) {
		for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
			fds[i] = tmpfile ? MUST(open(pod.empty_dir, O_RDWR | O_TMPFILE, 0644))
					 : open_unlinked(pod.empty_dir);
		assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), 1 + 1000);
		for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
			close(fds[i]);
		AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), 1);
	}
	assert_int_equal(holder(pod.uid).holdings[NODE_INODES].created, 2000);
}

static void a_host_path_is_never_reclaimable(void **state)
{
	int outside = SIZED(100000, 1000), inside = outside / 5;
	struct test_pod a, b;
	int64_t before;
	const char *mounted;

	(void)state;
	pod_create(&a);
	pod_create(&b);
	make_dirs("var/host-path");
	make_dirs(text("%s/volume-subpaths/data", a.dir));
	pod_await(&a);
	pod_await(&b);
	before = reclaimable(a.uid);
	mounted = text("%s/volume-subpaths/data", a.dir);
	MUST(mount("var/host-path", mounted, NULL, MS_BIND, NULL));

	cgroup_enter(a.container);
	make_files(mounted, outside);
	cgroup_enter(b.container);
	make_files(b.empty_dir, inside);
	AWAIT_EQUAL(held(a.uid, LOCATION_ELSEWHERE), outside);
	assert_int_equal(reclaimable(a.uid), before);
	assert_int_equal(held(b.uid, LOCATION_EMPTYDIR), 1 + inside);
	assert_string_equal(holder(b.uid).holdings[NODE_INODES].largest_dir + 1, b.empty_dir);
	assert_int_equal(growth_of(a.uid, PART_ELSEWHERE), outside);
}

static void no_directory_is_read_after_its_first_walk(void **state)
{
	AUTO(close_fd) int watch = MUST(inotify_init1(IN_NONBLOCK));
	char events[4096];
	struct test_pod pod;

	(void)state;
	pod_create(&pod);
	MUST(inotify_add_watch(watch, pod.empty_dir, IN_ACCESS));
	AWAIT(read(watch, events, sizeof(events)) > 0);
	/* The walk repeats until it finds nothing new. */
	do
		agent_run_for(1000);
	while (read(watch, events, sizeof(events)) > 0);

	make_files(pod.empty_dir, 1000);
	agent_run_for(2000);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), 1 + 1000);
	assert_int_equal(read(watch, events, sizeof(events)), -1);
}

static int64_t inodes_explained(void)
{
	const struct snapshot *now = snapshot();
	uint64_t sum = 0;

	for (size_t i = 0; i < now->holder_count; i++) {
		const struct holding *holding = &now->holders[i].holdings[NODE_INODES];

		sum += holding_reclaimable(holding) + holding->amount[LOCATION_ELSEWHERE];
	}
	return (int64_t)sum;
}

static int64_t used_at_start;

static void only_what_was_there_before_is_unattributed(void **state)
{
	(void)state;
	make_files("var/last", 10);
	AWAIT_EQUAL(inodes_explained(), inodes_used("var") - used_at_start);
	assert_int_equal(snapshot()->gauges[NODE_INODES].unattributed, used_at_start);
}

int operation_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_host_cgroup_owns_what_it_makes),
		EXACT_TEST(an_empty_dir_owns_what_is_made_in_it),
		EXACT_TEST(a_layer_owns_what_is_made_through_its_overlay),
		EXACT_TEST(open_files_without_a_name_count_until_closed),
		EXACT_TEST(a_host_path_is_never_reclaimable),
		EXACT_TEST(no_directory_is_read_after_its_first_walk),
		EXACT_TEST(only_what_was_there_before_is_unattributed),
	};

	node_prepare(type);
	used_at_start = inodes_used("var");
	agent_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
