/* Bytes that are taken at one stroke, as by fallocate(), while the alarm wakes the agent. */
#include <math.h>

#include "check.h"
#include "disk_node.h"

/* One call takes 2% in each millisecond, and the agent looks at every stage of it. */
static void an_allocation_that_is_seen_in_part_costs_no_other_pod(void **state)
{
	(void)state;
	for (int first = 1; first <= 20; first++) {
		struct sim *sim = sim_new(FS_BYTES, GIB(100), 0, 8);
		struct actor *grower = add_leaker(sim, "grower", 6);
		struct actor *caller = sim_add(sim, &(struct actor){ .name = "/backup.service" });

		leave_free(sim, 17.05);
		sim_run(sim, 2000);
		caller->rate = (int64_t)GIB(100) * first;
		caller->up_to = GIB(9);
		for (int ms = 0; ms < 45 && caller->amount < caller->up_to; ms++) {
			sim_advance(sim, 1);
			sim_look(sim);
			caller->rate = (int64_t)GIB(2000);
		}
		assert_false(grower->evicted);
		assert_string_equal(sim_verdict(sim)->cause.row->holder->id, caller->name);
		sim_free(sim);
	}
}

/* One call takes an eighth of a percent in each millisecond, and no freeze stops it. */
static void allocate_while_the_alarm_rings(struct sim *sim, struct actor *caller, double percent)
{
	caller->rate = (int64_t)GIB(125);
	caller->up_to = GIB(percent);
	while (caller->amount < caller->up_to) {
		caller->frozen = false;
		sim_advance(sim, 1);
		if (sim->elapsed_ms >= sim->next_look_ms || !sim_alarm_headroom(sim))
			sim_look(sim);
	}
	sim_run(sim, 1500);
}

static void nor_does_it_cost_a_replica_of_the_caller(void **state)
{
	struct sim *sim = *state;
	struct actor web = { "web-1",
			     GIB(2.8),
			     .past_gain = GIB(2.8),
			     .past_s = 86400,
			     .rate = (int64_t)GIB(2.8) / 86400,
			     .pod.controller = { .kind = "StatefulSet", .name = "web" } };
	struct actor *slow = sim_add(sim, &web);
	struct actor *caller = sim_add(sim, &(struct actor){ "web-2", .pod = web.pod });

	leave_free(sim, 19.3);
	sim_run(sim, 2000);
	allocate_while_the_alarm_rings(sim, caller, 3.8);
	assert_false(slow->evicted);
	assert_true(caller->evicted);
}

static void nor_does_it_bring_the_last_moment_for_a_slow_grower(void **state)
{
	struct sim *sim = *state;
	struct actor *cache = add_leaker(sim, "cache", 3);
	struct actor *caller = sim_add(sim, &(struct actor){ .name = "caller" });

	add_leaker(sim, "/journal.service", 4);
	leave_free(sim, 17.1);
	sim_run(sim, 2000);
	allocate_while_the_alarm_rings(sim, caller, 9);
	assert_false(cache->evicted);
	assert_true(caller->evicted);
}

static void a_faster_writer_that_is_steady_does_not_hold_the_cause(void **state)
{
	struct sim *sim = *state;
	struct actor *grower = add_leaker(sim, "grower", 6);

	sim_add(sim, &(struct actor){ "writer", .rate = (int64_t)GIB(0.01) });
	leave_free(sim, 17.05);
	while (sim_room(sim, NODE_BYTES) >= GIB(17))
		sim_run(sim, SIM_TICK_MS);
	sim_run(sim, 100);
	assert_true(grower->evicted);
}

static void a_little_room_on_its_way_back_moves_the_alarm_down(void **state)
{
	struct sim *sim = *state;

	sim_delete(sim, sim_add(sim, &(struct actor){ "leaving", .amount = GIB(0.01) }), 1);
	leave_free(sim, 17.001);
	sim_look(sim);
	leave_free(sim, 16.999);
	sim_look(sim);
	assert_int_equal(sim->alarm_lines[NODE_BYTES], sim_verdict(sim)->threshold - GIB(0.01));
	sim_advance(sim, 50);
	sim_look(sim);
	assert_int_equal(sim->alarm_lines[NODE_BYTES], sim_verdict(sim)->threshold - GIB(0.01));
}

/* The agent looks when it has asked to, and in the millisecond in which the alarm rings. */
static void run_finely(struct sim *sim, uint64_t ms)
{
	while (ms--) {
		sim_advance(sim, 1);
		if (sim->elapsed_ms >= sim->next_look_ms || !sim_alarm_headroom(sim))
			sim_look(sim);
	}
}

