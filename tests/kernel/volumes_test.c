/* A generic ephemeral volume is its pod's, until others may write to it. */
#include <sys/mount.h>

#include "base/cleanup.h"
#include "kernel/isolation.h"
#include "kernel/node.h"

static void a_volume_that_goes_with_its_pod_is_an_empty_dir(void **state)
{
	const char *mounted = "volumes/kubernetes.io~csi/pvc-2/mount";
	struct test_pod pod;
	int64_t before;

	(void)state;
	pod_create(&pod);
	make_files("var/local-path/pvc-1", 10);
	make_files("var/csi-data/2", 20);
	make_dirs(text("%s/%s", pod.dir, mounted));
	pod_await(&pod);
	MUST(mount("var/csi-data/2", text("%s/%s", pod.dir, mounted), NULL, MS_BIND, NULL));
	before = held(pod.uid, LOCATION_EMPTYDIR);

	ledger_add_volume(node.ledger, pod.uid, "/var/lib", false);
	ledger_add_volume(node.ledger, pod.uid, "/var/local-path/pvc-1", false);
	ledger_add_volume(node.ledger, pod.uid, mounted, false);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), before + 1 + 10 + 1 + 20);
	/* It stays the pod's between the unmount and the provisioner's clean-up. */
	MUST(umount(text("%s/%s", pod.dir, mounted)));
	make_file("var/csi-data/2/late");
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), before + 1 + 10 + 1 + 21);
}

/* The API server may answer before the kubelet has begun with the pod. */
static void a_volume_may_be_known_before_its_pod_starts(void **state)
{
	struct test_pod pod;

	(void)state;
	pod_name(&pod);
	ledger_add_volume(node.ledger, pod.uid, "/var/local-path/early", false);
	agent_run_for(100);
	make_files("var/local-path/early", 10);
	make_dirs(text(CGROUPS "%s", pod.container));
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), 1 + 10);
}

static void volume_user_start(struct test_pod *pod, const char *volume)
{
	pod_name(pod);
	make_dirs(text(CGROUPS "%s", pod->container));
	ledger_add_volume(node.ledger, pod->uid, volume, false);
}

static void volume_user_end(const struct test_pod *pod)
{
	cgroup_remove(pod->cgroup);
	ledger_drop_volumes(node.ledger, pod->uid);
}

static void make_files_as(const struct test_pod *pod, const char *dir, int count)
{
	cgroup_enter(pod->container);
	make_files(dir, count);
	cgroup_enter("/");
}

/* What is made in a disowned directory is nobody's until a sweep has reached it. */
static bool counts_for_maker(const struct test_pod *pod, const char *dir)
{
	bool counts;

	make_files_as(pod, text("%s/probe", dir), 0);
	counts = held(pod->uid, LOCATION_ELSEWHERE) > 0;
	remove_tree(text("%s/probe", dir));
	return counts;
}

/* The static provisioner empties a directory, and offers it again. */
static void a_directory_that_is_used_again_is_not_the_last_pods(void **state)
{
	struct test_pod first, second, lasting;

	(void)state;
	make_dirs("var/disks/1");
	volume_user_start(&first, "/var/disks/1");
	AWAIT_EQUAL(held(first.uid, LOCATION_EMPTYDIR), 1);
	volume_user_end(&first);

	volume_user_start(&second, "/var/disks/1");
	make_files_as(&second, "var/disks/1/data", 20);
	AWAIT_EQUAL(held(second.uid, LOCATION_EMPTYDIR), 1 + 1 + 20);
	assert_int_equal(reclaimable(first.uid), 0);
	volume_user_end(&second);
	remove_tree("var/disks/1/data");
	AWAIT_EQUAL(reclaimable(second.uid), 0);

	pod_name(&lasting);
	AWAIT_EQUAL(counts_for_maker(&lasting, "var/disks/1"), true);
	make_files_as(&lasting, "var/disks/1/data", 30);
	AWAIT_EQUAL(held(lasting.uid, LOCATION_ELSEWHERE), 1 + 30);
}

static int64_t reclaimable_after_one_more(const struct test_pod *pod, const char *dir)
{
	static unsigned serial;

	make_file(text("%s/more-%u", dir, ++serial));
	return reclaimable(pod->uid);
}

