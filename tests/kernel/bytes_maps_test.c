/* Bytes through restarts, missing programs, lost events, full maps and new mounts. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "kernel/bytes.h"
#include "kernel/pods.h"

#define SIZE_LINKS "nt_link_*_nt_size_*"
#define SMALL	   (32 * NT_CHUNK_INODES)

static const char *fs_type;
static struct test_pod pod;

static int64_t counted(void)
{
	return bytes_held(pod.uid, LOCATION_EMPTYDIR);
}

/* What gains are measured in: on XFS it has the inodes' own bytes too. */
static int64_t own_bytes(void)
{
	struct holder found = holder(pod.uid);

	return (int64_t)holding_reclaimable(&found.holdings[NODE_BYTES]);
}

static const char *in_pod(const char *name)
{
	return text("%s/%s", pod.empty_dir, name);
}

static void fill(const char *dir)
{
	AUTO(free_memory) char *own = strdup(dir);

	make_data_files(own, 30, 40 * KIB);
	allocate(text("%s/large", own), LARGE_FILE + MIB);
	allocate(text("%s/doomed", own), LARGE_FILE + MIB);
	disk_sync();
}

/* Every kind of change to what fill() made. */
static void change(const char *dir)
{
	append_to(text("%s/0", dir), MIB);
	MUST(truncate(text("%s/1", dir), 0));
	MUST(unlink(text("%s/2", dir)));
	MUST(truncate(text("%s/large", dir), MIB));
	MUST(unlink(text("%s/doomed", dir)));
	append_to(text("%s/new", dir), 100 * KIB);
	inodes_used("var"); /* makes XFS do its frees now */
	disk_sync();
}

static void a_restart_keeps_them_and_overlapping_programs_count_once(void **state)
{
	int64_t before = own_bytes();

	(void)state;
	agent_stop();
	cgroup_enter("/host");
	fill("var/host");
	fill(in_pod("restart"));
	overlap_begin();
	agent_open();
	assert_int_equal(dirs_in_state(NT_DIR_UNWALKED), 0);
	assert_int_equal(bytes_held("/host", LOCATION_ELSEWHERE), bytes_under("var/host"));
	assert_int_equal(counted(), bytes_under(pod.empty_dir));

	change("var/host");
	change(in_pod("restart"));
	SOON_EQUAL(bytes_held("/host", LOCATION_ELSEWHERE), bytes_under("var/host"));
	SOON_EQUAL(counted(), bytes_under(pod.empty_dir));
	assert_int_equal(bytes_gained(pod.uid, PART_OWN), own_bytes() - before);
	overlap_end();
}

/* `gained` is from before the gap in which the sizes went stale. */
static void assert_next_agent_starts_anew(int64_t gained)
{
	/* First, since reading a directory sets its access time, which is an event. */
	int64_t bytes = bytes_under(pod.empty_dir);

	disk_sync();
	sleep(1); /* a file is old if it was born in an earlier second */
	agent_start();
	assert_int_equal(counted(), bytes);
	assert_true(pins_named(SIZE_LINKS) > 0);
	assert_true(bytes_gained(pod.uid, PART_OWN) <= gained);
	assert_int_equal(bytes_held("/host", LOCATION_ELSEWHERE), 0);
	/* No walk could restore the first of these. */
	assert_int_equal(held("/host", LOCATION_ELSEWHERE), inodes_under("var/host"));
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));
}

/* As after a rollback to a release that counts no bytes. */
static void without_their_links_they_start_anew_and_the_inodes_stay(void **state)
{
	int64_t gained;

	(void)state;
	fill(in_pod("rollback"));
	gained = bytes_gained(pod.uid, PART_OWN);
	agent_stop();
	assert_true(pins_named(SIZE_LINKS) > 0);
	shell("rm " PINS "/" SIZE_LINKS);
	sleep(1); /* an unpinned link is detached in the background */
	change(in_pod("rollback"));
	allocate(in_pod("unseen"), 4 * LARGE_FILE);
	assert_next_agent_starts_anew(gained);
}

