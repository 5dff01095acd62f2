#include "ledger/known_pods.h"

#include <errno.h>

#include "check.h"

#define START_MS 1234567
#define HOUR_MS	 UINT64_C(3600000)

struct searches {
	unsigned count;
	uint64_t found_ms; /* since the container got its cgroup; 0 if its layer was not found */
};

/* Makes each search that falls due in a day. Until `root_ms` the container's gives `failure`. */
static struct searches search_for_layer(uint64_t root_ms, int failure)
{
	struct account account = { .id = (char[]){ "uid" }, .living_cgroups = 2 };
	struct pod_volumes volumes = { 0 };
	struct known_pods pods = { .volumes = &volumes };
	struct searches searches = { 0 };
	uint64_t now_ms;

	known_pod_add_cgroup(&pods, &account, &(struct cgroup_node){ 1, .path = "/pod" }, false,
			     true, START_MS);
	known_pod_add_cgroup(&pods, &account, &(struct cgroup_node){ 2, .path = "/pod/container" },
			     true, true, START_MS);
	while ((now_ms = known_pods_due_ms(&pods)) < START_MS + 24 * HOUR_MS) {
		struct search_job *search = search_job_new();
		struct worker_job *job = &search->job;
		bool found = now_ms - START_MS >= root_ms;

		assert_int_equal(searches.found_ms, 0);
		known_pods_seek(&pods, search, false, now_ms);
		assert_int_equal(search->sought[0].container_count, 1);
		search->sought[0].containers[0].result = found ? 0 : failure;
		known_pods_take_found(&pods, search, now_ms);
		job_free(&job);
		searches.count++;
		searches.found_ms = found ? now_ms - START_MS : 0;
	}
	known_pods_close(&pods);
	return searches;
}

/* As on a node that is short of CPU, or behind a slow hook of the runtime. */
static void a_layer_is_found_soon_however_long_its_container_takes_to_start(void **state)
{
	(void)state;
	for (uint64_t root_ms = 100; root_ms < HOUR_MS; root_ms *= 2) {
		assert_in_range(search_for_layer(root_ms, -ENOENT).found_ms, root_ms,
				root_ms * 5 / 4);
		assert_in_range(search_for_layer(root_ms, -ESRCH).found_ms, root_ms,
				root_ms * 5 / 4);
	}
}

static void a_container_that_never_has_a_layer_is_sought_ever_more_seldom(void **state)
{
	(void)state;
	assert_in_range(search_for_layer(UINT64_MAX, -ENOENT).count, 1, 70);
}

/* Makes the next search, which finds no layer. Returns whether it left the pod's directory out. */
static bool seeks_only_layers(struct known_pods *pods, uint64_t *now_ms, bool all)
{
	struct search_job *search = search_job_new();
	struct worker_job *job = &search->job;
	bool only_layers;

	*now_ms = known_pods_due_ms(pods);
	search->all = all;
	known_pods_seek(pods, search, false, *now_ms);
	only_layers = search->sought[0].only_layers;
	for (size_t i = 0; i < search->sought[0].container_count; i++)
		search->sought[0].containers[i].result = -ESRCH;
	known_pods_take_found(pods, search, *now_ms);
	job_free(&job);
	return only_layers;
}

static void a_pod_is_searched_for_volumes_until_they_must_have_been_made(void **state)
{
	struct account account = { .id = (char[]){ "uid" }, .living_cgroups = 2 };
	struct pod_volumes volumes = { 0 };
	struct known_pods pods = { .volumes = &volumes };
	uint64_t now_ms = START_MS;

	(void)state;
	known_pod_add_cgroup(&pods, &account, &(struct cgroup_node){ 1, .path = "/pod" }, false,
			     true, now_ms);
	while (now_ms < HOUR_MS)
		assert_false(seeks_only_layers(&pods, &now_ms, false));
	for (uint64_t id = 2; id <= 3; id++) {
		uint64_t started_ms = now_ms + 30000;

		known_pod_add_cgroup(&pods, &account, &(struct cgroup_node){ id, .path = "/pod/c" },
				     true, true, now_ms);
		while (now_ms < started_ms)
			assert_false(seeks_only_layers(&pods, &now_ms, false));
		assert_true(seeks_only_layers(&pods, &now_ms, false));
		assert_false(seeks_only_layers(&pods, &now_ms, true));
	}
	known_pods_close(&pods);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_layer_is_found_soon_however_long_its_container_takes_to_start),
		cmocka_unit_test(a_container_that_never_has_a_layer_is_sought_ever_more_seldom),
		cmocka_unit_test(a_pod_is_searched_for_volumes_until_they_must_have_been_made),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
