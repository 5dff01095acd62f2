/* The table of cgroups, which follows the kernel's records, against a scan of the whole tree. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "abi/tree_events.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/paths.h"
#include "kernel/node.h"
#include "kernel/pods.h"
#include "ledger/ledger_parts.h"

#define MOST_CGROUPS 120
#define LONG_NAME    (NT_CGROUP_NAME_SIZE - 1)

struct churn {
	unsigned seed;
	char *paths[MOST_CGROUPS]; /* of the living; the first two stay */
	size_t count;
	bool delegates; /* only if no agent looks between the mkdir and the chown */
	int64_t files;
};

static const char *id_of(const struct account *account)
{
	return account ? account->id : "nobody";
}

static size_t living_cgroups_of(const struct known_pod *pod)
{
	size_t count = 0;

	for (size_t i = 0; pod && i < pod->cgroup_count; i++)
		count += !pod->cgroups[i].has_ended;
	return count;
}

static void assert_same_pod(const struct known_pod *want)
{
	const struct known_pod *got = known_pod_find(&node.ledger->pods, want->account->id);

	assert_int_equal(living_cgroups_of(got), want->cgroup_count);
	for (const struct pod_cgroup *each = want->cgroups;
	     each < want->cgroups + want->cgroup_count; each++) {
		size_t i = 0;

		while (i < got->cgroup_count && got->cgroups[i].id != each->id)
			i++;
		assert_true(i < got->cgroup_count);
		assert_string_equal(got->cgroups[i].path, each->path);
		assert_int_equal(got->cgroups[i].is_container, each->is_container);
	}
}

/* Other tests' cgroups are in nt_cgroups too, and come and go at any time. They have no account. */
static void assert_same_cgroups(const struct cgroup_table *one, const struct cgroup_table *other)
{
	for (const struct known_cgroup *each = one->by_id; each; each = each->hh.next) {
		const struct known_cgroup *twin = known_cgroup_find(other, each->id);

		assert_string_equal(id_of(twin ? twin->slot.account : NULL),
				    id_of(each->slot.account));
		if (!each->slot.account)
			continue;
		assert_int_equal(twin->living, each->living);
		assert_int_equal(twin->parent_id, each->parent_id);
		assert_int_equal(twin->slot.index, each->slot.index);
		assert_int_equal(twin->slot.account->kind, each->slot.account->kind);
		assert_int_equal(twin->slot.account->living_cgroups,
				 each->slot.account->living_cgroups);
		if (each->living) {
			assert_int_equal(twin->is_nested, each->is_nested);
			assert_string_equal(id_of(twin->counted), id_of(each->counted));
		}
	}
}

/* With no snapshot, which would read all entries, and no more full readings than are wanted. */
static void catch_up(void)
{
	do
		agent_tick();
	while (cgroup_scan_is_behind(&node.ledger->scan));
}

/* The fresh scan shares the kernel's maps, and has a ring of its own that stays empty. */
static void assert_same_as_a_fresh_scan(void)
{
	struct ledger *ledger = node.ledger;
	AUTO(close_fd)
	int ring_fd =
		MUST(bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, NT_TREE_EVENTS_BYTES, NULL));
	struct accounts accounts = {};
	struct owner_slots slots = { &ledger->maps, .accounts = &accounts };
	struct pod_volumes volumes = {};
	struct known_pods pods = { .volumes = &volumes };
	struct cgroup_table table = { &ledger->maps, &accounts, .slots = &slots };
	struct cgroup_scan scan = { ledger->cgroups_fd, &table, .pods = &pods };
	struct error error;

	catch_up();
	assert_int_equal(cgroup_scan_open(&scan, ring_fd, agent_now_ms(), &error), 0);
	assert_same_cgroups(&table, &ledger->cgroups);
	assert_same_cgroups(&ledger->cgroups, &table);
	for (const struct known_pod *pod = pods.table; pod; pod = pod->hh.next)
		assert_same_pod(pod);
	for (const struct known_pod *pod = ledger->pods.table; pod; pod = pod->hh.next)
		assert_true(!living_cgroups_of(pod) || known_pod_find(&pods, pod->account->id));
	cgroup_scan_close(&scan);
	cgroup_table_close(&table);
	known_pods_close(&pods);
	accounts_close(&accounts);
}

static unsigned below(struct churn *churn, size_t limit)
{
	return (unsigned)rand_r(&churn->seed) / 16 % (unsigned)limit;
}

/* There are few of each kind, so that they are used again, and pods turn up inside pods. */
static const char *random_name(struct churn *churn)
{
	unsigned number = below(churn, 4);

	switch (below(churn, 5)) {
	case 0:
		return text("pod%032u", number);
	case 1:
		return text("kubepods-pod%032u.slice", number + 4);
	case 2:
		return text("%064u", number);
	case 3:
		return text("cri-containerd-%064u.scope", number);
	default:
		return text("job-%u", number);
	}
}