/* One call, which takes or frees half a percent in each millisecond. */
static void resize(struct sim *sim, struct actor *caller, double percent)
{
	int64_t rate = caller->rate;

	caller->rate = (int64_t)GIB(500) * (percent > 0 ? 1 : -1);
	run_finely(sim, (uint64_t)(2 * fabs(percent)));
	caller->rate = rate;
}

static void probe(struct sim *sim, struct actor *caller, double percent)
{
	resize(sim, caller, percent);
	run_finely(sim, 5);
	resize(sim, caller, -percent);
}

static const struct probe_case {
	const char *name;
	double free, percent;
	double own_climb, other_climb;
	double loaded;	   /* by another pod in one call, a moment before */
	uint64_t pause_ms; /* between five probes; 0: there is one */
	bool dipped;	   /* `hard` has fired, and waits for the minimum reclaim */
	bool finished;	   /* a pod that would cover the shortfall */
} probes[] = {
	{ "a probe across the threshold", 19.5, .percent = 3.5 },
	{ "and across the kubelet's", 22, .percent = 12 },
	{ "from within the minimum reclaim", 17.2, .percent = 3 },
	{ "by a pod that also grows slowly", 17.2, 1, .own_climb = 6 },
	{ "beside a pod that does", 17.2, 3, .other_climb = 6 },
	{ "beside one that has just allocated more", 17.2, 3, .loaded = 10 },
	{ "beside a finished pod", 17.2, 3, .finished = true },
	{ "again and again", 18, 3, .pause_ms = 3000 },
	{ "in quick succession", 18, 3, .pause_ms = 25 },
	{ "soon after a dip", 18, 3, .dipped = true },
	{ "and beside a slow grower", 18, 3, .other_climb = 6, .dipped = true },
	{ "on a disk that is under the threshold already", 16.5, 3, .pause_ms = 700 },
	{ "and there so that one begins as another's 50 ms end", 16.5, 3, .pause_ms = 28 },
};

/* Each is played at many points in the agent's period. */
static void check_probe(void **state)
{
	const struct probe_case *row = *state;

	for (uint64_t phase_ms = 0; phase_ms < 260; phase_ms += 13) {
		struct sim *sim = sim_new(FS_BYTES, GIB(100), 0, 4);
		struct actor *db = add_leaker(sim, "db", row->own_climb);
		struct actor *other = add_leaker(sim, "other", row->other_climb);

		if (row->finished)
			sim_add(sim, &(struct actor){ "done", GIB(8), .pod.finished = true });
		if (row->dipped) {
			sim->snapshot.pods_synced = false;
			leave_free(sim, 16.9);
			sim_look(sim);
			sim->snapshot.pods_synced = true;
		}
		leave_free(sim, row->free + row->loaded);
		sim_run(sim, 2000);
		resize(sim, other, row->loaded);
		sim_look(sim);
		run_finely(sim, phase_ms);
		for (int i = 0; i < (row->pause_ms ? 5 : 1); i++) {
			probe(sim, db, row->percent);
			run_finely(sim, row->pause_ms);
		}
		sim_run(sim, 2000);
		assert_int_equal(sim->evictions, 0);
		assert_int_equal(sim_verdict(sim)->alarming, row->free < 17 || row->dipped);
		sim_free(sim);
	}
}

/* Returns for how long less than `percent` was free before the pod was evicted. */
static uint64_t time_to_evict_ms(struct sim *sim, const struct actor *pod, double percent)
{
	uint64_t ms = 0;

	while (!pod->evicted && ms < 1000) {
		ms += sim_room(sim, NODE_BYTES) < GIB(percent);
		run_finely(sim, 1);
	}
	return ms;
}

static void an_allocation_that_is_kept_goes_after_50_ms(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = sim_add(sim, &(struct actor){ "pod", .up_to = GIB(4) });

	leave_free(sim, 20);
	sim_run(sim, 2000);
	pod->rate = (int64_t)GIB(500);
	assert_in_range(time_to_evict_ms(sim, pod, 17), 49, 51);
	assert_true(pod->frozen);
}

static void a_steady_leak_is_stopped_at_the_crossing(void **state)
{
	(void)state;
	for (int tenths = 1; tenths < 300; tenths *= 3) {
		double rate = tenths / 10.0;
		struct sim *sim = sim_new(FS_BYTES, GIB(100), 0, 2);
		struct actor *pod = sim_add(sim, &(struct actor){ .name = "pod" });

		leave_free(sim, 20 + rate);
		sim_run(sim, 2000);
		pod->rate = (int64_t)GIB(rate);
		assert_int_equal(time_to_evict_ms(sim, pod, 17), 0);
		sim_free(sim);
	}
}

