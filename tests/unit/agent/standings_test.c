/*
 * When a listed cgroup is checked, and how long a check holds. A plain directory plays the cgroup
 * tree, so that a read can be made to hang. The processes are real.
 */
#include "agent/standings.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "check.h"

#define PATIENCE_MS 60000
#define PROCS	    "job/cgroup.procs"

struct fake_tree {
	char path[32];
	int fd;
	pid_t child;
	struct standings *standings;
	struct holder job;
	struct verdict verdict;
};

static int tree_make(void **state)
{
	static struct fake_tree tree;

	tree = (struct fake_tree){ "/tmp/standings.XXXXXX",
				   .job = { "/job", hash_text("/job"), .kind = HOLDER_CGROUP } };
	tree.fd = open(mkdtemp(tree.path), O_PATH | O_CLOEXEC);
	*state = &tree;
	return mkdirat(tree.fd, "job", 0700);
}

static int entry_remove(const char *path, const struct stat *st, int kind, struct FTW *place)
{
	(void)st, (void)kind, (void)place;
	return remove(path);
}

static void child_end(struct fake_tree *tree)
{
	if (tree->child && kill(tree->child, SIGKILL) == 0)
		waitpid(tree->child, NULL, 0);
	tree->child = 0;
}

static int tree_remove(void **state)
{
	struct fake_tree *tree = *state;

	standings_close(tree->standings);
	child_end(tree);
	close(tree->fd);
	return nftw(tree->path, entry_remove, 4, FTW_DEPTH | FTW_PHYS);
}

/* Makes a process of that name the job's only one. */
static void job_runs(struct fake_tree *tree, const char *name)
{
	AUTO(close_fd) int fd = openat(tree->fd, "new", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	child_end(tree);
	tree->child = fork();
	if (tree->child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, name);
		raise(SIGSTOP);
		_exit(0);
	}
	assert_int_equal(waitpid(tree->child, NULL, WUNTRACED), tree->child);
	dprintf(fd, "%d\n", tree->child);
	assert_int_equal(renameat(tree->fd, "new", tree->fd, PROCS), 0);
}

static void watch(struct fake_tree *tree, const char *list)
{
	const struct cgroup_checker checker = { tree->fd, tree->path, .kubelet_dir = "/kubelet" };
	struct error error;

	assert_int_equal(standings_open(list, &checker, &tree->standings, &error), 0);
	standings_follow(tree->standings, &tree->verdict, clock_now_ms());
}

/* One step of an agent whose clock is ahead. Returns whether it wants the next one soon. */
static bool step(struct fake_tree *tree, uint64_t ahead_ms)
{
	struct snapshot snapshot = { clock_now_ms() + ahead_ms, .holders = &tree->job,
				     .holder_count = 1 };

	standings_mark(tree->standings, &snapshot);
	return standings_follow(tree->standings, &tree->verdict, snapshot.now_ms);
}

static void step_until(struct fake_tree *tree, enum standing standing)
{
	for (uint64_t end_ms = clock_now_ms() + PATIENCE_MS; clock_now_ms() < end_ms;
	     usleep(5000)) {
		step(tree, 0);
		if (tree->job.standing == standing)
			return;
	}
	fail_msg("its standing is still %d", tree->job.standing);
}

static void job_gains(struct fake_tree *tree)
{
	tree->job.holdings[NODE_INODES].growth[PART_ELSEWHERE].gained = 1;
}

static void the_first_snapshot_has_the_standing_of_what_was_there_at_start(void **state)
{
	struct fake_tree *tree = *state;

	job_runs(tree, "backup");
	watch(tree, "job");
	step(tree, 0);
	assert_int_equal(tree->job.standing, STANDING_LISTED);
	assert_null(tree->job.vital_as);

	tree->job.is_self = true;
	step(tree, 0);
	assert_int_equal(tree->job.standing, STANDING_VITAL);
	assert_string_equal(tree->job.vital_as, "the agent");
}

static void without_a_list_a_cgroup_is_unlisted_or_vital(void **state)
{
	struct fake_tree *tree = *state;

	watch(tree, NULL);
	job_gains(tree);
	assert_false(step(tree, 0));
	assert_int_equal(tree->job.standing, STANDING_UNLISTED);

	tree->job = (struct holder){ "/user.slice", 1, .kind = HOLDER_CGROUP };
	step(tree, 0);
	assert_int_equal(tree->job.standing, STANDING_VITAL);
}

