/* What pods already have when the agent first sees them. One agent start serves every test. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/node.h"
#include "kernel/pods.h"
#include "ledger/take_batch.h"

#define DEPTH	    SIZED(10000, 300)
#define BUSY_DIRS   20
#define NAMELESS    50
#define DEAD_MOUNTS SIZED(500, 10)

static struct test_pod busy, elusive, deep, nameless, mounting, finished, jailed, stalled;
static pid_t writer, renamer, dodger;
static int nameless_count;
static bool seen_walking;

static int files_per_dir(void)
{
	return SIZED(2500, 100);
}

static void keep_writing(const void *dir)
{
	const char *old = strdup(text("%s/old0", (const char *)dir));

	for (int round = 0; task_may_go_on(); round++) {
		make_files(text("%s/new%d", old, round % 50), 20);
		remove_files(text("%s/new%d", old, round % 50), 20);
		if (round < files_per_dir())
			MUST(unlink(text("%s/%d", old, round)));
		make_file(text("%s/kept%d", old, round));
	}
}

/* Moves old files and whole directories about, behind the walk and ahead of it. */
static void keep_renaming(const void *dir)
{
	MUST(chdir(dir));
	for (int round = 0; task_may_go_on(); round++) {
		int from = 1 + (int)(random() % (BUSY_DIRS - 1));
		int to = 1 + (int)(random() % (BUSY_DIRS - 1));
		int file = (int)(random() % files_per_dir());

		MUST(renameat2(AT_FDCWD, text("old%d/%d", from, file), AT_FDCWD,
			       text("old%d/%d", to, file), RENAME_EXCHANGE));
		if (round % 200 == 0)
			MUST(renameat2(AT_FDCWD, text("old%d", from), AT_FDCWD, text("old%d", to),
				       RENAME_EXCHANGE));
	}
}

static void keep_changing_a_name(const void *dir)
{
	MUST(chdir(dir));
	for (int round = 0; task_may_go_on(); round++) {
		MUST(rename(text("d%d", round), text("d%d", round + 1)));
		usleep(SIZED(1000, 20000));
	}
}

static void prepare_elusive(void)
{
	pod_create(&elusive);
	make_files(elusive.empty_dir, SIZED(2000, 200));
	make_files(text("%s/d0", elusive.empty_dir), 100);
}

static void prepare_busy(void)
{
	pod_create(&busy);
	for (int i = 0; i < BUSY_DIRS; i++)
		make_files(text("%s/old%d", busy.empty_dir, i), files_per_dir());
}

static void prepare_deep(void)
{
	int fd;

	pod_create(&deep);
	fd = MUST(open(deep.empty_dir, O_PATH));
	for (int level = 0; level < DEPTH; level++) {
		AUTO(close_fd) int parent = fd;

		MUST(mkdirat(parent, "d", 0755));
		if (level % 100 == 0)
			MUST(mknodat(parent, "file", S_IFREG | 0644, 0));
		fd = MUST(openat(parent, "d", O_PATH));
	}
	close(fd);
}

static void hold_nameless(const void *unused)
{
	const char *gone = text("%s/gone", nameless.empty_dir);
	int fd;

	(void)unused;
	/* One whose directory is gone too, and one that only a mapping keeps. */
	make_dirs(gone);
	open_unlinked(gone);
	MUST(rmdir(gone));
	fd = open_unlinked(nameless.empty_dir);
	MUST(mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED ? -1 : 0);
	close(fd);
	for (int i = 0; i < NAMELESS; i++) {
		open_unlinked(nameless.empty_dir);
		MUST(open(nameless.empty_dir, O_RDWR | O_TMPFILE, 0644));
		open_unlinked(nameless.root);
	}
	make_file("holding");
	while (task_may_go_on())
		usleep(10000);
}

static pid_t holder_task;

static void prepare_nameless(void)
{
	pod_create(&nameless);
	container_start(&nameless, &containerd);
	holder_task = task_start(nameless.container, hold_nameless, NULL);
	AWAIT(access("holding", F_OK) == 0);
	nameless_count = 2 * NAMELESS + 2;
}