/* As under a CPU limit, or on a busy node. It crosses at any point of a turn. */
static void so_is_one_that_writes_in_turns(void **state)
{
	(void)state;
	for (uint64_t run_ms = 10; run_ms <= 70; run_ms += 3) {
		struct sim *sim = sim_new(FS_BYTES, GIB(8), 0, 2);
		struct actor *pod = sim_add(sim, &(struct actor){ .name = "pod" });

		disk(sim)->unattributed = GIB(8 * 0.63);
		sim_run(sim, 2000);
		while (sim_room(sim, NODE_BYTES) >= GIB(8 * 0.17)) {
			pod->rate = sim->elapsed_ms % 100 < run_ms ? (int64_t)GIB(3) : 0;
			run_finely(sim, 1);
		}
		assert_true(pod->frozen);
		sim_free(sim);
	}
}

static void repeated_allocations_are_stopped_before_the_kubelet(void **state)
{
	(void)state;
	for (uint64_t pause_ms = 15; pause_ms < 1000; pause_ms *= 2) {
		struct sim *sim = sim_new(FS_BYTES, GIB(100), 0, 2);
		struct actor *pod = sim_add(sim, &(struct actor){ .name = "pod" });

		leave_free(sim, 21.2);
		sim_run(sim, 2000);
		while (!pod->evicted && sim_room(sim, NODE_BYTES)) {
			resize(sim, pod, 0.5);
			run_finely(sim, pause_ms);
		}
		assert_true(sim->lowest_free > GIB(15));
		sim_free(sim);
	}
}

static void a_pod_that_keeps_probing_shields_no_leak(void **state)
{
	struct sim *sim = *state;
	struct actor *leaker = add_leaker(sim, "leaker", 6);
	struct actor *db = sim_add(sim, &(struct actor){ .name = "db" });

	leave_free(sim, 17.1);
	sim_run(sim, 2000);
	leave_free(sim, 16.9);
	for (int i = 0; i < 10; i++) {
		resize(sim, db, 0.5);
		sim_look(sim);
		resize(sim, db, -0.5);
		sim_look(sim);
		run_finely(sim, 4);
	}
	assert_true(leaker->evicted);
	assert_false(db->evicted);
}

static void a_restart_during_the_wait_leaves_the_crossing_seen(void **state)
{
	struct sim *sim = *state;
	struct actor *caller = sim_add(sim, &(struct actor){ .name = "/backup.service" });

	leave_free(sim, 18);
	sim_run(sim, 2000);
	resize(sim, caller, 5);
	sim_restart(sim);
	run_finely(sim, 100);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_HARD);
	assert_int_equal(sim_verdict(sim)->unseen_ms, 0);
}

static void a_stall_during_the_wait_shifts_no_blame(void **state)
{
	(void)state;
	for (uint64_t stall_ms = 1000; stall_ms <= 5000; stall_ms += 1000) {
		struct sim *sim = sim_new(FS_BYTES, GIB(100), 0, 4);
		struct actor *grower = add_leaker(sim, "grower", 3);
		struct actor *caller = sim_add(sim, &(struct actor){ .name = "caller" });

		leave_free(sim, 22);
		sim_run(sim, 2000);
		resize(sim, caller, 6);
		sim_advance(sim, stall_ms);
		if (stall_ms % 2000)
			sim_restart(sim);
		sim_run(sim, 3000);
		assert_false(grower->evicted);
		assert_true(caller->evicted);
		sim_free(sim);
	}
}

static void nor_does_a_long_one_make_a_climb_of_an_earlier_load(void **state)
{
	struct sim *sim = *state;
	struct actor *loader = sim_add(sim, &(struct actor){ .name = "loader" });
	struct actor *caller = sim_add(sim, &(struct actor){ .name = "caller" });

	leave_free(sim, 30);
	sim_run(sim, 2000);
	resize(sim, loader, 10);
	sim_run(sim, 30000);
	resize(sim, caller, 4);
	sim_advance(sim, 240000);
	sim_run(sim, 3000);
	assert_false(loader->evicted);
}

static void a_file_that_is_being_deleted_after_a_stall_costs_nobody(void **state)
{
	struct sim *sim = *state;
	struct actor *caller = sim_add(sim, &(struct actor){ .name = "caller" });

	add_leaker(sim, "grower", 3);
	leave_free(sim, 17.1);
	sim_run(sim, 2000);
	resize(sim, caller, 3);
	sim_advance(sim, 60);
	resize(sim, caller, -3);
	run_finely(sim, 200);
	assert_int_equal(sim->evictions, 0);
}

