/* Where a holder is growing, and with which command, from the kernel's samples alone. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/bytes.h"
#include "kernel/isolation.h"

#define SESSIONS "var/lib/php/sessions"

static unsigned serial;
static int64_t nameless_inodes; /* the filesystem's own */

static void act_as(const char *cgroup, const char *command)
{
	cgroup_enter(cgroup);
	MUST(prctl(PR_SET_NAME, command));
}

/* The agent takes a snapshot each second. */
static void pass_seconds(unsigned seconds)
{
	while (seconds--) {
		node.skipped_ms += 1000;
		snapshot();
	}
}

/* XFS frees in the background: within milliseconds, which here would pass for seconds. */
static void await_frees(void)
{
	AWAIT_EQUAL(inodes_used("var"), inodes_under("var") + nameless_inodes);
}

static const char *spot_text(const char *id, enum gauge_id gauge, enum part part)
{
	const struct spot *spot = holder(id).holdings[gauge].spots[part];

	if (!spot)
		return "nowhere";
	if (!spot->path)
		return text("%s by %s", spot->host_path, spot->command ?: "?");
	return text("%s: %s by %s", spot->container ?: "?", spot->path, spot->command ?: "?");
}

#define assert_spot(id, gauge, part, want) assert_string_equal(spot_text(id, gauge, part), want)

static void add_files(const char *dir, int count)
{
	while (count--)
		make_file(text("%s/%u", dir, ++serial));
}

/* A layer counts from the moment that it is found, and has its name when that search has ended. */
static bool is_named(const struct test_pod *pod)
{
	AUTO(places_free) struct places places = ledger_places(node.ledger, pod->uid);

	return places.containers.count && places.containers.items[0].container;
}

/* Returns the path of its root, as a process in it writes there. */
static const char *app_start(struct test_pod *pod, struct container_spec spec)
{
	static char root[32];

	pod_create(pod);
	spec.name = "app";
	container_start_isolated(pod, &containerd, spec);
	pod_await(pod);
	AWAIT(is_named(pod));
	MUST(snprintf(root, sizeof(root), "/proc/%d/root", pod->process));
	act_as(pod->container, "setup");
	make_dirs(text("%s/" SESSIONS, root));
	make_dirs(text("%s/tmp", root));
	snapshot();
	return root;
}

static void postdrop(const void *name)
{
	MUST(prctl(PR_SET_NAME, "postdrop"));
	make_file(text("var/spool/postfix/maildrop/%s.tmp", (const char *)name));
	MUST(rename(text("var/spool/postfix/maildrop/%s.tmp", (const char *)name),
		    text("var/spool/postfix/maildrop/%s", (const char *)name)));
}

static void a_slow_leak_of_short_lived_host_processes_is_named(void **state)
{
	(void)state;
	make_dirs("var/spool/postfix/maildrop");
	for (int i = 0; i < 12; i++) {
		await_task(task_start("/user.slice", postdrop, text("%d", i)));
		pass_seconds(5);
	}
	AWAIT(holder("/user.slice").id);
	assert_spot("/user.slice", NODE_INODES, PART_ELSEWHERE,
		    "/var/spool/postfix/maildrop by postdrop");
}

static void a_leak_passes_to_the_heir_of_its_cgroups(void **state)
{
	(void)state;
	make_dirs("var/spool/postfix/maildrop");
	make_dirs(CGROUPS "/cron.slice");
	for (int i = 0; i < 3; i++) {
		await_task(task_start("/cron.slice/run.scope", postdrop, text("cron%d", i)));
		pass_seconds(1);
		cgroup_remove("/cron.slice/run.scope");
	}
	AWAIT(streq(spot_text("/cron.slice", NODE_INODES, PART_ELSEWHERE),
		    "/var/spool/postfix/maildrop by postdrop"));
}

static void leak_flat(const char *root)
{
	add_files(text("%s/" SESSIONS, root), 1);
}

static void leak_hashed(const char *root)
{
	unsigned hash = ++serial * 2654435761U;
	const char *dir = text("%s/" SESSIONS "/%x/%x", root, hash >> 28, hash >> 24 & 15);

	make_dirs(dir);
	add_files(dir, 1);
}