/* Like NFS without its server: whoever asks this filesystem anything waits for ever. */
static void mount_dead_server(const char *point)
{
	int fd = MUST(open("/dev/fuse", O_RDWR | O_CLOEXEC));

	make_dirs(point);
	MUST(mount("dead", point, "fuse", 0,
		   text("fd=%d,rootmode=40000,user_id=0,group_id=0", fd)));
}

static int64_t mounting_own;

static void prepare_mounting(void)
{
	pod_create(&mounting);
	make_files("var/foreign", 100);
	MUST(symlink("/var/foreign", text("%s/absolute", mounting.empty_dir)));
	MUST(symlink("../../../../../../../foreign", text("%s/relative", mounting.empty_dir)));
	make_dirs(text("%s/bind", mounting.empty_dir));
	make_dirs(text("%s/../memory", mounting.empty_dir));
	for (int i = 0; i < DEAD_MOUNTS; i++)
		make_dirs(text("%s/volumes/kubernetes.io~nfs/%d", mounting.dir, i));
	mounting_own = inodes_under(mounting.dir) + inodes_under(mounting.logs);

	MUST(mount("var/foreign", text("%s/bind", mounting.empty_dir), NULL, MS_BIND, NULL));
	MUST(mount("tmpfs", text("%s/../memory", mounting.empty_dir), "tmpfs", 0, NULL));
	make_files(text("%s/../memory", mounting.empty_dir), 100);
	for (int i = 0; i < DEAD_MOUNTS; i++)
		mount_dead_server(text("%s/volumes/kubernetes.io~nfs/%d", mounting.dir, i));
}

/* A chroot would ask the server for permission. */
static void pivot_into(const void *root)
{
	MUST(unshare(CLONE_NEWNS));
	MUST(syscall(SYS_pivot_root, root, root));
	raise(SIGSTOP);
}

/* Each one's only process has changed its root: to a folder of its layer, and to a dead server. */
static void prepare_chroots(void)
{
	pod_create(&jailed);
	container_start(&jailed, &containerd);
	task_kill(jailed.process);
	make_files(text("%s/srv/jail", jailed.root), 20);
	container_enter(&jailed, text("%s/srv/jail", jailed.root));

	pod_create(&stalled);
	mount_dead_server("dead");
	task_await_rest(task_start(stalled.container, pivot_into, "dead"));
}

static void prepare_finished(void)
{
	pod_name(&finished);
	pod_make_dirs(&finished);
	make_files(finished.empty_dir, 300);
	MUST(link(text("%s/0", finished.empty_dir), text("%s/link", finished.empty_dir)));
	/* Opening these would wait for a writer, and fail for want of a driver. */
	MUST(mkfifo(text("%s/fifo", finished.empty_dir), 0600));
	MUST(mknod(text("%s/device", finished.empty_dir), S_IFCHR | 0600, makedev(0, 1)));
}

static pid_t thread_named(const char *name)
{
	AUTO(close_dir) DIR *threads = opendir("/proc/self/task");

	assert_non_null(threads);
	for (const struct dirent *thread; (thread = readdir(threads));) {
		AUTO(close_fd)
		int fd = openat(dirfd(threads), text("%s/comm", thread->d_name), O_RDONLY);
		char comm[32] = "";

		if (*thread->d_name != '.' && read(fd, comm, sizeof(comm) - 1) > 0 &&
		    streq(comm, text("%s\n", name)))
			return (pid_t)strtol(thread->d_name, NULL, 10);
	}
	fail_msg("no thread is called %s", name);
	return 0;
}

/* Only a tracer can stop one thread of a process. The thread goes on when this task ends. */
static void hold_thread(const void *argument)
{
	pid_t thread = *(const pid_t *)argument;

	MUST(ptrace(PTRACE_SEIZE, thread, NULL, NULL));
	MUST(ptrace(PTRACE_INTERRUPT, thread, NULL, NULL));
	MUST(waitpid(thread, NULL, __WALL));
	MUST(raise(SIGSTOP));
}