static void what_a_deleted_pod_has_left_is_its_own_until_it_grows(void **state)
{
	struct test_pod pod;

	(void)state;
	make_files("var/disks/2", 10);
	volume_user_start(&pod, "/var/disks/2");
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), 1 + 10);
	volume_user_end(&pod);
	agent_stop();
	agent_start();
	remove_files("var/disks/2", 5);
	agent_run_for(1100);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), 1 + 5);
	AWAIT_EQUAL(reclaimable_after_one_more(&pod, "var/disks/2"), 0);
}

static void volumes_that_overlap_are_no_pods_own(void **state)
{
	struct test_pod first, same, inner;

	(void)state;
	make_dirs("var/shared/inner");
	volume_user_start(&first, "/var/shared");
	AWAIT_EQUAL(held(first.uid, LOCATION_EMPTYDIR), 2);
	volume_user_start(&same, "/var/shared/");
	volume_user_start(&inner, "/var/shared/inner");
	assert_int_equal(reclaimable(first.uid), 0);
	AWAIT_EQUAL(counts_for_maker(&same, "var/shared"), true);
	AWAIT_EQUAL(counts_for_maker(&same, "var/shared/inner"), true);

	make_files_as(&same, "var/shared/data", 20);
	make_files_as(&first, "var/shared/inner/data", 30);
	AWAIT_EQUAL(held(same.uid, LOCATION_ELSEWHERE), 1 + 20);
	AWAIT_EQUAL(held(first.uid, LOCATION_ELSEWHERE), 1 + 30);
	assert_int_equal(reclaimable(same.uid) + reclaimable(inner.uid), 0);
}

static void a_volume_that_is_lent_is_not_its_pods_own(void **state)
{
	const char *mounted = "volumes/kubernetes.io~csi/pvc-3/mount";
	struct test_pod pod, borrower;
	int64_t before;

	(void)state;
	pod_create(&pod);
	pod_name(&borrower);
	make_files("var/local-path/kept", 10);
	make_dirs("var/csi-data/3");
	make_dirs(text("%s/%s", pod.dir, mounted));
	pod_await(&pod);
	MUST(mount("var/csi-data/3", text("%s/%s", pod.dir, mounted), NULL, MS_BIND, NULL));
	before = held(pod.uid, LOCATION_EMPTYDIR);
	ledger_add_volume(node.ledger, pod.uid, mounted, false);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), before + 1);

	/* The next agent has the directory from the pins, and must find which volume it is. */
	agent_stop();
	agent_start();
	ledger_add_volume(node.ledger, pod.uid, "/var/local-path/kept", false);
	ledger_add_volume(node.ledger, pod.uid, mounted, true);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), before + 1 + 10);
	AWAIT_EQUAL(counts_for_maker(&borrower, "var/csi-data/3"), true);
	make_files_as(&borrower, "var/csi-data/3/data", 20);
	AWAIT_EQUAL(held(borrower.uid, LOCATION_ELSEWHERE), 1 + 20);
	MUST(umount(text("%s/%s", pod.dir, mounted)));

	/* The sweep that empties its slot may be minutes away, and the borrower does not wait. */
	ledger_add_volume(node.ledger, pod.uid, "/var/local-path/kept", true);
	make_files_as(&borrower, "var/local-path/kept/data", 20);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), before);
}

/* Has the agent look for a volume, and for another after it, so that we know when it has. */
static void volume_await_search(const struct test_pod *pod, const char *volume)
{
	static unsigned serial;
	char later[PATH_SIZE];
	struct test_pod witness;

	ledger_add_volume(node.ledger, pod->uid, volume, false);
	snprintf(later, sizeof(later), "/var/witness/%u", ++serial);
	make_files(later + 1, 1);
	volume_user_start(&witness, later);
	AWAIT_EQUAL(held(witness.uid, LOCATION_EMPTYDIR), 1 + 1);
	volume_user_end(&witness);
}