static void leak_directory(const char *root)
{
	const char *dir = text("%s/" SESSIONS "/request%u", root, ++serial);

	make_dirs(dir);
	add_files(dir, 3);
}

static void leak_by_rename(const char *root)
{
	make_file(text("%s/tmp/new", root));
	MUST(rename(text("%s/tmp/new", root), text("%s/" SESSIONS "/%u", root, ++serial)));
}

static void churn_singly(const char *root, int count)
{
	while (count--) {
		make_file(text("%s/tmp/work", root));
		MUST(unlink(text("%s/tmp/work", root)));
	}
}

/* So the agent finds a whole batch there, every other time. */
static void churn_in_batches(const char *root, int count)
{
	if (access(text("%s/tmp/0", root), F_OK) == 0)
		remove_files(text("%s/tmp", root), count);
	else
		make_files(text("%s/tmp", root), count);
}

/* Each file lasts for a second, so the agent always finds the last second's. */
static void churn_with_a_stock(const char *root, int count)
{
	const char *dirs[] = { text("%s/tmp/a", root), text("%s/tmp/b", root) };
	bool second = access(text("%s/0", dirs[0]), F_OK) == 0;
	AUTO(free_memory) char *old = strdup(dirs[!second]);
	AUTO(free_memory) char *new = strdup(dirs[second]);

	if (access(text("%s/0", old), F_OK) == 0)
		remove_files(old, count);
	make_files(new, count);
}

static const struct leak_case {
	const char *name;
	void (*leak)(const char *root);
	int rate, seconds;
	void (*churn)(const char *root, int count);
	int loaded;
} leak_cases[] = {
	{ "20,000 files in a second", leak_flat, 20000, .seconds = 1 },
	{ "a leak over hashed directories", leak_hashed, 3, .seconds = 60 },
	{ "a fast one", leak_hashed, 1000, .seconds = 1 },
	{ "a directory for each request", leak_directory, 1, .seconds = 60 },
	{ "files that are renamed into place", leak_by_rename, 3, .seconds = 10 },
	{ "a leak beside temporary files", leak_flat, 3, 8, .churn = churn_singly },
	{ "beside batches of them", leak_flat, 3, 7, .churn = churn_in_batches },
	{ "beside a steady stock of them", leak_flat, 3, 8, .churn = churn_with_a_stock },
	{ "a leak after data was loaded", leak_flat, 3, 20, .loaded = 2000 },
};

static void check_leak(void **state)
{
	const struct leak_case *row = *state;
	struct test_pod pod;
	const char *root = app_start(&pod, (struct container_spec){});

	make_files(text("%s/data", root), row->loaded);
	pass_seconds(1);
	for (int second = 0; second < row->seconds; second++) {
		MUST(prctl(PR_SET_NAME, "php-fpm"));
		for (int i = 0; i < SIZED(row->rate, MIN(row->rate, 200)); i++)
			row->leak(root);
		MUST(prctl(PR_SET_NAME, "convert"));
		if (row->churn) {
			row->churn(root, SIZED(1000, 100));
			await_frees();
		}
		pass_seconds(1);
	}
	assert_spot(pod.uid, NODE_INODES, PART_OWN, "app: /" SESSIONS " by php-fpm");
	assert_string_equal(holder(pod.uid).holdings[NODE_INODES].spots[PART_OWN]->host_path,
			    text("/%s/fs/" SESSIONS, pod.layer));
	cgroup_enter("/");
	pod_delete(&pod);
}