static void they_can_be_switched_off_and_on(void **state)
{
	int64_t gained;

	(void)state;
	fill(in_pod("off"));
	gained = bytes_gained(pod.uid, PART_OWN);
	agent_stop();
	node.config.count_bytes = false;
	agent_start();
	node.config.count_bytes = true;
	ledger_want_exact(node.ledger, FS_NODE, agent_now_ms());
	agent_run_for(500);
	assert_int_equal(pins_named(SIZE_LINKS), 0);
	assert_true(bytes_gauge().present && bytes_gauge().free > 0);
	assert_false(bytes_gauge().counted || bytes_gauge().exact);
	assert_int_equal(counted(), 0);
	change(in_pod("off"));
	allocate(in_pod("unseen"), 8 * LARGE_FILE);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));

	agent_stop();
	assert_next_agent_starts_anew(gained);
	MUST(unlink(in_pod("unseen")));
}

/* The programs are blinded for a while, and the loss is put down as the kernel's would be. */
static void missed_events_are_repaired(void **state)
{
	volatile struct nt_control *control = control_map();
	uint32_t dev = control->fs[FS_NODE].dev;
	int64_t gained;

	(void)state;
	fill(in_pod("blind"));
	AWAIT_EQUAL(counted(), bytes_under(pod.empty_dir));
	gained = bytes_gained(pod.uid, PART_OWN);
	control->fs[FS_NODE].dev = 0;
	change(in_pod("blind"));
	sleep(1); /* for the frees of XFS */
	control->fs[FS_NODE].dev = dev;
	control->lost.recursion += 3;

	assert_true(snapshot()->degraded);
	assert_true(counted() > bytes_under(pod.empty_dir));
	AWAIT(!snapshot()->degraded);
	assert_int_equal(counted(), bytes_under(pod.empty_dir));
	assert_int_equal(bytes_gauge().error_bound, 0);
	assert_true(bytes_gained(pod.uid, PART_OWN) <= gained);
}

static void start_small(void)
{
	agent_remove();
	remove_tree(pod.empty_dir);
	make_dirs(pod.empty_dir);
	node.config.max_inodes = SMALL;
	agent_start();
	node.config.max_inodes = 0;
}

static void a_full_map_is_reported_charges_no_other_and_is_repaired(void **state)
{
	(void)state;
	start_small();
	cgroup_enter("/filler");
	make_data_files("var/filler", 2 * SMALL, 1);
	cgroup_enter(pod.container);
	make_data_files(pod.empty_dir, 300, 8 * KIB);
	allocate(in_pod("large"), LARGE_FILE + MIB);
	cgroup_enter("/");
	disk_sync();
	assert_true(snapshot()->lost_events[LOSS_INODES_FULL] > 0);
	assert_true(snapshot()->degraded);
	assert_in_range(counted(), 0, bytes_under(pod.empty_dir));
	assert_in_range(bytes_held("/filler", LOCATION_ELSEWHERE), 1, bytes_under("var/filler"));

	remove_tree("var/filler");
	AWAIT(!snapshot()->degraded);
	AWAIT_EQUAL(counted(), bytes_under(pod.empty_dir));
	AWAIT_EQUAL(bytes_held("/filler", LOCATION_ELSEWHERE), 0);
	assert_int_equal(bytes_held(pod.uid, LOCATION_ELSEWHERE), 0);
}

/* The small files' chunk is there, so the large one finds room for only one of its two entries. */
static void what_found_no_room_is_no_growth_when_it_does(void **state)
{
	int64_t gained;

	(void)state;
	agent_remove();
	make_data_files("var/archive", 1, 1);
	allocate("var/archive/large", LARGE_FILE + MIB);
	make_data_files("var/archive", 2, 1);
	disk_sync();
	start_small();
	make_file(in_pod("unsized"));
	cgroup_enter("/archiver");
	make_data_files("var/archive", 2, 8 * KIB);
	cgroup_enter("/filler");
	make_dirs("var/filler");
	for (int i = 0; i < 2 * SMALL; i++)
		allocate(text("var/filler/%d", i), 1);
	disk_sync();
	cgroup_enter("/archiver");
	allocate("var/archive/large", LARGE_FILE + MIB + 8 * KIB);
	cgroup_enter("/");
	allocate(in_pod("unsized"), LARGE_FILE + MIB);
	disk_sync();
	assert_true(counted() < MIB);
	gained = bytes_gained(pod.uid, PART_OWN);

	remove_tree("var/filler");
	AWAIT(!snapshot()->degraded);
	AWAIT_EQUAL(counted(), bytes_under(pod.empty_dir));
	cgroup_enter("/archiver");
	allocate("var/archive/large", LARGE_FILE + MIB + 16 * KIB);
	cgroup_enter("/");
	disk_sync();
	SOON_EQUAL(bytes_held("/archiver", LOCATION_ELSEWHERE) > LARGE_FILE, true);
	assert_in_range(llabs(bytes_gained("/archiver", PART_ELSEWHERE)), 0, MIB);
	assert_true(bytes_gained(pod.uid, PART_OWN) <= gained);
	remove_tree("var/archive");
}

