/* When the exact hooks come and go, and that no count suffers by it. */
#include <fcntl.h>
#include <sys/mount.h>

#include "base/cleanup.h"
#include "kernel/bytes.h"
#include "kernel/objects.h"
#include "kernel/pods.h"

static bool on_xfs;
static struct test_pod pod;

static int64_t counted(void)
{
	return bytes_held(pod.uid, LOCATION_EMPTYDIR);
}

static void assert_writes_count_at_once(const char *name)
{
	AUTO(close_fd)
	int fd = MUST(open(text("%s/%s", pod.empty_dir, name), O_WRONLY | O_CREAT, 0644));

	for (int i = 0; i < 20; i++) {
		write_bytes(fd, 12 * KIB);
		SOON_EQUAL(counted(), bytes_under(pod.empty_dir));
	}
}

static void the_lag_bounds_the_error_until_they_are_asked_for(void **state)
{
	int64_t links = pins_named("nt_link_*");

	(void)state;
	make_data_files(text("%s/unsynced", pod.empty_dir), 200, 12 * KIB);
	agent_run_for(1500);
	assert_false(bytes_gauge().exact);
	assert_in_range(llabs(counted() - bytes_under(pod.empty_dir)), 0, bytes_gauge().lag);

	exact_hooks_await();
	assert_int_equal(counted(), bytes_under(pod.empty_dir));
	assert_writes_count_at_once("asked");
	assert_int_equal(pins_named("nt_link_*"), links);
}

/* On ext4 these blocks are only reserved, and no cheap hook sees them go. */
static void a_hole_in_unwritten_data_counts_at_once(void **state)
{
	AUTO(close_fd)
	int fd = MUST(open(text("%s/punched", pod.empty_dir), O_WRONLY | O_CREAT, 0644));

	(void)state;
	exact_hooks_await();
	write_bytes(fd, 256 * KIB);
	SOON_EQUAL(counted(), bytes_under(pod.empty_dir));
	MUST(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 128 * KIB));
	SOON_EQUAL(counted(), bytes_under(pod.empty_dir));
}

static void they_stay_for_a_minute_after_the_last_request(void **state)
{
	(void)state;
	for (int request = 0; request < 2; request++) {
		ledger_want_exact(node.ledger, FS_NODE, agent_now_ms());
		node.skipped_ms += 40000;
		agent_run_for(300);
		assert_true(bytes_gauge().exact);
	}
	node.skipped_ms += 20000;
	agent_tick();
	AWAIT(!bytes_gauge().exact);
}

static void assert_counted_without_them(void)
{
	assert_int_equal(counted(), bytes_under(pod.empty_dir));
	assert_false(bytes_gauge().exact);
}

static void blocks_on_the_disk_count_at_once_without_them(void **state)
{
	AUTO(close_fd)
	int fd = MUST(open(text("%s/direct", pod.empty_dir), O_WRONLY | O_CREAT | O_DIRECT, 0644));

	(void)state;
	write_bytes(fd, 256 * KIB);
	assert_counted_without_them();
	MUST(fallocate(fd, 0, 0, MIB));
	assert_counted_without_them();
	MUST(ftruncate(fd, 64 * KIB));
	assert_counted_without_them();
	make_dirs(text("%s/directory", pod.empty_dir));
	assert_counted_without_them();
}

static void a_steady_writer_is_followed_without_them(void **state)
{
	AUTO(close_fd)
	int fd = MUST(open(text("%s/steady", pod.empty_dir), O_WRONLY | O_CREAT, 0644));
	int64_t before;

	(void)state;
	write_bytes(fd, 256 * KIB);
	before = bytes_under(pod.empty_dir);
	usleep(30000); /* more than a jiffy */
	write_bytes(fd, 4 * KIB);
	assert_in_range(counted(), before, bytes_under(pod.empty_dir));
	assert_false(bytes_gauge().exact);
}