static void a_mount_is_named_as_its_container_has_it(void **state)
{
	struct test_pod pod;
	const char *root;

	(void)state;
	make_dirs("var/shared/sub");
	root = app_start(&pod,
			 (struct container_spec){ .volume = "var/shared/sub", .nested = true });
	act_as(pod.container, "java");
	make_files(text("%s/data/cache", root), 0);
	make_files(text("%s/data/sub/dumps", root), 0);
	for (int second = 0; second < 10; second++) {
		add_files(text("%s/data/cache", root), 10);
		add_files(text("%s/data/sub/dumps", root), 10);
		pass_seconds(1);
	}
	AWAIT(held(pod.uid, LOCATION_ELSEWHERE));
	assert_spot(pod.uid, NODE_INODES, PART_OWN, "app: /data/cache by java");
	assert_spot(pod.uid, NODE_INODES, PART_ELSEWHERE, "app: /data/sub/dumps by java");

	cgroup_enter("/");
	container_stop(&pod);
	cgroup_remove(pod.cgroup);
	AWAIT(!holder(pod.uid).running);
	pass_seconds(1);
	assert_spot(pod.uid, NODE_INODES, PART_OWN, "app: /data/cache by java");
}

static void a_volume_has_the_spot_of_its_writers_and_keeps_it(void **state)
{
	static const char volume[] = VOLUME_ID_PREFIX "/var/buffers";
	struct test_pod pod;
	const char *root;

	(void)state;
	make_dirs("var/buffers/chunks");
	root = app_start(&pod, (struct container_spec){ .volume = "var/buffers" });
	AWAIT(holder(volume).id && !holder(volume).walking);
	act_as(pod.container, "fluent-bit");
	for (int second = 0; second < 4; second++) {
		add_files(text("%s/data/chunks", root), 10);
		pass_seconds(1);
	}
	AWAIT_EQUAL(held(pod.uid, LOCATION_ELSEWHERE), 40);
	assert_spot(pod.uid, NODE_INODES, PART_ELSEWHERE, "app: /data/chunks by fluent-bit");
	assert_spot(volume, NODE_INODES, PART_ELSEWHERE, "/var/buffers/chunks by fluent-bit");

	cgroup_enter("/");
	pod_delete(&pod);
	AWAIT(!holder(pod.uid).id);
	assert_spot(volume, NODE_INODES, PART_ELSEWHERE, "/var/buffers/chunks by fluent-bit");
}

static void bytes_are_named_by_their_file_or_directory(void **state)
{
	struct test_pod pod;
	const char *root = app_start(&pod, (struct container_spec){});

	(void)state;
	exact_hooks_await();
	act_as(pod.container, "logger");
	for (int second = 0; second < 8; second++) {
		append_to(text("%s/tmp/app.log", root), 2 * MIB);
		allocate(text("%s/work", root), 30 * MIB);
		MUST(unlink(text("%s/work", root)));
		await_frees();
		pass_seconds(1);
	}
	assert_spot(pod.uid, NODE_BYTES, PART_OWN, "app: /tmp/app.log by logger");

	act_as(pod.container, "dumper");
	for (int i = 0; i < 60; i++) {
		allocate(text("%s/" SESSIONS "/%d", root, i), 2 * MIB);
		pass_seconds(i % 10 == 9);
	}
	assert_spot(pod.uid, NODE_BYTES, PART_OWN, "app: /" SESSIONS " by dumper");
	cgroup_enter("/");
	pod_delete(&pod);
}

static void empty_files_that_take_bytes_are_named_for_those(void **state)
{
	(void)state;
	make_dirs("var/empty");
	act_as("/toucher", "touch");
	make_files("var/empty", 20);
	AWAIT(holder("/toucher").id);
	if (bytes_gauge().inode_bytes)
		assert_spot("/toucher", NODE_BYTES, PART_ELSEWHERE, "/var/empty by touch");
}

static void a_leak_from_before_its_layer_was_found_is_named(void **state)
{
	struct test_pod pod;

	(void)state;
	pod_create(&pod);
	container_start_isolated(&pod, &containerd, (struct container_spec){ .name = "app" });
	make_dirs(text("/proc/%d/root/tmp", pod.process));
	act_as(pod.container, "early");
	make_files(text("/proc/%d/root/tmp", pod.process), 100);
	cgroup_enter("/");
	snapshot();
	pod_await(&pod);
	AWAIT(is_named(&pod));
	assert_spot(pod.uid, NODE_INODES, PART_OWN, "app: /tmp by early");
}

