/* A hostPath or a persistent volume is a holder, and what is in it stays its writers' too. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/bytes.h"
#include "kernel/isolation.h"

static const char *id_of(const char *dir)
{
	return text(VOLUME_ID_PREFIX "/%s", dir);
}

static int64_t in_volume(const char *dir)
{
	return held(id_of(dir), LOCATION_ELSEWHERE);
}

static int64_t bytes_in_volume(const char *dir)
{
	return bytes_held(id_of(dir), LOCATION_ELSEWHERE);
}

static void await_volume(const char *dir)
{
	disk_sync();
	AWAIT_EQUAL(in_volume(dir), inodes_under(dir));
	AWAIT_EQUAL(bytes_in_volume(dir), bytes_under(dir));
	AWAIT(!holder(id_of(dir)).walking);
}

static void writer_start(struct test_pod *pod, const char *dir)
{
	make_dirs(dir);
	pod_create(pod);
	container_start_isolated(pod, &containerd, (struct container_spec){ .volume = dir });
	pod_await(pod);
}

static void write_as(const char *cgroup, const char *dir, int count)
{
	cgroup_enter(cgroup);
	make_dirs(dir);
	make_data_files(dir, count, 8 * KIB);
	cgroup_enter("/");
}

/* What the volume says that a holder has in it; -1 if that is none of its writers. */
static int64_t written_by(const char *dir, const char *id)
{
	const struct volume *volume = holder(id_of(dir)).volume;

	for (size_t i = 0; volume && i < volume->writer_count; i++)
		if (streq(volume->writers[i].holder->id, id))
			return (int64_t)volume->writers[i].amount[NODE_INODES];
	return -1;
}

static int64_t beside_the_total(void)
{
	const struct snapshot *now = snapshot();
	const struct gauge *gauge = &now->gauges[NODE_INODES];
	uint64_t sum = gauge->unattributed;

	for (size_t i = 0; i < now->holder_count; i++) {
		const struct holding *holding = &now->holders[i].holdings[NODE_INODES];

		sum += holding_reclaimable(holding) + holding_elsewhere(holding) -
		       holding->in_volumes;
	}
	return (int64_t)(sum - gauge_used(gauge));
}

static void a_volume_has_all_that_is_in_it_and_each_writer_its_own(void **state)
{
	const char *dir = "var/data/shared";
	struct test_pod one, other;

	(void)state;
	write_as("/system.slice/restore.service", "var/data/shared/old", 100);
	writer_start(&one, dir);
	writer_start(&other, dir);
	await_volume(dir);
	assert_int_equal(growth_of(id_of(dir), PART_ELSEWHERE), 0);
	assert_int_equal(written_by(dir, one.uid), 0);

	write_as(one.container, "var/data/shared/old/deep/er", 300);
	write_as(other.container, "var/data/shared/new", 50);
	write_as(other.container, "var/outside", 7);
	await_volume(dir);
	assert_int_equal(growth_of(id_of(dir), PART_ELSEWHERE), 2 + 300 + 1 + 50);
	assert_int_equal(held(one.uid, LOCATION_ELSEWHERE), 2 + 300);
	assert_int_equal(growth_of(one.uid, PART_ELSEWHERE), 2 + 300);
	assert_int_equal(bytes_held(one.uid, LOCATION_ELSEWHERE),
			 bytes_under("var/data/shared/old/deep"));
	assert_int_equal(held(other.uid, LOCATION_ELSEWHERE), 1 + 50 + 1 + 7);
	assert_int_equal(holder(other.uid).holdings[NODE_INODES].in_volumes, 1 + 50);
	assert_int_equal(written_by(dir, other.uid), 1 + 50);
	assert_int_equal(held("/system.slice/restore.service", LOCATION_ELSEWHERE), 2 + 100);
	assert_int_equal(written_by(dir, "/system.slice/restore.service"), 1 + 100);
	assert_int_equal(beside_the_total(), 0);

	remove_tree("var/data/shared/old/deep");
	await_volume(dir);
	assert_int_equal(held(one.uid, LOCATION_ELSEWHERE), 0);
	assert_int_equal(growth_of(id_of(dir), PART_ELSEWHERE), 1 + 50);
}

static void skip_to_the_sweep(void)
{
	agent_run_for(100);
	node.skipped_ms += 15000;
}