static void a_loan_outlasts_its_borrower_and_the_agent(void **state)
{
	struct test_pod pod;

	(void)state;
	make_files("var/local-path/lent", 10);
	volume_user_start(&pod, "/var/local-path/lent");
	AWAIT_EQUAL(reclaimable(pod.uid), 1 + 10);
	ledger_add_volume(node.ledger, pod.uid, "/var/local-path/lent", true);
	agent_stop();
	agent_open();
	assert_int_equal(reclaimable(pod.uid), 0);
	AWAIT(!dirs_in_state(NT_DIR_SUPERSEDED));
	volume_await_search(&pod, "/var/local-path/lent");
	assert_int_equal(reclaimable(pod.uid), 0);
}

static void a_loan_ends_with_its_pod(void **state)
{
	struct test_pod pod;
	int64_t before;

	(void)state;
	agent_stop();
	agent_start();
	before = map_entries("nt_loans");
	pod_name(&pod);
	make_dirs("var/local-path/brief");
	ledger_add_volume(node.ledger, pod.uid, "/var/local-path/brief", true);
	AWAIT_EQUAL(map_entries("nt_loans"), before + 1);
	agent_stop();
	agent_start();
	assert_in_range(map_entries("nt_loans"), 0, before);
}

/* In a folder of their own: `real/inner`, and both a symlink and a bind of `real`. */
static const char *aliases_make(void)
{
	static char top[PATH_SIZE];
	static unsigned serial;

	snprintf(top, sizeof(top), "var/aliases/%u", ++serial);
	make_files(text("%s/real/inner", top), 10);
	make_dirs(text("%s/bind", top));
	MUST(symlink(text("/%s/real", top), text("%s/link", top)));
	MUST(mount(text("%s/real", top), text("%s/bind", top), NULL, MS_BIND, NULL));
	return top;
}

#define ALIASED_INODES (2 + 10)

static void volumes_may_overlap_through_a_symlink_or_a_bind(void **state)
{
	static const char *const others[] = { "link", "bind", "link/inner", "bind/inner" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		const char *top = aliases_make();
		struct test_pod first, second;

		volume_user_start(&first, text("/%s/real", top));
		AWAIT_EQUAL(reclaimable(first.uid), ALIASED_INODES);
		pod_name(&second);
		volume_await_search(&second, text("/%s/%s", top, others[i]));
		assert_int_equal(reclaimable(first.uid) + reclaimable(second.uid), 0);
		MUST(umount(text("%s/bind", top)));
	}
}

static void a_symlink_does_not_let_a_volume_swallow_other_pods(void **state)
{
	struct test_pod pod, inner;

	(void)state;
	make_files("var/lib/volume", 10);
	volume_user_start(&inner, "/var/lib/volume");
	AWAIT_EQUAL(reclaimable(inner.uid), 1 + 10);
	MUST(symlink("/var/lib", "var/to-lib"));
	pod_name(&pod);
	volume_await_search(&pod, "/var/to-lib");
	assert_int_equal(reclaimable(pod.uid), 0);
	assert_int_equal(reclaimable(inner.uid), 1 + 10);
}

static void a_mount_that_is_covered_does_not_place_a_volume(void **state)
{
	struct test_pod first, second;

	(void)state;
	make_dirs("var/cover/old");
	make_dirs("var/cover/point/v");
	make_files("var/cover/new/v", 10);
	MUST(mount("var/cover/old", "var/cover/point/v", NULL, MS_BIND, NULL));
	MUST(mount("var/cover/new", "var/cover/point", NULL, MS_BIND, NULL));
	volume_user_start(&first, "/var/cover/new/v");
	AWAIT_EQUAL(reclaimable(first.uid), 1 + 10);
	pod_name(&second);
	volume_await_search(&second, "/var/cover/point/v");
	assert_int_equal(reclaimable(first.uid) + reclaimable(second.uid), 0);
}

static void a_container_that_has_ended_borrows_nothing(void **state)
{
	struct test_pod earlier, owner;

	(void)state;
	make_files("var/disks/3", 10);
	pod_create(&earlier);
	container_start_isolated(&earlier, &containerd,
				 (struct container_spec){ .volume = "var/disks/3" });
	pod_await(&earlier);
	pod_name(&owner);
	volume_await_search(&owner, "/var/disks/none");
	container_stop(&earlier);
	volume_user_start(&owner, "/var/disks/3");
	AWAIT_EQUAL(reclaimable(owner.uid), 1 + 10);
}