static void make_one(struct churn *churn)
{
	size_t parent = below(churn, below(churn, 3) ? churn->count : 2);
	AUTO(free_memory) char *path = xasprintf("%s/%s", churn->paths[parent], random_name(churn));

	if (churn->count == MOST_CGROUPS || strlen(path) > 300)
		return;
	if (mkdir(text(CGROUPS "%s", path), 0755) < 0) {
		assert_int_equal(errno, EEXIST);
		return;
	}
	if (churn->delegates && !below(churn, 8))
		MUST(chown(text(CGROUPS "%s", path), 1000, 1000));
	churn->paths[churn->count++] = TAKE(path);
}

/* With all below it, which comes later in `paths`. */
static void remove_one(struct churn *churn)
{
	size_t top = below(churn, churn->count);

	for (size_t i = churn->count; top >= 2 && i-- > top;) {
		if (!path_below(churn->paths[top], churn->paths[i]))
			continue;
		MUST(rmdir(text(CGROUPS "%s", churn->paths[i])));
		free(churn->paths[i]);
		memmove(churn->paths + i, churn->paths + i + 1,
			(--churn->count - i) * sizeof(char *));
	}
}

static void change_at_random(struct churn *churn, unsigned changes)
{
	while (changes--) {
		unsigned choice = below(churn, 20);

		if (choice < 14) {
			make_one(churn);
		} else if (choice < 19) {
			remove_one(churn);
		} else {
			cgroup_enter(churn->paths[below(churn, churn->count)]);
			make_file(text("var/churn/%d", (int)churn->files++));
			cgroup_enter("/");
		}
	}
}

/* Few cgroups do that, if their names are long. */
static void fill_the_ring(void)
{
	for (int i = 0; i < NT_TREE_EVENTS_BYTES / LONG_NAME; i++) {
		MUST(mkdir(text(CGROUPS "/%0*d", LONG_NAME, 0), 0755));
		MUST(rmdir(text(CGROUPS "/%0*d", LONG_NAME, 0)));
	}
}

static int64_t held_by_all(void)
{
	const struct snapshot *now = snapshot();
	uint64_t sum = 0;

	for (size_t i = 0; i < now->holder_count; i++)
		sum += now->holders[i].holdings[NODE_INODES].amount[LOCATION_ELSEWHERE];
	return (int64_t)sum;
}

static void random_churn_leaves_what_a_fresh_scan_finds(void **state)
{
	struct churn churn = { 17,
			       { xstrdup("/kubepods"), xstrdup("/system.slice") },
			       .count = 2,
			       .delegates = true };
	int64_t before;

	(void)state;
	make_dirs(CGROUPS "/kubepods");
	make_dirs(CGROUPS "/system.slice");
	make_dirs("var/churn");
	before = held_by_all();
	for (unsigned round = 1; round <= SIZED(200U, 40U); round++) {
		change_at_random(&churn, below(&churn, 40));
		if (round % 16 == 0) {
			fill_the_ring();
			change_at_random(&churn, 40);
			/* These records are applied while the scan is still owed. */
			cgroup_scan_follow(&node.ledger->scan, false, agent_now_ms());
			assert_true(node.ledger->scan.must_scan);
			change_at_random(&churn, 20);
		}
		if (round % 100 == 30) {
			agent_stop();
			change_at_random(&churn, 40);
			agent_open();
		}
		/* Time for sweeps and folds. */
		node.skipped_ms += below(&churn, 1000);
		assert_same_as_a_fresh_scan();
	}
	assert_true(churn.files > 0);
	AWAIT_EQUAL(held_by_all(), before + churn.files);
	while (churn.count)
		free(churn.paths[--churn.count]);
}

/* The room that long names leave still takes a removal, whose number then shows a gap. */
static void a_loss_is_noticed_with_or_without_a_later_record(void **state)
{
	(void)state;
	for (int has_later = 0; has_later <= 1; has_later++) {
		make_dirs(CGROUPS "/many/later");
		catch_up();
		for (int i = 0; i < NT_TREE_EVENTS_BYTES / LONG_NAME; i++)
			MUST(mkdir(text(CGROUPS "/many/%0*d", LONG_NAME, i), 0755));
		if (has_later)
			MUST(rmdir(CGROUPS "/many/later"));
		assert_same_as_a_fresh_scan();
		cgroup_remove("/many");
	}
}

static void churn_without_end(const void *unused)
{
	struct churn churn = { 1, { xstrdup("/busy/kubepods"), xstrdup("/busy") }, .count = 2 };

	(void)unused;
	while (task_may_go_on()) {
		if (below(&churn, 3))
			make_one(&churn);
		else
			remove_one(&churn);
		usleep(200);
	}
}

static void what_changes_during_a_scan_is_not_missed(void **state)
{
	pid_t task;

	(void)state;
	make_dirs(CGROUPS "/busy/kubepods");
	task = task_start("/", churn_without_end, NULL);
	for (int round = 0; round < SIZED(100, 20); round++) {
		node.ledger->scan.must_scan = true;
		cgroup_scan_follow(&node.ledger->scan, true, agent_now_ms());
		agent_tick();
	}
	task_stop(task);
	assert_same_as_a_fresh_scan();
	cgroup_remove("/busy");
}