/* The walker is stopped while it is idle, so no walk can end before the snapshot. */
static bool snapshot_shows_the_walk(void)
{
	pid_t walker = thread_named("nodetally-walk");
	pid_t tracer = task_start("/", hold_thread, &walker);
	bool shown;

	task_await_rest(tracer);
	ledger_tick(node.ledger, clock_now_ms());
	shown = holder(deep.uid).walking && !snapshot()->seeded;
	task_kill(tracer);
	return shown;
}

static int start_amid_writers(void **state)
{
	(void)state;
	prepare_busy();
	prepare_deep();
	prepare_nameless();
	prepare_finished();
	prepare_elusive();
	prepare_chroots();
	dodger = task_start(elusive.container, keep_changing_a_name, elusive.empty_dir);
	writer = task_start(busy.container, keep_writing, busy.empty_dir);
	renamer = task_start(busy.container, keep_renaming, busy.empty_dir);
	prepare_mounting();

	agent_open();
	for (uint64_t until_ms = await_deadline();
	     !reclaimable(deep.uid) && clock_now_ms() < until_ms;)
		usleep(1000);
	seen_walking = snapshot_shows_the_walk();
	AWAIT(snapshot()->seeded && !dirs_in_state(NT_DIR_UNWALKED));
	task_stop(dodger);
	task_stop(writer);
	task_stop(renamer);
	return 0;
}

static void a_snapshot_does_not_wait_for_a_walk(void **state)
{
	(void)state;
	assert_true(seen_walking);
	assert_false(holder(deep.uid).walking);
}

static void a_directory_is_taken_in_exactly_while_it_changes(void **state)
{
	(void)state;
	AWAIT_EQUAL(held(busy.uid, LOCATION_EMPTYDIR), inodes_under(busy.empty_dir));
	assert_int_equal(held(busy.uid, LOCATION_ELSEWHERE), 0);
	/* No inode stands in for another: every one goes when its file does. */
	remove_tree(busy.empty_dir);
	AWAIT_EQUAL(held(busy.uid, LOCATION_EMPTYDIR), 0);
}

static void a_directory_that_keeps_changing_its_name(void **state)
{
	(void)state;
	assert_int_equal(held(elusive.uid, LOCATION_EMPTYDIR), inodes_under(elusive.empty_dir));
}

static void a_chroot_hides_no_layer_and_stalls_nothing(void **state)
{
	(void)state;
	assert_int_equal(held(jailed.uid, LOCATION_LAYER), inodes_under(jailed.layer));
	assert_true(holder(stalled.uid).running);
	assert_int_equal(held(stalled.uid, LOCATION_LAYER), 0);
}

static void a_tree_ten_thousand_levels_deep(void **state)
{
	(void)state;
	assert_int_equal(held(deep.uid, LOCATION_EMPTYDIR), 1 + DEPTH + DEPTH / 100);
}

static void a_walk_is_not_growth(void **state)
{
	(void)state;
	assert_int_equal(growth_of(deep.uid, PART_OWN), 0);
	assert_int_equal(growth_of(nameless.uid, PART_OWN), 0);
	make_files(deep.empty_dir, 5);
	assert_int_equal(growth_of(deep.uid, PART_OWN), 5);
}

static void files_that_lost_their_names_before_the_agent_came(void **state)
{
	int64_t named = inodes_under(nameless.layer);

	(void)state;
	assert_int_equal(held(nameless.uid, LOCATION_EMPTYDIR), 1 + nameless_count);
	assert_int_equal(held(nameless.uid, LOCATION_LAYER), named + NAMELESS);
	task_stop(holder_task);
	AWAIT_EQUAL(held(nameless.uid, LOCATION_EMPTYDIR), 1);
	AWAIT_EQUAL(held(nameless.uid, LOCATION_LAYER), named);
}

static void no_mount_is_entered_and_no_symlink_followed(void **state)
{
	(void)state;
	assert_int_equal(reclaimable(mounting.uid), mounting_own);
}

static void a_finished_pod_holds_inodes_without_a_cgroup(void **state)
{
	(void)state;
	assert_false(holder(finished.uid).running);
	assert_int_equal(held(finished.uid, LOCATION_EMPTYDIR), 1 + 300 + 2);
}