static void a_volume_outlives_its_writers_and_the_agent(void **state)
{
	const char *dir = "var/data/spool";
	int64_t slots, shares = map_entries("nt_shares"), of_parent;
	struct test_pod first, second;
	char parent[PATH_SIZE];
	uint64_t container;

	(void)state;
	writer_start(&first, dir);
	await_volume(dir);
	write_as(first.container, "var/data/spool/a", 200);
	await_volume(dir);
	snprintf(parent, sizeof(parent), "%.*s", (int)(strrchr(first.cgroup, '/') - first.cgroup),
		 first.cgroup);
	of_parent = held(parent, LOCATION_ELSEWHERE);

	/* A container that starts again is the same pod. */
	container = cgroup_id(first.container);
	container_stop(&first);
	skip_to_the_sweep();
	AWAIT((node.skipped_ms += 100, !cgroup_has_entry(container)));
	assert_int_equal(written_by(dir, first.uid), 1 + 200);
	assert_int_equal(held(first.uid, LOCATION_ELSEWHERE), 1 + 200);

	pod_delete(&first);
	AWAIT_EQUAL(held(first.uid, LOCATION_ELSEWHERE), 0);
	assert_int_equal(in_volume(dir), 2 + 200);
	assert_int_equal(held(parent, LOCATION_ELSEWHERE), of_parent);
	skip_to_the_sweep();
	agent_stop();
	agent_start();
	skip_to_the_sweep();
	AWAIT_EQUAL((node.skipped_ms += 100, map_entries("nt_shares")), shares);
	await_volume(dir);
	assert_int_equal(held(parent, LOCATION_ELSEWHERE), of_parent);
	assert_int_equal(growth_of(id_of(dir), PART_ELSEWHERE), 1 + 200);

	/* The next writer makes one of the old files longer. */
	writer_start(&second, dir);
	cgroup_enter(second.container);
	for (int i = 0; i < 4; i++) {
		usleep(20000);
		append_to("var/data/spool/a/0", MIB);
		disk_sync();
	}
	cgroup_enter("/");
	await_volume(dir);
	assert_int_equal(bytes_held(second.uid, LOCATION_ELSEWHERE),
			 bytes_under("var/data/spool/a/0"));
	assert_true(bytes_gained(second.uid, PART_ELSEWHERE) >= 2 * MIB);

	slots = slots_taken();
	container_stop(&second);
	remove_tree(dir);
	AWAIT(!holder(id_of(dir)).id);
	AWAIT_EQUAL((node.skipped_ms += 100, map_entries("nt_shares")), shares);
	AWAIT((node.skipped_ms += 100, slots_taken() <= slots - 2));
}

static int64_t left_in_volumes(enum gauge_id id)
{
	return growth_series(&snapshot()->gauges[id].left_growth)->gained;
}

/* Its cgroups then own nothing but their shares, and have no slot of their own. */
static void a_pod_that_wrote_nowhere_else_leaves_its_past_in_volumes(void **state)
{
	const char *dir = "var/data/only";
	struct test_pod pod;
	int64_t before;

	(void)state;
	writer_start(&pod, dir);
	agent_remove();
	agent_start();
	await_volume(dir);
	before = left_in_volumes(NODE_INODES);
	write_as(pod.container, dir, 200);
	await_volume(dir);
	pod_delete(&pod);
	AWAIT_EQUAL(held(pod.uid, LOCATION_ELSEWHERE), 0);
	assert_int_equal(left_in_volumes(NODE_INODES) - before, 200);
	remove_tree(dir);
}

static void the_past_of_an_ended_writer_goes_where_its_files_go(void **state)
{
	const char *dir = "var/data/partly";
	int64_t of_parent, inodes, bytes;
	char parent[PATH_SIZE];
	struct test_pod pod;

	(void)state;
	make_dirs("var/beside");
	writer_start(&pod, dir);
	await_volume(dir);
	snprintf(parent, sizeof(parent), "%.*s", (int)(strrchr(pod.cgroup, '/') - pod.cgroup),
		 pod.cgroup);
	of_parent = growth_of(parent, PART_ELSEWHERE);
	inodes = left_in_volumes(NODE_INODES);
	bytes = left_in_volumes(NODE_BYTES);
	cgroup_enter(pod.container);
	make_data_files(dir, 10, MIB);
	make_files("var/beside", 500);
	cgroup_enter("/");
	await_volume(dir);

	pod_delete(&pod);
	AWAIT_EQUAL(held(pod.uid, LOCATION_ELSEWHERE), 0);
	assert_int_equal(growth_of(parent, PART_ELSEWHERE) - of_parent, 500);
	assert_int_equal(left_in_volumes(NODE_INODES) - inodes, 10);
	assert_in_range(left_in_volumes(NODE_BYTES) - bytes, 9 * MIB, 11 * MIB);
	remove_tree(dir);
	remove_tree("var/beside");
}

