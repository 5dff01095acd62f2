/* Who is contained, its room, and how that ends. tests/timelines/containing.py has whole nodes. */
#include "abi/cap_rows.h"
#include "check.h"
#include "contain_node.h"
#include "growth/bounds.h"

#define DAEMON .pod.controller.kind = "DaemonSet"

static struct label keep = { "keep", "yes" };

/* It takes the node from 12% free across the threshold in four seconds. */
static struct actor *leaker_add(struct sim *sim, struct actor actor)
{
	struct actor *added;

	actor.rate = 10000;
	added = sim_add(sim, &actor);
	set_free(sim, 120000);
	return added;
}

static struct actor *contained_add(struct sim *sim, struct actor actor)
{
	struct actor *added = leaker_add(sim, actor);

	sim_run(sim, 7000);
	assert_int_equal(added->containment, CONTAINMENT_ACTIVE);
	return added;
}

static void files_change(struct actor *actor, int64_t by)
{
	actor->amount += (uint64_t)by;
	actor->gained += by;
}

static int64_t room_of(struct sim *sim, const struct actor *actor)
{
	enum part part = actor->host_path ? PART_ELSEWHERE : PART_OWN;
	struct cap cap = cap_of(sim, actor);

	assert_true(cap.bound[FS_NODE][part] && !cap.bound[FS_NODE][!part]);
	assert_false(cap.bound[FS_IMAGE][part]);
	return cap.room[FS_NODE][part];
}