/* As on a fragmented disk. */
static void a_call_in_small_extents_is_a_leap_too(void **state)
{
	(void)state;
	for (int at = 1; at < 20; at += 3) {
		struct sim *sim = sim_new(FS_BYTES, GIB(20), 0, 4);
		struct actor *grower = add_leaker(sim, "grower", 0.6);
		struct actor *caller = sim_add(sim, &(struct actor){ .name = "caller" });

		disk(sim)->unattributed = GIB(20 * 0.80 - at * 0.002);
		sim_run(sim, 2000);
		caller->rate = (int64_t)GIB(30);
		run_finely(sim, 55);
		assert_int_equal(caller->evicted, 1);
		assert_int_not_equal(grower->evicted, 1);
		sim_free(sim);
	}
}

/* The call's first extent is less than the pull has written since the last look. */
static void an_image_pull_hides_no_leap(void **state)
{
	(void)state;
	for (uint64_t early_ms = 5; early_ms < 300; early_ms += 20) {
		struct sim *sim = sim_new(FS_BYTES, GIB(100), 0, 4);
		struct actor *grower = add_leaker(sim, "grower", 4);
		struct actor *pull = sim_add(sim, &(struct actor){ .name = "/pull.service" });
		struct actor *caller = sim_add(sim, &(struct actor){ .name = "caller" });

		leave_free(sim, 17 + 1.5 * 1.6);
		sim_run(sim, 2000);
		pull->rate = (int64_t)GIB(1.6);
		run_finely(sim, 1500 - early_ms);
		caller->rate = (int64_t)GIB(125);
		run_finely(sim, 48);
		caller->rate = pull->rate = 0;
		run_finely(sim, 50);
		assert_int_equal(caller->evicted, 1);
		assert_int_not_equal(grower->evicted, 1);
		sim_free(sim);
	}
}

/* The leak begins between two looks, and a build's allocation takes it across the threshold. */
static void a_leap_beside_a_sudden_leak_leaves_time_to_stop_that(void **state)
{
	(void)state;
	for (int rate = 5; rate <= 40; rate *= 2) {
		struct sim *sim = sim_new(FS_BYTES, GIB(100), 0, 4);
		struct actor *leak = sim_add(sim, &(struct actor){ .name = "leak" });
		struct actor *build = sim_add(sim, &(struct actor){ .name = "build" });

		leave_free(sim, 30);
		sim_run(sim, 2000);
		leak->rate = (int64_t)GIB(rate);
		while (sim_room(sim, NODE_BYTES) > GIB(17.1))
			run_finely(sim, 1);
		build->rate = (int64_t)GIB(1500);
		run_finely(sim, 1);
		build->rate = 0;
		run_finely(sim, 400);
		assert_true(leak->evicted);
		assert_false(build->evicted);
		assert_true(sim->lowest_free > GIB(15));
		sim_free(sim);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_allocation_that_is_seen_in_part_costs_no_other_pod),
		ON_DISK(nor_does_it_cost_a_replica_of_the_caller),
		ON_DISK(nor_does_it_bring_the_last_moment_for_a_slow_grower),
		ON_DISK(a_little_room_on_its_way_back_moves_the_alarm_down),
		ON_DISK(a_faster_writer_that_is_steady_does_not_hold_the_cause),
		ON_DISK(an_allocation_that_is_kept_goes_after_50_ms),
		cmocka_unit_test(a_steady_leak_is_stopped_at_the_crossing),
		cmocka_unit_test(so_is_one_that_writes_in_turns),
		cmocka_unit_test(repeated_allocations_are_stopped_before_the_kubelet),
		ON_DISK(a_pod_that_keeps_probing_shields_no_leak),
		ON_DISK(a_restart_during_the_wait_leaves_the_crossing_seen),
		cmocka_unit_test(a_stall_during_the_wait_shifts_no_blame),
		ON_DISK(nor_does_a_long_one_make_a_climb_of_an_earlier_load),
		ON_DISK(a_file_that_is_being_deleted_after_a_stall_costs_nobody),
		cmocka_unit_test(a_call_in_small_extents_is_a_leap_too),
		cmocka_unit_test(an_image_pull_hides_no_leap),
		cmocka_unit_test(a_leap_beside_a_sudden_leak_leaves_time_to_stop_that),
	};

	return RUN_TABLE(probes, check_probe) + cmocka_run_group_tests(tests, NULL, NULL);
}