static void a_new_cgroup_that_gains_brings_the_next_step_forward(void **state)
{
	struct fake_tree *tree = *state;

	assert_int_equal(unlinkat(tree->fd, "job", AT_REMOVEDIR), 0);
	watch(tree, "job");
	assert_int_equal(mkdirat(tree->fd, "job", 0700), 0);
	job_runs(tree, "backup");
	assert_false(step(tree, 0));
	job_gains(tree);
	assert_true(step(tree, 0));
	assert_int_equal(tree->job.standing, STANDING_UNCHECKED);
	step_until(tree, STANDING_LISTED);
}

static void an_idle_cgroup_is_never_read(void **state)
{
	struct fake_tree *tree = *state;
	AUTO(close_fd) int reads = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	char path[64], events[256];

	job_runs(tree, "backup");
	watch(tree, "job");
	snprintf(path, sizeof(path), "%s/" PROCS, tree->path);
	assert_true(inotify_add_watch(reads, path, IN_OPEN) >= 0);
	for (uint64_t second = 0; second < 60; second++) {
		assert_false(step(tree, second * 1000));
		usleep(1000);
	}
	assert_true(read(reads, events, sizeof(events)) < 0);
	assert_int_equal(tree->job.standing, STANDING_UNCHECKED);
}

static void sshd_is_found(struct fake_tree *tree)
{
	job_runs(tree, "backup");
	watch(tree, "/");
	step_until(tree, STANDING_LISTED);
	job_runs(tree, "sshd");
	step_until(tree, STANDING_VITAL);
	assert_non_null(strstr(tree->job.vital_as, "login"));
}

static void a_process_that_is_moved_in_is_found_under_pressure(void **state)
{
	struct fake_tree *tree = *state;

	tree->verdict.gauges[IMAGE_INODES].pressure = PRESSURE_GRACE;
	sshd_is_found(tree);
}

static void a_process_that_is_moved_in_is_found_under_a_cap(void **state)
{
	struct fake_tree *tree = *state;
	struct cap cap = { .holder = tree->job.key };

	tree->verdict = (struct verdict){ .caps = &cap, .cap_count = 1 };
	sshd_is_found(tree);
}

static void a_cgroup_stays_vital_while_its_service_restarts(void **state)
{
	struct fake_tree *tree = *state;
	struct snapshot without = { 0 };

	job_runs(tree, "kubelet");
	watch(tree, "job");
	job_runs(tree, "sleep");
	without.now_ms = clock_now_ms() + 2 * (uint64_t)CHECK_VALID_MS;
	standings_mark(tree->standings, &without);
	step(tree, VITAL_MEMORY_MS / 2);
	assert_int_equal(tree->job.standing, STANDING_VITAL);
	step(tree, VITAL_MEMORY_MS);
	assert_int_equal(tree->job.standing, STANDING_UNCHECKED);
}

static void a_check_that_hangs_holds_up_no_step_and_ends_containment(void **state)
{
	struct fake_tree *tree = *state;
	int writer;

	job_runs(tree, "backup");
	watch(tree, "job");
	assert_int_equal(unlinkat(tree->fd, PROCS, 0), 0);
	assert_int_equal(mkfifoat(tree->fd, PROCS, 0600), 0);
	job_gains(tree);
	step(tree, 0);
	writer = openat(tree->fd, PROCS, O_WRONLY | O_CLOEXEC); /* returns once the thread reads */
	assert_false(step(tree, CHECK_VALID_MS));
	assert_int_equal(tree->job.standing, STANDING_UNCHECKED);
	assert_int_equal(unlinkat(tree->fd, PROCS, 0), 0);
	close(writer);
}

static void a_cgroup_that_cannot_be_read_is_not_contained(void **state)
{
	struct fake_tree *tree = *state;

	assert_int_equal(mkdirat(tree->fd, PROCS, 0700), 0);
	watch(tree, "job");
	step(tree, 0);
	assert_int_equal(tree->job.standing, STANDING_UNCHECKED);
}

#define TREE_TEST(test) cmocka_unit_test_setup_teardown(test, tree_make, tree_remove)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(the_first_snapshot_has_the_standing_of_what_was_there_at_start),
		TREE_TEST(without_a_list_a_cgroup_is_unlisted_or_vital),
		TREE_TEST(a_new_cgroup_that_gains_brings_the_next_step_forward),
		TREE_TEST(an_idle_cgroup_is_never_read),
		TREE_TEST(a_process_that_is_moved_in_is_found_under_pressure),
		TREE_TEST(a_process_that_is_moved_in_is_found_under_a_cap),
		TREE_TEST(a_cgroup_stays_vital_while_its_service_restarts),
		TREE_TEST(a_check_that_hangs_holds_up_no_step_and_ends_containment),
		TREE_TEST(a_cgroup_that_cannot_be_read_is_not_contained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