static void only_what_eviction_cannot_end_is_contained(void **state)
{
	const struct {
		struct actor actor;
		bool contained;
	} cases[] = {
		{ { "daemon", DAEMON }, true },
		{ { "static", .pod.mirror = true }, true },
		{ { "critical", .pod.priority = 2000001000 }, true },
		{ { "system", .pod.namespace = "kube-system" }, true },
		{ { "budget", .budget = true }, true },
		{ { "writer", .host_path = true }, true },
		{ { "/cron", .standing = STANDING_LISTED }, true },
		{ { "plain", .amount = 0 }, false },
		{ { "labelled", DAEMON, .pod.labels = &keep, .pod.label_count = 1 }, false },
		{ { "agent", DAEMON, .self = true }, false },
		{ { "/agent", .standing = STANDING_LISTED, .self = true }, false },
		{ { "unlisted", .unlisted = true }, false },
		{ { "/other", .standing = STANDING_UNLISTED }, false },
		{ { "/kubelet", .standing = STANDING_VITAL }, false },
		{ { "/unchecked", .standing = STANDING_UNCHECKED }, false },
		{ { "/batch.slice", .standing = STANDING_LISTED }, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct sim *sim = *state;
		struct actor *leaker = leaker_add(sim, cases[i].actor);

		sim->config.protect_label = "keep";
		sim->config.protect_namespaces = "kube-system";
		sim_run(sim, 9000);
		if (cases[i].contained != !!leaker->containment)
			fail_msg("%s", leaker->name);
		if (cases[i].contained) {
			assert_true(sim->lowest_free > 78000);
			assert_int_equal(sim_verdict(sim)->cause.row->holder->key, leaker->key);
			assert_true(sim_verdict(sim)->held == HELD_CONTAINED || leaker->budget);
		}
		node_down(state);
		containing_node_up(state);
	}
}

static void standalone_any_pod_is_contained(void **state)
{
	struct sim *sim = *state;

	sim->snapshot.clustered = false;
	contained_add(sim, (struct actor){ .name = "pod" });
	assert_int_equal(sim_verdict(sim)->held, HELD_CONTAINED);
}

static void a_refusal_brings_the_cap_at_once_and_a_lifted_budget_the_eviction(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = leaker_add(sim, (struct actor){ "pod", .budget = true });

	while (!pod->requests)
		sim_run(sim, SIM_TICK_MS);
	assert_false(pod->containment);
	assert_int_equal(room_of(sim, pod), 0);
	sim_run(sim, 60000);
	pod->budget = false;
	sim_run(sim, 20000);
	assert_true(pod->evicted);
	assert_false(cap_of(sim, pod).holder);
}

static void so_does_the_refusal_of_a_second_leak(void **state)
{
	struct sim *sim = *state;
	struct actor *pod;

	contained_add(sim, (struct actor){ "daemon", DAEMON });
	pod = sim_add(sim, &(struct actor){ "pod", .rate = 1000, .budget = true });
	while (!pod->requests)
		sim_run(sim, SIM_TICK_MS);
	assert_int_equal(room_of(sim, pod), 0);
}

static void a_pod_whose_eviction_gets_no_answer_is_contained_before_its_thaw(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = leaker_add(sim, (struct actor){ "pod", .unanswered = true });

	while (!pod->requests)
		sim_run(sim, SIM_TICK_MS);
	sim_run(sim, 1000);
	assert_false(pod->containment);
	sim_run(sim, 900);
	assert_int_equal(pod->containment, CONTAINMENT_ACTIVE);
}

static void the_room_is_raised_once_and_again_after_a_lapse(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = leaker_add(sim, (struct actor){ "pod", DAEMON });

	while (!pod->containment)
		sim_run(sim, SIM_TICK_MS);
	pod->rate = 0;
	files_change(pod, 300);
	assert_int_equal(room_of(sim, pod), -300);
	sim_run(sim, 2 * BOUND_SETTLE_MS);
	assert_int_equal(room_of(sim, pod), 0);

	files_change(pod, 100);
	sim_run(sim, 10000);
	assert_int_equal(room_of(sim, pod), -100);
	files_change(pod, -150);
	assert_int_equal(room_of(sim, pod), 50);

	sim_advance(sim, NT_CAP_LEASE_MS);
	sim_restart(sim);
	files_change(pod, 5000);
	sim_run(sim, 2 * BOUND_SETTLE_MS);
	files_change(pod, -1);
	assert_int_equal(room_of(sim, pod), 1);
}

static void a_restart_changes_nothing_even_before_the_pods_are_known(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = contained_add(sim, (struct actor){ "pod", DAEMON });
	struct containment before = sim_row(sim, "pod")->containment;

	pod->rate = 0;
	sim_restart(sim);
	sim->snapshot.pods_synced = false;
	files_change(pod, -70);
	sim_run(sim, 5000);
	assert_int_equal(room_of(sim, pod), 70);
	assert_int_equal(sim_row(sim, "pod")->containment.since_ms, before.since_ms);
	assert_int_equal(sim_row(sim, "pod")->containment.climb.gain, before.climb.gain);
}

static void a_replacement_is_capped_at_once_and_gets_the_room_of_old_files(void **state)
{
	const struct actor replica = { .volume = "/data",
				       .pod.controller = { .kind = "Job", .name = "web" } };
	struct sim *sim = *state;
	struct actor each = replica, *idle, *old, *new;

	each.name = "idle";
	idle = sim_add(sim, &each);
	each.name = "old";
	old = contained_add(sim, each);
	sim_delete(sim, old, 1);
	sim_run(sim, 5000);
	assert_int_equal(sim_verdict(sim)->held, HELD_CONTAINED);
	each.name = "new";
	new = sim_add(sim, &each);
	assert_int_equal(room_of(sim, new), 0);
	sim_run(sim, 5000);
	files_change(old, -500);
	assert_int_equal(room_of(sim, new), 500);
	assert_false(cap_of(sim, idle).holder);
}

static void a_service_keeps_its_cap_and_its_name_while_it_is_restarted(void **state)
{
	struct sim *sim = *state;
	struct actor *cron = contained_add(
		sim, (struct actor){ "/cron", .standing = STANDING_LISTED, .restart_ms = 10000 });

	assert_null(snapshot_holder(&sim->snapshot, cron->key));
	assert_int_equal(room_of(sim, cron), 0);
	assert_string_equal(sim_verdict(sim)->cause.row->holder->id, "/cron");
	assert_int_equal(sim_verdict(sim)->held, HELD_CONTAINED);

	cron->rate = 0;
	sim_run(sim, 15000);
	files_change(cron, -200);
	assert_int_equal(room_of(sim, cron), 200);
}

static void a_service_that_leaves_a_few_files_at_each_run_is_contained(void **state)
{
	struct sim *sim = *state;
	struct actor *timer =
		sim_add(sim, &(struct actor){ "/timer", .standing = STANDING_LISTED, .rate = 400 });
	struct actor *other =
		sim_add(sim, &(struct actor){ "/other", .standing = STANDING_LISTED, .rate = 20 });

	set_free(sim, 115000);
	for (int run = 0; run < 70; run++) {
		sim_run(sim, 2000);
		timer->exited = other->exited = true;
	}
	assert_true(timer->containment && !other->containment);
	assert_true(sim->lowest_free > 75000);
}

static void a_change_of_the_list_releases_a_service_that_is_away(void **state)
{
	struct sim *sim = *state;
	struct actor *cron = contained_add(
		sim, (struct actor){ "/cron", .standing = STANDING_LISTED, .restart_ms = 10000 });

	sim->config.contain_cgroups_key++;
	assert_false(cap_of(sim, cron).holder);
}

static void a_cgroup_loses_its_cap_with_its_standing(void **state)
{
	struct sim *sim = *state;
	struct actor *cron =
		contained_add(sim, (struct actor){ "/cron", .standing = STANDING_LISTED });

	cron->rate = 0;
	cron->standing = STANDING_UNCHECKED;
	sim_run(sim, 2000);
	assert_true(cap_of(sim, cron).holder);
	sim_run(sim, 4000);
	assert_false(cap_of(sim, cron).holder);
	cron->standing = STANDING_LISTED;
	assert_true(cap_of(sim, cron).holder);
	cron->standing = STANDING_VITAL;
	assert_false(cap_of(sim, cron).holder);
}

static void the_settings_release_a_pod_at_once(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = contained_add(
		sim, (struct actor){ "pod", DAEMON, .pod.labels = &keep, .pod.label_count = 1 });

	sim->config.enforce_namespaces = "other";
	assert_false(cap_of(sim, pod).holder);
	assert_int_equal(sim_row(sim, "pod")->containment.state, CONTAINMENT_OBSERVED);
	assert_int_equal(sim_verdict(sim)->held, HELD_PROTECTED);
	sim->config.enforce_namespaces = NULL;

	sim->snapshot.contain = CONTAIN_UNABLE;
	assert_false(cap_of(sim, pod).holder);
	assert_int_equal(sim_row(sim, "pod")->containment.state, CONTAINMENT_UNABLE);
	sim->snapshot.contain = CONTAIN_OFF;
	assert_false(cap_of(sim, pod).holder);
	sim->snapshot.contain = CONTAIN_READY;

	sim->config.protect_label = "keep";
	assert_false(cap_of(sim, pod).holder);
	assert_int_equal(sim_row(sim, "pod")->containment.state, CONTAINMENT_NONE);
}

static void it_ends_with_the_pressure_and_leaves_no_row(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = contained_add(sim, (struct actor){ "pod", DAEMON });

	pod->rate = 0;
	set_free(sim, 99000);
	sim_run(sim, 1000);
	assert_true(cap_of(sim, pod).holder);
	set_free(sim, 100000);
	sim_run(sim, 1000);
	assert_false(cap_of(sim, pod).holder);
	set_free(sim, 140000);
	sim_run(sim, 1000);
	assert_null(bound_next(&sim->pinned, NULL));
}

static void a_released_leak_is_contained_again_only_if_it_resumes(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = contained_add(sim, (struct actor){ "pod", DAEMON });

	pod->rate = 0;
	set_free(sim, 81000);
	sim_run(sim, RECLAIM_PATIENCE_MS + 2000);
	assert_false(cap_of(sim, pod).holder);
	files_change(pod, 20);
	set_free(sim, 79000);
	sim_run(sim, 2000);
	assert_false(cap_of(sim, pod).holder);
	files_change(pod, 1000);
	assert_int_equal(room_of(sim, pod), 0);
}

/* The leak is slow enough that the last moment is far. */
static struct actor *suspect_add(struct sim *sim)
{
	struct actor *pod = add_suspect(sim, "pod", 50000);

	pod->pod.mirror = true;
	pod->rate = 20;
	return pod;
}

static void a_first_walk_holds_it(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = suspect_add(sim);

	sim_add(sim, &(struct actor){ "new", .walking = true });
	set_free(sim, 79000);
	sim->snapshot.seeded = false;
	sim_run(sim, 2 * WALK_PATIENCE_MS);
	sim->snapshot.seeded = true;
	sim_run(sim, WALK_PATIENCE_MS - 1000);
	assert_false(pod->containment);
	sim_run(sim, 2000);
	assert_true(pod->containment);
}

/* With an unknown snapshotter, all that is outside pods may be unused images, for good. */
static void images_unsure_add(struct sim *sim, uint64_t most)
{
	sim_add(sim, &(struct actor){ "unsure", .images = IMAGES_UNUSED, .walking = true,
				      .amount = most });
}

static void the_files_of_a_listed_service_are_not_taken_for_images(void **state)
{
	struct sim *sim = *state;

	images_unsure_add(sim, 220000);
	contained_add(sim,
		      (struct actor){ "/cron", .standing = STANDING_LISTED, .amount = 200000 });
	assert_true(sim->lowest_free > 78000);
}

static void images_that_are_not_certain_hold_it_only_until_the_last_moment(void **state)
{
	struct sim *sim = *state;
	struct actor *pod;

	images_unsure_add(sim, 400000);
	pod = leaker_add(sim, (struct actor){ "daemon", DAEMON });
	sim_run(sim, 5000);
	assert_false(pod->containment);
	sim_run(sim, 4000);
	assert_int_equal(pod->containment, CONTAINMENT_ACTIVE);
	assert_true(sim->lowest_free > 50000);
}

static void a_full_map_holds_it(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = suspect_add(sim);
	struct actor *hidden = sim_add(sim, &(struct actor){ "hidden", 90000, .seen_up_to = 100 });

	set_free(sim, 79000);
	sim_run(sim, 5000);
	assert_false(pod->containment);
	hidden->seen_up_to = 0;
	sim_run(sim, 1000);
	assert_true(pod->containment);
}

static void a_search_for_kept_files_holds_it(void **state)
{
	struct sim *sim = *state;
	struct open_search *search = &sim->snapshot.gauges[NODE_INODES].search;
	struct actor *pod = suspect_add(sim);

	search->possible = true;
	set_free(sim, 79000);
	sim_run(sim, 2000);
	assert_false(pod->containment);
	assert_int_equal(sim_verdict(sim)->wants_search, SEARCH_NOW);
	search->began_ms = search->ended_ms = sim->snapshot.now_ms;
	sim_run(sim, 200);
	assert_true(pod->containment);
}

static void a_keeper_of_deleted_files_is_not_contained(void **state)
{
	struct sim *sim = *state;
	struct actor *keeper = sim_add(
		sim, &(struct actor){ "keeper", 50000, .host_path = true, .past_gain = 50000 });

	set_free(sim, 79000);
	for (uint64_t kept = 0; kept <= keeper->amount; kept += keeper->amount) {
		sim_measure(sim);
		sim->snapshot.holders[0].holdings[NODE_INODES].kept.amount = kept;
		verdict_free(&sim->verdict);
		eviction_judge(&sim->policy, &sim->snapshot, &sim->verdict);
		assert_int_equal(sim->verdict.cap_count, !kept);
	}
}

static void a_cap_is_for_the_filesystem_that_is_short(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = sim_add(sim, &(struct actor){ "pod", DAEMON, .fs = FS_IMAGE,
							  .rate = 10000, .pod.inode_limit = "1M" });
	struct cap cap;

	sim_add_imagefs(sim, 1000000, 880000);
	sim_run(sim, 7000);
	cap = cap_of(sim, pod);
	assert_true(cap.bound[FS_IMAGE][PART_OWN] && !cap.bound[FS_NODE][PART_OWN]);
	assert_int_equal(cap.limit, 1000000);
	assert_int_equal(sim->verdict.cap_count, 1);
	assert_int_equal(sim->verdict.gauges[IMAGE_INODES].held, HELD_CONTAINED);
}

static void a_cause_that_others_go_on_filling_is_not_called_contained(void **state)
{
	struct sim *sim = *state;

	contained_add(sim, (struct actor){ "writer", .volume = "/data" });
	sim_add(sim, &(struct actor){ "/daemon", .volume = "/data", .rate = 200 });
	sim_run(sim, 10000);
	assert_int_equal(sim_verdict(sim)->held, HELD_CONTAINED);
	sim_run(sim, 60000);
	assert_int_equal(sim_verdict(sim)->held, HELD_NO_SUSPECT);
}

static void on_xfs_only_a_leak_of_inodes_is_contained_for_its_bytes(void **state)
{
	for (uint64_t bytes_each = 512; bytes_each <= 4608; bytes_each += 4096) {
		struct sim *sim = *state;
		struct actor *pod = sim_add(sim, &(struct actor){ "pod", DAEMON, .rate = 10000,
								  .bytes_each = bytes_each });

		sim->snapshot.gauges[NODE_BYTES] = (struct gauge){
			true,
			true,
			.total = 1000000 * bytes_each,
			.unattributed = 780000 * bytes_each,
			.inode_bytes = 512,
		};
		sim_run(sim, 9000);
		assert_int_equal(cap_of(sim, pod).bound[FS_NODE][PART_OWN], bytes_each == 512);
		assert_int_equal(sim->verdict.gauges[NODE_BYTES].held,
				 bytes_each == 512 ? HELD_CONTAINED : HELD_PROTECTED);
		assert_int_equal(pod->amount < 52000, bytes_each == 512);
		node_down(state);
		containing_node_up(state);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_CONTAINING_NODE(only_what_eviction_cannot_end_is_contained),
		ON_CONTAINING_NODE(standalone_any_pod_is_contained),
		ON_CONTAINING_NODE(
			a_refusal_brings_the_cap_at_once_and_a_lifted_budget_the_eviction),
		ON_CONTAINING_NODE(so_does_the_refusal_of_a_second_leak),
		ON_CONTAINING_NODE(
			a_pod_whose_eviction_gets_no_answer_is_contained_before_its_thaw),
		ON_CONTAINING_NODE(the_room_is_raised_once_and_again_after_a_lapse),
		ON_CONTAINING_NODE(a_restart_changes_nothing_even_before_the_pods_are_known),
		ON_CONTAINING_NODE(a_replacement_is_capped_at_once_and_gets_the_room_of_old_files),
		ON_CONTAINING_NODE(a_service_keeps_its_cap_and_its_name_while_it_is_restarted),
		ON_CONTAINING_NODE(a_service_that_leaves_a_few_files_at_each_run_is_contained),
		ON_CONTAINING_NODE(a_change_of_the_list_releases_a_service_that_is_away),
		ON_CONTAINING_NODE(a_cgroup_loses_its_cap_with_its_standing),
		ON_CONTAINING_NODE(the_settings_release_a_pod_at_once),
		ON_CONTAINING_NODE(it_ends_with_the_pressure_and_leaves_no_row),
		ON_CONTAINING_NODE(a_released_leak_is_contained_again_only_if_it_resumes),
		ON_CONTAINING_NODE(a_first_walk_holds_it),
		ON_CONTAINING_NODE(the_files_of_a_listed_service_are_not_taken_for_images),
		ON_CONTAINING_NODE(images_that_are_not_certain_hold_it_only_until_the_last_moment),
		ON_CONTAINING_NODE(a_full_map_holds_it),
		ON_CONTAINING_NODE(a_search_for_kept_files_holds_it),
		ON_CONTAINING_NODE(a_keeper_of_deleted_files_is_not_contained),
		ON_CONTAINING_NODE(a_cap_is_for_the_filesystem_that_is_short),
		ON_CONTAINING_NODE(a_cause_that_others_go_on_filling_is_not_called_contained),
		ON_CONTAINING_NODE(on_xfs_only_a_leak_of_inodes_is_contained_for_its_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