/* The API server has yet to say a word. */
static void a_borrower_may_come_while_no_agent_runs(void **state)
{
	struct test_pod owner, visitor;
	int64_t before;

	(void)state;
	make_files("var/disks/4", 10);
	volume_user_start(&owner, "/var/disks/4");
	AWAIT_EQUAL(reclaimable(owner.uid), 1 + 10);
	agent_stop();
	pod_create(&visitor);
	container_start_isolated(&visitor, &containerd,
				 (struct container_spec){ .volume = "var/disks/4" });
	make_files_as(&visitor, "var/disks/4/data", 5000);

	agent_open();
	before = reclaimable(owner.uid);
	assert_true(before <= (int64_t)snapshot()->gauges[NODE_INODES].error_bound);
	AWAIT(snapshot()->searched);
	assert_int_equal(reclaimable(owner.uid), 0);
	assert_int_equal(snapshot()->gauges[NODE_INODES].error_bound, 0);
}

/* The volume is `link`. */
static const struct visitor_case {
	const char *name;
	const char *mounted;
	bool read_only, nested, comes_first, takes_it;
} visitor_cases[] = {
	{ "a hostPath of another pod's volume", "real", .takes_it = true },
	{ "a hostPath inside it, which was there first", "bind/inner", .comes_first = true,
	  .takes_it = true },
	{ "a hostPath that is mounted inside another volume", "real", .nested = true,
	  .takes_it = true },
	{ "a hostPath that is read-only", "real", .read_only = true },
	{ "a hostPath above it and its bind, as a provisioner has", ".", .comes_first = true },
};

static void check_visitor(void **state)
{
	const struct visitor_case *row = *state;
	const char *top = aliases_make();
	struct test_pod owner, visitor;
	char mounted[PATH_SIZE];

	MUST(snprintf(mounted, sizeof(mounted), "%s/%s", top, row->mounted));
	pod_name(&owner);
	make_dirs(text(CGROUPS "%s", owner.container));
	if (!row->comes_first) {
		ledger_add_volume(node.ledger, owner.uid, text("/%s/link", top), false);
		AWAIT_EQUAL(reclaimable(owner.uid), ALIASED_INODES);
	}
	pod_create(&visitor);
	container_start_isolated(&visitor, &containerd,
				 (struct container_spec){ .volume = mounted,
							  .read_only = row->read_only,
							  .nested = row->nested });
	pod_await(&visitor);
	volume_await_search(&owner, text("/%s/link", top));
	if (row->takes_it)
		assert_int_equal(reclaimable(owner.uid), 0);
	else
		AWAIT_EQUAL(reclaimable(owner.uid), ALIASED_INODES);
	MUST(umount(text("%s/bind", top)));
}

int volume_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_volume_that_goes_with_its_pod_is_an_empty_dir),
		EXACT_TEST(a_volume_may_be_known_before_its_pod_starts),
		EXACT_TEST(a_directory_that_is_used_again_is_not_the_last_pods),
		EXACT_TEST(what_a_deleted_pod_has_left_is_its_own_until_it_grows),
		EXACT_TEST(volumes_that_overlap_are_no_pods_own),
		EXACT_TEST(a_volume_that_is_lent_is_not_its_pods_own),
		EXACT_TEST(a_loan_outlasts_its_borrower_and_the_agent),
		EXACT_TEST(a_loan_ends_with_its_pod),
		EXACT_TEST(volumes_may_overlap_through_a_symlink_or_a_bind),
		EXACT_TEST(a_symlink_does_not_let_a_volume_swallow_other_pods),
		EXACT_TEST(a_mount_that_is_covered_does_not_place_a_volume),
		EXACT_TEST(a_container_that_has_ended_borrows_nothing),
		EXACT_TEST(a_borrower_may_come_while_no_agent_runs),
	};
	int failed;

	node_prepare(type);
	agent_start();
	failed = RUN_TABLE(visitor_cases, check_visitor);
	return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