static void a_volume_that_was_filled_before_the_agent_is_found(void **state)
{
	const char *dir = "var/data/early";
	struct test_pod pod;

	(void)state;
	writer_start(&pod, dir);
	agent_remove();
	write_as(pod.container, "var/data/early/files", quick ? 500 : 20000);
	agent_start();
	await_volume(dir);
	assert_int_equal(written_by(dir, pod.uid), 0);
	assert_int_equal(held(pod.uid, LOCATION_ELSEWHERE), 0);
	assert_int_equal(beside_the_total(), 0);

	/* Its files' birth times stand in for its past. */
	AWAIT((ledger_date(node.ledger), !holder(id_of(dir)).holdings[NODE_INODES].undated_ms));
	assert_in_range(growth_of(id_of(dir), PART_ELSEWHERE), in_volume(dir) * 9 / 10,
			in_volume(dir));
	remove_tree(dir);
}

static void old_files_of_a_volume_give_their_room_to_pods(void **state)
{
	const char *dir = "var/data/large";
	struct test_pod pod;

	(void)state;
	agent_remove();
	remove_tree("var/data");
	make_files(dir, 5000);
	node.config.max_inodes = 16384;
	agent_start();
	writer_start(&pod, dir);
	AWAIT_EQUAL(in_volume(dir), 1 + 5000);
	for (int i = 0; i < 12; i++) {
		make_files(text("%s/%d", pod.empty_dir, i), 1000);
		node.skipped_ms += 1000;
		agent_run_for(20);
		if (i == 8)
			AWAIT((node.skipped_ms += 100,
			       control_map()->chunks < 10000 / NT_CHUNK_INODES + 50));
	}
	assert_int_equal(in_volume(dir), 0);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));
}

static void of_nested_volumes_the_inner_one_has_a_file(void **state)
{
	static const char *const orders[][2] = { { "var/nest/1", "var/nest/1/inner" },
						 { "var/nest/2/inner", "var/nest/2" } };

	(void)state;
	for (int i = 0; i < 2; i++) {
		struct test_pod first, second;

		write_as("/", text("var/nest/%d/inner/files", i + 1), 40);
		write_as("/", text("var/nest/%d/files", i + 1), 10);
		writer_start(&first, orders[i][0]);
		AWAIT(in_volume(orders[i][0]) && !holder(id_of(orders[i][0])).walking);
		writer_start(&second, orders[i][1]);
		await_volume(orders[i][!i]);
		AWAIT(in_volume(orders[i][i]) && !holder(id_of(orders[i][i])).walking);
		assert_int_equal(in_volume(orders[i][i]), 2 + 10);
		assert_int_equal(in_volume(orders[i][!i]), 2 + 40);
	}
}

static void a_mount_around_or_inside_pods_directories_is_no_volume(void **state)
{
	int64_t before = map_entries("nt_volumes");
	struct test_pod app, pod;
	const char *const dirs[] = { "var", "var/log", "var/lib/containerd", app.empty_dir };

	(void)state;
	pod_create(&app);
	for (size_t i = 0; i < ARRAY_SIZE(dirs); i++) {
		writer_start(&pod, dirs[i]);
		assert_null(holder(id_of(dirs[i])).id);
	}
	make_dirs("var/data/read-only");
	pod_create(&pod);
	container_start_isolated(
		&pod, &containerd,
		(struct container_spec){ .volume = "var/data/read-only", .read_only = true });
	pod_await(&pod);
	assert_in_range(map_entries("nt_volumes"), 0, before);
}

/* The API server may say so only after the container has started. */
static void what_an_ephemeral_volume_came_with_is_no_gain_of_its_pod(void **state)
{
	const char *dir = "var/data/cloned";
	struct test_pod pod;
	int64_t before;

	(void)state;
	agent_remove();
	make_files(dir, 300);
	agent_start();
	writer_start(&pod, dir);
	await_volume(dir);
	write_as(pod.container, "var/data/cloned/own", 20);
	before = growth_of(pod.uid, PART_OWN);
	ledger_add_volume(node.ledger, pod.uid, "/var/data/cloned", false);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), 1 + inodes_under(dir));
	assert_int_equal(growth_of(pod.uid, PART_OWN) - before, 1 + 20);
	AWAIT(!holder(id_of(dir)).id);
}