/* What a new pod made before we found it was its cgroup's, and is still its growth afterwards. */
static void a_pod_that_writes_before_it_is_found(void **state)
{
	struct test_pod pod;
	int fd;

	(void)state;
	pod_create(&pod);
	cgroup_enter(pod.container);
	make_files(pod.empty_dir, 500);
	fd = open_unlinked(pod.empty_dir);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), 1 + 501);
	assert_int_equal(held(pod.uid, LOCATION_ELSEWHERE), 0);
	assert_true(growth_of(pod.uid, PART_OWN) >= 501);
	assert_int_equal(growth_of(pod.uid, PART_ELSEWHERE), 0);
	close(fd);
}

#define LOOSE_FILES (2 * NT_TAKE_FILES + 5)

/* Gives the files of a directory outside any pod to the finished one, by a batch of our own. */
static void take_loose_files(int dir_fd)
{
	struct worker_job job = {};
	struct take_batch batch = { .maps = ledger_maps(node.ledger), .job = &job };
	struct stat root;

	MUST(stat(finished.empty_dir, &root));
	batch.slot = call_owner_of(batch.maps, FS_NODE, root.st_ino);
	for (int file = 0; file < LOOSE_FILES; file++)
		assert_int_equal(take_batch_add(&batch, dir_fd, text("%d", file)), 0);
	take_batch_flush(&batch);
	assert_true(batch.found);
	assert_false(batch.lost);
}

static int loose_files_make(const char *dir)
{
	make_files(dir, LOOSE_FILES);
	agent_await_rest();
	return MUST(open(dir, O_PATH));
}

static void a_batch_neither_takes_nor_closes_what_others_have_open(void **state)
{
	int64_t before = held(finished.uid, LOCATION_EMPTYDIR);
	AUTO(close_fd) int dir_fd = loose_files_make("var/between");
	int others[60];
	uint64_t limit;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		others[i] = MUST(dup(dir_fd));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (i % 3 && i % 7)
			close(TAKE_FD(others[i]));
	limit = descriptor_limit(LOOSE_FILES);
	take_loose_files(dir_fd);
	assert_int_equal(descriptor_limit(LOOSE_FILES), limit);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (others[i] >= 0)
			MUST(close(others[i]));
	assert_int_equal(held(finished.uid, LOCATION_EMPTYDIR), before + LOOSE_FILES);
}

static void a_batch_makes_do_with_few_descriptors(void **state)
{
	int64_t before = held(finished.uid, LOCATION_EMPTYDIR);
	AUTO(close_fd) int dir_fd = loose_files_make("var/few");
	struct rlimit usual;

	(void)state;
	MUST(getrlimit(RLIMIT_NOFILE, &usual));
	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ descriptor_limit(3), usual.rlim_max }));
	take_loose_files(dir_fd);
	MUST(setrlimit(RLIMIT_NOFILE, &usual));
	assert_int_equal(held(finished.uid, LOCATION_EMPTYDIR), before + LOOSE_FILES);
}

int intake_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_snapshot_does_not_wait_for_a_walk),
		EXACT_TEST(a_directory_is_taken_in_exactly_while_it_changes),
		EXACT_TEST(a_directory_that_keeps_changing_its_name),
		EXACT_TEST(a_chroot_hides_no_layer_and_stalls_nothing),
		EXACT_TEST(a_tree_ten_thousand_levels_deep),
		EXACT_TEST(a_walk_is_not_growth),
		EXACT_TEST(files_that_lost_their_names_before_the_agent_came),
		EXACT_TEST(no_mount_is_entered_and_no_symlink_followed),
		EXACT_TEST(a_finished_pod_holds_inodes_without_a_cgroup),
		EXACT_TEST(a_pod_that_writes_before_it_is_found),
		EXACT_TEST(a_batch_neither_takes_nor_closes_what_others_have_open),
		EXACT_TEST(a_batch_makes_do_with_few_descriptors),
	};

	node_prepare(type);
	return cmocka_run_group_tests(tests, start_amid_writers, NULL);
}