/* Other agents' tests take slots and overflow the ring too, so it takes one try without that. */
static bool pod_comes_and_goes_with_no_full_reading(void)
{
	struct cgroup_scan *scan = &node.ledger->scan;
	const struct known_cgroup *cgroup;
	struct test_pod pod;
	bool was_behind;

	catch_up();
	pod_name(&pod);
	cgroup_enter(pod.container);
	make_file(text("var/%s", pod.uid));
	cgroup_enter("/");
	cgroup_scan_follow(scan, false, agent_now_ms());
	was_behind = cgroup_scan_is_behind(scan);
	cgroup = known_cgroup_find(scan->table, cgroup_id(pod.container));
	if (!was_behind) {
		assert_non_null(cgroup);
		assert_string_equal(id_of(cgroup->slot.account), pod.uid);
		assert_int_equal(slot_live(&cgroup->slot, FS_NODE), 1);
	}
	cgroup_remove(pod.cgroup);
	cgroup_scan_follow(scan, false, agent_now_ms());
	if (was_behind || cgroup_scan_is_behind(scan))
		return false;
	assert_int_equal(cgroup->slot.account->kind, HOLDER_CGROUP);
	return true;
}

static void a_pod_is_followed_by_its_records_alone(void **state)
{
	(void)state;
	AWAIT(pod_comes_and_goes_with_no_full_reading());
}

/* The tracepoints cut a path at 1,024 bytes, a record a name at 255, and a scan at PATH_MAX. */
static void long_paths_and_names_are_followed_as_far_as_a_scan_reaches(void **state)
{
	int fds[20] = { MUST(open(CGROUPS, O_PATH)) };
	AUTO(free_memory) char *overlong = xasprintf("/%0*d", LONG_NAME + 1, 0);
	char name[LONG_NAME + 1];
	struct stat st;

	(void)state;
	snprintf(name, sizeof(name), "%0*d", LONG_NAME, 1);
	for (size_t depth = 1; depth < ARRAY_SIZE(fds); depth++) {
		MUST(mkdirat(fds[depth - 1], name, 0755));
		fds[depth] = MUST(openat(fds[depth - 1], name, O_PATH));
		assert_same_as_a_fresh_scan();
	}
	MUST(fstat(fds[10], &st));
	assert_int_equal(strlen(known_cgroup_find(&node.ledger->cgroups, st.st_ino)->counted->id),
			 10 * (LONG_NAME + 1));
	for (size_t depth = ARRAY_SIZE(fds) - 1; depth > 0; depth--) {
		close(fds[depth]);
		MUST(unlinkat(fds[depth - 1], name, AT_REMOVEDIR));
	}
	/* Not every kernel takes such a name. */
	if (mkdirat(fds[0], overlong + 1, 0755) == 0) {
		assert_true(holder(overlong).running);
		MUST(unlinkat(fds[0], overlong + 1, AT_REMOVEDIR));
	}
	close(fds[0]);
	assert_same_as_a_fresh_scan();
}

static void a_threaded_cgroup_counts_for_its_pod(void **state)
{
	struct test_pod pod;

	(void)state;
	pod_name(&pod);
	cgroup_enter(pod.container);
	make_dirs(text(CGROUPS "%s/threads", pod.container));
	write_file(text(CGROUPS "%s/threads/cgroup.type", pod.container), "threaded");
	write_file(text(CGROUPS "%s/threads/cgroup.threads", pod.container), "0");
	make_file("var/by-a-thread");
	cgroup_enter("/");
	assert_same_as_a_fresh_scan();
	assert_int_equal(held(pod.uid, LOCATION_ELSEWHERE), 1);
}

/* As in an upgrade. They count each event a second time, which looks like a loss. */
static void an_earlier_agents_programs_do_no_harm(void **state)
{
	struct test_pod pod;

	(void)state;
	overlap_begin();
	agent_stop();
	agent_open();
	pod_create(&pod);
	assert_same_as_a_fresh_scan();
	overlap_end();
	cgroup_remove(pod.container);
	assert_same_as_a_fresh_scan();
	assert_true(holder(pod.uid).running);
}

int cgroup_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_pod_is_followed_by_its_records_alone),
		EXACT_TEST(long_paths_and_names_are_followed_as_far_as_a_scan_reaches),
		EXACT_TEST(a_threaded_cgroup_counts_for_its_pod),
		EXACT_TEST(a_loss_is_noticed_with_or_without_a_later_record),
		EXACT_TEST(what_changes_during_a_scan_is_not_missed),
		EXACT_TEST(random_churn_leaves_what_a_fresh_scan_finds),
		EXACT_TEST(an_earlier_agents_programs_do_no_harm),
	};

	node_prepare(type);
	agent_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