/* Pinned small, as an agent with --max-inodes leaves it. */
static void the_map_grows_and_loses_nothing(void **state)
{
	(void)state;
	start_small();
	agent_stop();
	agent_start();
	for (int batch = 0; batch < SIZED(32, 16); batch++) {
		make_data_files(in_pod(text("%d", batch)), SMALL / 8, 1);
		node.skipped_ms += 1000;
		agent_run_for(50);
	}
	disk_sync();
	SOON_EQUAL(counted(), bytes_under(pod.empty_dir));
	agent_stop();
	agent_open();
	assert_int_equal(counted(), bytes_under(pod.empty_dir));
	remove_tree(pod.empty_dir);
	AWAIT_EQUAL(counted(), 0);
	make_dirs(pod.empty_dir);
}

static void only_files_with_blocks_take_room_and_it_is_given_back(void **state)
{
	const int files = SIZED(20000, 3000);
	int64_t at_first, at_most;

	(void)state;
	agent_remove();
	agent_start();
	at_first = map_entries("nt_sizes");
	make_files(in_pod("files"), files);
	disk_sync();
	assert_in_range(map_entries("nt_sizes"), at_first, at_first + 2);

	make_data_files(in_pod("files"), files, 1);
	disk_sync();
	at_most = map_entries("nt_sizes");
	assert_true(at_most > at_first + 20);
	remove_tree(in_pod("files"));
	AWAIT_EQUAL(counted(), bytes_under(pod.empty_dir));
	node.skipped_ms += 600000;
	AWAIT(map_entries("nt_sizes") <= at_first + 2);
}

static void a_new_mount_starts_from_nothing(void **state)
{
	AUTO(close_fd) int keep = -1;
	char device[32];
	struct stat st;

	(void)state;
	fill(in_pod("mount"));
	cgroup_enter("/mounted");
	fill("var/mounted");
	cgroup_enter("/");
	exact_hooks_await();
	MUST(stat("var", &st));
	snprintf(device, sizeof(device), "/dev/loop%u", minor(st.st_dev));
	keep = MUST(open(device, O_RDONLY)); /* an open loop device outlives its mount */
	agent_await_rest();
	MUST(umount("var"));
	MUST(mount(device, "var", fs_type, 0, NULL));

	AWAIT_EQUAL(bytes_held("/mounted", LOCATION_ELSEWHERE), 0);
	AWAIT_EQUAL(counted(), bytes_under(pod.empty_dir));
	change(in_pod("mount"));
	remove_tree("var/mounted");
	AWAIT_EQUAL(counted(), bytes_under(pod.empty_dir));
	assert_int_equal(bytes_held("/mounted", LOCATION_ELSEWHERE), 0);
}

int byte_map_tests(const char *type)
{
	/* Each goes on from where the one before it ended. */
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_restart_keeps_them_and_overlapping_programs_count_once),
		EXACT_TEST(without_their_links_they_start_anew_and_the_inodes_stay),
		EXACT_TEST(they_can_be_switched_off_and_on),
		cmocka_unit_test(missed_events_are_repaired),
		cmocka_unit_test(a_full_map_is_reported_charges_no_other_and_is_repaired),
		cmocka_unit_test(what_found_no_room_is_no_growth_when_it_does),
		EXACT_TEST(the_map_grows_and_loses_nothing),
		EXACT_TEST(only_files_with_blocks_take_room_and_it_is_given_back),
		EXACT_TEST(a_new_mount_starts_from_nothing),
	};

	fs_type = type;
	node_prepare(type);
	pod_create(&pod);
	agent_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
