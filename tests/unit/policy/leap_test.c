/* Bytes that are taken at one stroke, as by fallocate(), while the alarm wakes the agent. */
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

static void a_faster_writer_holds_the_cause_only_for_a_moment(void **state)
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
	assert_int_equal(sim->alarm_lines[NODE_BYTES], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_allocation_that_is_seen_in_part_costs_no_other_pod),
		ON_DISK(nor_does_it_cost_a_replica_of_the_caller),
		ON_DISK(nor_does_it_bring_the_last_moment_for_a_slow_grower),
		ON_DISK(a_little_room_on_its_way_back_moves_the_alarm_down),
		ON_DISK(a_faster_writer_holds_the_cause_only_for_a_moment),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
