/* The record on real pins: birth times, restarts, and the freezer that goes with its verdicts. */
#include <bpf/bpf.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "growth/series.h"
#include "host/freezer.h"
#include "kernel/bytes.h"
#include "kernel/node.h"
#include "kernel/pods.h"

#define LOG_BYTES (INT64_C(512) << 20)

static struct test_pod pod;
static int old_files, new_files;
static uint64_t between_ms; /* the two lots */

static struct nt_track own_track(void)
{
	return *holder(pod.uid).holdings[NODE_INODES].growth[PART_OWN].track;
}

static struct nt_track own_bytes_track(void)
{
	return *holder(pod.uid).holdings[NODE_BYTES].growth[PART_OWN].track;
}

static bool is_dated(void)
{
	bool undated = snapshot_is_undated(snapshot());

	ledger_date(node.ledger);
	return !undated;
}

/* There are more files than are sampled, and the emptyDir is inside another of the pod's. */
static void birth_times_give_a_first_install_its_past(void **state)
{
	struct nt_track track;

	(void)state;
	agent_start();
	assert_int_equal(growth_of(pod.uid, PART_OWN), 0);
	AWAIT(is_dated());
	track = own_track();
	assert_in_range(track.guess.gain, reclaimable(pod.uid) - 4, reclaimable(pod.uid) + 4);
	assert_in_range(series_gain(&track.series, between_ms, 0), new_files * 9 / 10,
			new_files * 11 / 10);
}

/* One file among all those: no sample of inodes would find it. It was written before both lots and
 * after. */
static void a_logs_bytes_are_spread_over_its_life(void **state)
{
	const struct holding holding = holder(pod.uid).holdings[NODE_BYTES];
	const struct nt_track track = own_bytes_track();
	int64_t held = (int64_t)holding_reclaimable(&holding);

	(void)state;
	assert_in_range(track.guess.gain, held * 99 / 100, held * 101 / 100);
	assert_in_range(series_gain(&track.series, between_ms, 0), LOG_BYTES / 100,
			LOG_BYTES * 9 / 10);
}

/* Each filesystem in the way in which it takes no more than it is asked for, even briefly. */
static void grow(const char *path, int64_t to_bytes)
{
	AUTO(close_fd) int fd = MUST(open(path, O_WRONLY | O_CREAT | O_APPEND, 0644));

	if (streq(bytes_gauge().type, "xfs"))
		allocate(path, to_bytes);
	else
		write_bytes(fd, to_bytes - lseek(fd, 0, SEEK_END));
	MUST(fsync(fd));
}

static void what_is_written_and_freed_again_counts_against_a_guess(void **state)
{
	const char *path = text("%s/brief", pod.empty_dir);
	struct nt_guess before = own_bytes_track().guess;

	(void)state;
	grow(path, 1 << 20);
	grow(path, LOG_BYTES / 4); /* its size moves to a large entry, which frees nothing */
	MUST(unlink(path));
	AWAIT_EQUAL((own_bytes_track().guess.freed - before.freed) >> 20, LOG_BYTES / 4 >> 20);
}

static void a_restart_keeps_the_record_and_reads_no_birth_time_again(void **state)
{
	struct nt_track before, after;

	(void)state;
	make_files(text("%s/watched", pod.empty_dir), 100);
	before = own_track();
	agent_stop();
	agent_open();
	assert_false(snapshot_is_undated(snapshot()));
	after = own_track();
	assert_memory_equal(&before, &after, sizeof(before));
	assert_int_equal(after.series.gained, 101);
}

static void what_is_gained_while_no_agent_runs_is_a_guess(void **state)
{
	const struct nt_track *track;

	(void)state;
	agent_stop();
	cgroup_enter("/host");
	make_files("var/host", 300);
	cgroup_enter("/");
	agent_open();
	track = holder("/host").holdings[NODE_INODES].growth[PART_ELSEWHERE].track;
	assert_int_equal(track->series.gained, 301);
	assert_int_equal(track->guess.gain, 301);
}

static void a_holder_that_is_gone_leaves_the_map(void **state)
{
	struct test_pod brief;
	int64_t before = map_entries("nt_record");

	(void)state;
	pod_create(&brief);
	pod_await(&brief);
	assert_true(map_entries("nt_record") > before);
	pod_delete(&brief);
	AWAIT(!holder(brief.uid).id);
	/* The runner's own cgroup made the directories, and may have a track for each resource now.
	 */
	assert_in_range(map_entries("nt_record"), before, before + FS_RESOURCES);
}

static void a_record_of_another_version_is_dropped_and_the_counts_stay(void **state)
{
	AUTO(close_fd) int fd = MUST(bpf_obj_get(PINS "/nt_gauges"));
	const struct nt_gauge gauge = { .version = NT_RECORD_VERSION + 1 };

	(void)state;
	agent_stop();
	for (uint64_t key = 0; key < GAUGES; key++)
		MUST(bpf_map_update_elem(fd, &key, &gauge, BPF_ANY));
	agent_open();
	assert_true(snapshot_is_undated(snapshot()));
	assert_int_equal(growth_of("/host", PART_ELSEWHERE), 0);
	assert_int_equal(held("/host", LOCATION_ELSEWHERE), 301);
}

static char freeze_state(const char *cgroup)
{
	AUTO(close_fd) int fd = MUST(open(text(CGROUPS "%s/cgroup.freeze", cgroup), O_RDONLY));
	char state = 0;

	MUST(read(fd, &state, 1));
	return state;
}

static void only_what_we_froze_is_thawed(void **state)
{
	int fd = ledger_cgroups_fd(node.ledger);
	struct test_pod paused;
	struct error error;

	(void)state;
	pod_create(&paused);
	shell(text("echo 1 >" CGROUPS "%s/cgroup.freeze", paused.container));
	MUST(cgroup_freeze(fd, paused.container));
	MUST(cgroup_freeze(fd, pod.container));
	assert_int_equal(freeze_state(pod.container), '1');

	assert_int_equal(cgroups_thaw_all(node.config.host_root, NULL, &error), 1);
	assert_int_equal(freeze_state(pod.container), '0');
	assert_int_equal(freeze_state(paused.container), '1');
	assert_int_equal(cgroup_thaw(fd, pod.container), 0);
	assert_int_equal(cgroup_thaw(fd, "/kubepods/gone"), 0);
}

int record_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(birth_times_give_a_first_install_its_past),
		EXACT_TEST(a_logs_bytes_are_spread_over_its_life),
		EXACT_TEST(what_is_written_and_freed_again_counts_against_a_guess),
		EXACT_TEST(a_restart_keeps_the_record_and_reads_no_birth_time_again),
		EXACT_TEST(what_is_gained_while_no_agent_runs_is_a_guess),
		EXACT_TEST(a_holder_that_is_gone_leaves_the_map),
		EXACT_TEST(a_record_of_another_version_is_dropped_and_the_counts_stay),
		EXACT_TEST(only_what_we_froze_is_thawed),
	};
	uint64_t made_ms;

	node_prepare(type);
	pod_create(&pod);
	old_files = SIZED(40000, 400);
	new_files = old_files / 4;
	append_to(text("%s/log", pod.empty_dir), 1);
	make_files(text("%s/old", pod.empty_dir), old_files);
	/* The pause must be long beside the age that it will have, or the record blurs it. */
	made_ms = clock_now_ms();
	sleep(SIZED(4, 20));
	between_ms = (made_ms + clock_now_ms()) / 2;
	make_files(text("%s/new", pod.empty_dir), new_files);
	allocate(text("%s/log", pod.empty_dir), LOG_BYTES);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