static void a_busy_holder_leaves_the_others_their_samples(void **state)
{
	AUTO(places_free) struct places places = {};

	(void)state;
	make_dirs("var/drip");
	act_as("/quiet", "drip");
	make_files("var/drip", 10);
	act_as("/busy", "flood");
	for (int second = 0; second < 20; second++) {
		for (int i = 0; i < SIZED(100, 10); i++)
			leak_directory("var/busy");
		pass_seconds(1);
	}
	AWAIT(holder("/quiet").id && holder("/busy").id);
	assert_spot("/quiet", NODE_INODES, PART_ELSEWHERE, "/var/drip by drip");
	places = ledger_places(node.ledger, "/busy");
	assert_in_range(places.sample_count, 32, 64);

	remove_tree("var/busy");
	AWAIT(streq(spot_text("/busy", NODE_INODES, PART_ELSEWHERE), "nowhere"));
}

static void any_name_and_any_depth_is_named(void **state)
{
	static const char odd[] =
		"var/a\033[2J\n\xff\xe2\x80\xae"; // NOLINT(misc-misleading-bidirectional)
	char deep[1024] = "var";
	const char *named;

	(void)state;
	make_dirs(odd);
	act_as("/odd", "b\033\n\xff");
	make_files(odd, 20);
	AWAIT(holder("/odd").id);
	assert_spot("/odd", NODE_INODES, PART_ELSEWHERE, text("/%s by b\033\n\xff", odd));

	for (size_t length = strlen(deep); length < 420; length += 4)
		memcpy(deep + length, "/abc", sizeof("/abc"));
	cgroup_enter("/");
	make_dirs(deep);
	act_as("/deep", "deep");
	make_files(deep, 20);
	AWAIT(holder("/deep").id);
	named = holder("/deep").holdings[NODE_INODES].spots[PART_ELSEWHERE]->host_path;
	assert_in_range(strlen(named), 350, 380);
	assert_memory_equal(named + 1, deep, strlen(named + 1));
	assert_int_equal(deep[strlen(named + 1)], '/');
}

static void spots_last_through_a_restart(void **state)
{
	struct test_pod pod;
	const char *root = app_start(&pod, (struct container_spec){});

	(void)state;
	act_as(pod.container, "php-fpm");
	add_files(text("%s/" SESSIONS, root), 50);
	snapshot();
	cgroup_enter("/");
	agent_stop();

	container_stop(&pod);
	make_dirs("var/meanwhile");
	act_as("/meanwhile", "night");
	make_files("var/meanwhile", 50);
	cgroup_enter("/");
	agent_start();
	AWAIT(snapshot()->searched);
	assert_spot(pod.uid, NODE_INODES, PART_OWN, "?: /" SESSIONS " by php-fpm");
	assert_spot("/meanwhile", NODE_INODES, PART_ELSEWHERE, "/var/meanwhile by night");
}

static int leave(void **state)
{
	act_as("/", "kernel_test");
	return nothing_was_lost(state);
}

int spot_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_slow_leak_of_short_lived_host_processes_is_named,
					  leave),
		cmocka_unit_test_teardown(a_leak_passes_to_the_heir_of_its_cgroups, leave),
		cmocka_unit_test_teardown(a_mount_is_named_as_its_container_has_it, leave),
		cmocka_unit_test_teardown(a_volume_has_the_spot_of_its_writers_and_keeps_it, leave),
		cmocka_unit_test_teardown(bytes_are_named_by_their_file_or_directory, leave),
		cmocka_unit_test_teardown(empty_files_that_take_bytes_are_named_for_those, leave),
		cmocka_unit_test_teardown(a_leak_from_before_its_layer_was_found_is_named, leave),
		cmocka_unit_test_teardown(a_busy_holder_leaves_the_others_their_samples, leave),
		cmocka_unit_test_teardown(any_name_and_any_depth_is_named, leave),
		cmocka_unit_test_teardown(spots_last_through_a_restart, leave),
	};
	int failed;

	node_prepare(type);
	nameless_inodes = inodes_used("var") - inodes_under("var");
	agent_start();
	failed = RUN_TABLE(leak_cases, check_leak);
	return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
