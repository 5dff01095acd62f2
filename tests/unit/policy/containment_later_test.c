/* The pods that a contained workload gets later, and what is forecast of a contained climb. */
#include "check.h"
#include "contain_node.h"
#include "policy/forecast.h"

static struct label first = { "controller-revision-hash", "1" };
static struct label second = { "controller-revision-hash", "2" };

static struct actor *daemon_add(struct sim *sim, const char *name, struct label *version,
				const char *volume)
{
	return sim_add(sim,
		       &(struct actor){
			       name, .volume = volume, .pod.labels = version, .pod.label_count = 1,
			       .pod.controller = { .kind = "DaemonSet", .name = "shipper" } });
}

static struct actor *leak_until_contained(struct sim *sim, struct actor *pod)
{
	pod->rate = 1000;
	set_free(sim, 120000);
	sim_run(sim, 45000);
	assert_int_equal(pod->containment, CONTAINMENT_ACTIVE);
	return pod;
}

static void files_make(struct sim *sim, struct actor *pod, int64_t count)
{
	pod->rate = count / 10;
	sim_run(sim, 10000);
	pod->rate = 0;
}

static void assert_makes_its_files(struct sim *sim, struct actor *pod)
{
	sim_run(sim, 1000);
	files_make(sim, pod, 1000);
	sim_restart(sim);
	sim_run(sim, 600000);
	assert_in_range(pod->amount, 990, 1010);
	assert_false(pod->containment);
}

static void files_go_and_hard_goes_on(struct sim *sim, const struct actor *deleted)
{
	while (deleted->amount) {
		sim_advance(sim, 100);
		set_free(sim, 79000);
		sim_look(sim);
	}
}

static void a_pod_whose_files_went_with_it_leaves_its_replacement_free(void **state)
{
	struct sim *sim = *state;
	struct actor *old = leak_until_contained(sim, daemon_add(sim, "old", &first, NULL));

	sim_delete(sim, old, 1);
	files_go_and_hard_goes_on(sim, old);
	assert_makes_its_files(sim, daemon_add(sim, "new", &first, NULL));
}

static void one_that_has_failed_and_keeps_its_files_does_not(void **state)
{
	struct sim *sim = *state;
	struct actor *old = leak_until_contained(sim, daemon_add(sim, "old", &first, NULL));
	struct actor *new;

	old->rate = 0;
	old->pod.finished = true;
	sim->config.observes = true;
	sim_run(sim, 5000);
	new = daemon_add(sim, "new", &first, NULL);
	assert_true(cap_of(sim, new).holder);

	sim_run(sim, 5000);
	sim_delete(sim, old, 1);
	files_go_and_hard_goes_on(sim, old);
	assert_false(cap_of(sim, new).holder);
}

static void a_new_version_starts_beside_the_contained_pod(void **state)
{
	struct sim *sim = *state;
	struct actor *old = leak_until_contained(sim, daemon_add(sim, "old", &first, NULL));

	assert_makes_its_files(sim, daemon_add(sim, "new", &second, NULL));
	assert_true(cap_of(sim, old).holder);
}

static void a_new_version_starts_though_the_old_files_stay(void **state)
{
	struct sim *sim = *state;
	struct actor *quiet = sim_add(sim, &(struct actor){ "quiet", .volume = "/data" });
	struct actor *same;

	quiet->rate = 2;
	sim_delete(sim, leak_until_contained(sim, daemon_add(sim, "old", &first, "/data")), 1);
	sim_run(sim, 5000);
	same = daemon_add(sim, "same", &first, "/data");
	assert_true(cap_of(sim, same).holder);
	sim_run(sim, 5000);
	sim_delete(sim, same, 1);
	sim_run(sim, 5000);
	assert_makes_its_files(sim, daemon_add(sim, "new", &second, "/data"));
	assert_false(quiet->containment);
}

static void a_new_image_is_a_new_version(void **state)
{
	static char *image = "shipper:2";
	struct sim *sim = *state;
	struct actor *new;

	leak_until_contained(sim, daemon_add(sim, "old", &first, "/data"));
	new = daemon_add(sim, "new", &first, "/data");
	new->pod.images = (struct strings){ .items = &image, .count = 1 };
	assert_makes_its_files(sim, new);
}

static void versions_that_all_leak_do_not_reach_the_kubelet(void **state)
{
	static const char *const names[] = { "a", "b", "c", "d", "e", "f", "g", "h", "i", "j",
					     "k", "l", "m", "n", "o", "p", "q", "r", "s", "t" };
	struct sim *sim = *state;
	struct actor *pod = leak_until_contained(sim, daemon_add(sim, "old", &first, "/data"));

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		sim_delete(sim, pod, 1);
		sim_run(sim, 5000);
		pod = daemon_add(sim, names[i], i % 2 ? &first : &second, "/data");
		sim_run(sim, 1000);
		files_make(sim, pod, 3000);
		assert_int_equal(pod->containment, CONTAINMENT_ACTIVE);
	}
	assert_true(sim->lowest_free > 55000);
}

static void a_contained_climb_has_no_pace(void **state)
{
	for (int in_volume = 0; in_volume < 2; in_volume++) {
		struct sim *sim = *state;
		struct actor *pod = daemon_add(sim, "pod", &first, in_volume ? "/data" : NULL);
		struct forecast forecasts[FORECASTS_MAX];

		pod->rate = 100;
		set_free(sim, 110000);
		sim_run(sim, 290000);
		assert_true(sim_verdict(sim)->pace > 90);
		assert_int_equal(forecasts_list(sim_verdict(sim), forecasts), 1);
		sim_run(sim, 14000);
		assert_int_equal(pod->containment, CONTAINMENT_ACTIVE);
		assert_true(sim_verdict(sim)->pace == 0);
		assert_int_equal(forecasts_list(sim_verdict(sim), forecasts), 0);
		node_down(state);
		containing_node_up(state);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_CONTAINING_NODE(a_pod_whose_files_went_with_it_leaves_its_replacement_free),
		ON_CONTAINING_NODE(one_that_has_failed_and_keeps_its_files_does_not),
		ON_CONTAINING_NODE(a_new_version_starts_beside_the_contained_pod),
		ON_CONTAINING_NODE(a_new_version_starts_though_the_old_files_stay),
		ON_CONTAINING_NODE(a_new_image_is_a_new_version),
		ON_CONTAINING_NODE(versions_that_all_leak_do_not_reach_the_kubelet),
		ON_CONTAINING_NODE(a_contained_climb_has_no_pace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