static const struct volume *named(const char *dir, const char *uid, const struct pod *pod)
{
	struct snapshot *now = (struct snapshot *)snapshot();
	const struct volume *found = NULL;

	for (struct holder *each = now->holders; each < now->holders + now->holder_count; each++) {
		each->pod = streq(each->id, uid) ? pod : NULL;
		found = streq(each->id, id_of(dir)) ? each->volume : found;
	}
	ledger_name_volumes(node.ledger);
	assert_non_null(found);
	return found;
}

static void its_claim_and_its_writers_names_outlast_them(void **state)
{
	const struct pod listed = { .namespace = "shop",
				    .name = "db-0",
				    .claim_mounts = &(struct label){ "/data", "data-db-0" },
				    .claim_mount_count = 1 };
	const struct pod backup = { .namespace = "shop", .name = "backup" };
	const char *dir = "var/data/claimed";
	struct test_pod pod, idle;

	(void)state;
	writer_start(&pod, dir);
	await_volume(dir);
	assert_string_equal(named(dir, pod.uid, &listed)->claim, "shop/data-db-0");
	assert_null(named(dir, pod.uid, &listed)->former_writers);
	writer_start(&idle, dir);
	assert_int_equal(named(dir, idle.uid, &backup)->writer_count, 2);
	agent_stop();
	pod_delete(&pod);
	pod_delete(&idle);
	agent_start();
	assert_string_equal(named(dir, "", NULL)->claim, "shop/data-db-0");
	assert_string_equal(named(dir, "", NULL)->former_writers, "shop/db-0");
}

static void churn(const void *dir)
{
	for (unsigned i = 0; task_may_go_on(); i++) {
		make_dirs(text("%s/%u", (const char *)dir, i % 50));
		append_to(text("%s/%u/%d-%u", (const char *)dir, i % 50, getpid(), i), 4 * KIB);
		if (i % 3 == 2)
			MUST(unlink(text("%s/%u/%d-%u", (const char *)dir, (i - 1) % 50, getpid(),
					 i - 1)));
		usleep(100);
	}
}

static void writers_race_with_the_walk(void **state)
{
	const char *dir = "var/data/busy";
	struct test_pod pods[2];
	pid_t tasks[2];

	(void)state;
	write_as("/", "var/data/busy/7/old", quick ? 300 : 5000);
	agent_stop();
	for (int i = 0; i < 2; i++) {
		pod_create(&pods[i]);
		container_start_isolated(&pods[i], &containerd,
					 (struct container_spec){ .volume = dir });
		tasks[i] = task_start(pods[i].container, churn, dir);
	}
	agent_start();
	AWAIT(in_volume(dir) && !holder(id_of(dir)).walking);
	agent_run_for(100);
	for (int i = 0; i < 2; i++)
		task_stop(tasks[i]);
	await_volume(dir);
	assert_int_equal(held(pods[0].uid, LOCATION_ELSEWHERE) +
				 held(pods[1].uid, LOCATION_ELSEWHERE),
			 inodes_under(dir) - inodes_under("var/data/busy/7/old") - 2);
}

int share_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_volume_has_all_that_is_in_it_and_each_writer_its_own),
		EXACT_TEST(a_volume_outlives_its_writers_and_the_agent),
		EXACT_TEST(the_past_of_an_ended_writer_goes_where_its_files_go),
		EXACT_TEST(a_pod_that_wrote_nowhere_else_leaves_its_past_in_volumes),
		EXACT_TEST(of_nested_volumes_the_inner_one_has_a_file),
		EXACT_TEST(a_mount_around_or_inside_pods_directories_is_no_volume),
		EXACT_TEST(its_claim_and_its_writers_names_outlast_them),
		EXACT_TEST(writers_race_with_the_walk),
		EXACT_TEST(a_volume_that_was_filled_before_the_agent_is_found),
		EXACT_TEST(what_an_ephemeral_volume_came_with_is_no_gain_of_its_pod),
		EXACT_TEST(old_files_of_a_volume_give_their_room_to_pods),
	};

	node_prepare(type);
	agent_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