static void they_may_be_switched_under_writers(void **state)
{
	pid_t tasks[3];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] = task_start(pod.container, resize_files, pod.empty_dir);
	for (int round = 0; round < SIZED(10, 2); round++) {
		exact_hooks_await();
		exact_hooks_expire();
	}
	exact_hooks_await();
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		task_stop(tasks[i]);
	SOON_EQUAL(counted(), bytes_under(pod.empty_dir));
}

static void a_new_agent_catches_up_with_what_was_written_before_it(void **state)
{
	(void)state;
	exact_hooks_await();
	agent_stop();
	make_data_files(text("%s/meanwhile", pod.empty_dir), 200, 12 * KIB);
	agent_open();
	assert_in_range(llabs(counted() - bytes_under(pod.empty_dir)), 0, bytes_gauge().lag);
	AWAIT(bytes_gauge().exact && !bytes_gauge().lag);
	assert_int_equal(counted(), bytes_under(pod.empty_dir));
	exact_hooks_expire();
}

/*
 * The cheap hooks of ext4 see a file that is written once only at its writeback. Before Linux 6.6
 * each write that made a file longer marked it dirty, so there nothing lags.
 */
static void many_small_files_bring_them(void **state)
{
	(void)state;
	make_data_files(text("%s/small", pod.empty_dir), 1000, 48 * KIB);
	/* The kernel's own writeback would end the wait too, but not with these hooks on. */
	AWAIT_EQUAL(counted(), bytes_under(pod.empty_dir));
	AWAIT(on_xfs || !kernel_at_least(6, 6) || bytes_gauge().exact);
	/* XFS drifts too, by what it reserves for extent trees, though its counts are right. */
	exact_hooks_await();
	exact_hooks_expire();
}

static void remount(unsigned long flags)
{
	MUST(mount(NULL, "var", NULL, MS_REMOUNT | flags, NULL));
}

static void xfs_does_without_them_under_lazytime(void **state)
{
	(void)state;
	remount(MS_LAZYTIME);
	agent_run_for(1500);
	assert_writes_count_at_once("lazy");
	assert_false(bytes_gauge().exact);
}

static void ext4_keeps_them_under_lazytime(void **state)
{
	(void)state;
	remount(MS_LAZYTIME);
	AWAIT(bytes_gauge().exact && !bytes_gauge().lag);
	node.skipped_ms += 120000;
	agent_run_for(1500);
	assert_true(bytes_gauge().exact);
	assert_writes_count_at_once("lazy");

	agent_stop();
	append_to(text("%s/lazy", pod.empty_dir), MIB);
	agent_open();
	AWAIT(bytes_gauge().exact && !bytes_gauge().lag);
	assert_int_equal(counted(), bytes_under(pod.empty_dir));

	remount(0);
	agent_run_for(1500);
	exact_hooks_expire();
	assert_int_equal(counted(), bytes_under(pod.empty_dir));
}

int byte_hook_tests(const char *type)
{
	on_xfs = streq(type, "xfs");

	/* Each goes on from where the one before it ended. */
	const struct CMUnitTest tests[] = {
		EXACT_TEST(the_lag_bounds_the_error_until_they_are_asked_for),
		EXACT_TEST(a_hole_in_unwritten_data_counts_at_once),
		EXACT_TEST(they_stay_for_a_minute_after_the_last_request),
		EXACT_TEST(blocks_on_the_disk_count_at_once_without_them),
		EXACT_TEST(a_steady_writer_is_followed_without_them),
		EXACT_TEST(they_may_be_switched_under_writers),
		EXACT_TEST(a_new_agent_catches_up_with_what_was_written_before_it),
		EXACT_TEST(many_small_files_bring_them),
		on_xfs ? (struct CMUnitTest)EXACT_TEST(xfs_does_without_them_under_lazytime)
		       : (struct CMUnitTest)EXACT_TEST(ext4_keeps_them_under_lazytime),
	};

	node_prepare(type);
	pod_create(&pod);
	agent_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
