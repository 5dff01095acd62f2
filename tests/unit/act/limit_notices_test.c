/* When a pod is told that it nears its limit, and how much tenants can have said. */
#include "act/limit_notices.h"

#include "../kube/mock.h"
#include "act/notices.h"
#include "base/cleanup.h"
#include "policy/explain.h"
#include "policy/protection.h"

#define PODS 25

struct scene {
	struct mock *mock;
	struct eviction_config config;
	struct limit_notices notices;
	struct snapshot snapshot;
	struct holder holders[PODS];
	struct pod pod;
};

static struct scene *scene_new(struct mock *mock, size_t pods)
{
	struct scene *scene = calloc(1, sizeof(*scene));

	assert_non_null(scene);
	scene->mock = mock;
	scene->config =
		(struct eviction_config){ .pod_limit = { 1000, 1 << 20 }, .protect_priority = 1 };
	scene->notices = (struct limit_notices){ &scene->config,
						 .events = events_create(mock->client, "n1") };
	scene->pod = (struct pod){ .namespace = "shop", .name = "web", .uid = "u" };
	scene->snapshot =
		(struct snapshot){ 1000000, .holders = scene->holders, .holder_count = pods };
	for (size_t i = 0; i < pods; i++)
		scene->holders[i] = (struct holder){ "u", i, .pod = &scene->pod };
	return scene;
}

static void scene_free(struct scene **scene)
{
	events_free((*scene)->notices.events);
	limit_notices_free(&(*scene)->notices);
	free(*scene);
}

/* How many Events come of it, when every pod has that much after that long. */
static size_t events_at(struct scene *scene, enum gauge_id id, uint64_t amount, uint64_t ms)
{
	size_t before = events_waiting(scene->notices.events);

	scene->snapshot.now_ms += ms;
	for (size_t i = 0; i < scene->snapshot.holder_count; i++)
		scene->holders[i].holdings[id].amount[LOCATION_EMPTYDIR] = amount;
	limit_notices_give(&scene->notices, &scene->snapshot);
	return events_waiting(scene->notices.events) - before;
}

static void events_drain(struct scene *scene)
{
	for (size_t i = events_waiting(scene->notices.events); i > 0; i--)
		mock_on(scene->mock, "POST", "{}");
	events_flush(scene->notices.events, 60000);
}

static void it_is_said_once_for_each_crossing(void **state)
{
	AUTO(scene_free) struct scene *scene = scene_new(*state, 1);

	assert_int_equal(events_at(scene, NODE_INODES, 799, 0), 0);
	assert_int_equal(events_at(scene, NODE_INODES, 800, 0), 1);
	assert_int_equal(events_at(scene, NODE_INODES, 700, NOTICE_PERIOD_MS), 0);
	assert_int_equal(events_at(scene, NODE_INODES, 990, NOTICE_PERIOD_MS), 0);
	assert_int_equal(events_at(scene, NODE_INODES, 699, 0), 0);
	assert_int_equal(events_at(scene, NODE_INODES, 800, 0), 1);
	for (int swing = 0; swing < 20; swing++)
		assert_int_equal(events_at(scene, NODE_INODES, swing % 2 ? 900 : 0, 1000), 0);
	assert_int_equal(events_at(scene, IMAGE_BYTES, 900 << 10, 0), 1);

	events_drain(scene);
	assert_contains(mock_seen(*state, "/shop/events", 0)->body, "InodeLimitNear");
	assert_contains(
		mock_seen(*state, "/shop/events", 2)->body,
		"Pod shop/web holds 900KiB, 88% of its limit of 1MiB, set by --pod-bytes-limit.");
}

static void a_protected_pod_is_not_warned(void **state)
{
	AUTO(scene_free) struct scene *scene = scene_new(*state, 1);

	scene->pod.priority = 1;
	assert_int_equal(events_at(scene, NODE_INODES, 900, 0), 0);
}

static void with_contain_alone_a_daemonset_is_warned_of_its_quota(void **state)
{
	AUTO(scene_free) struct scene *scene = scene_new(*state, 1);

	scene->config.observes = true;
	scene->snapshot.contain = CONTAIN_READY;
	scene->holders[0].running = true;
	assert_int_equal(events_at(scene, NODE_BYTES, 900 << 10, 0), 0);
	scene->pod.controller = (struct controller){ "apps/v1", "DaemonSet", "logs", "c" };
	assert_int_equal(events_at(scene, NODE_INODES, 800, 0), 1);
	events_drain(scene);
	assert_contains(mock_seen(*state, "/shop/events", 0)->body,
			"At the limit its creates will fail with EDQUOT (Disk quota exceeded).");
}

static void a_pod_that_grows_on_purpose_has_only_its_own_quota(void **state)
{
	AUTO(scene_free) struct scene *scene = scene_new(*state, 1);

	scene->config.protect_label = "keep";
	scene->pod.labels_unknown = scene->holders[0].running = true;
	scene->snapshot.contain = CONTAIN_READY;
	assert_int_equal(events_at(scene, NODE_INODES, 900, 0), 0);
	scene->pod.inode_limit = "5000";
	assert_int_equal(events_at(scene, NODE_INODES, 3999, 0), 0);
	assert_int_equal(events_at(scene, NODE_INODES, 4000, 0), 1);
}

static void a_kernel_that_cannot_contain_leaves_the_limit_an_eviction(void **state)
{
	AUTO(scene_free) struct scene *scene = scene_new(*state, 1);

	scene->snapshot.contain = CONTAIN_UNABLE;
	assert_int_equal(events_at(scene, NODE_INODES, 800, 0), 1);
	events_drain(scene);
	assert_contains(mock_seen(*state, "/shop/events", 0)->body, "Over that it is evicted.");
}

static void many_wait_their_turn_and_leave_the_queue_to_others(void **state)
{
	AUTO(scene_free) struct scene *scene = scene_new(*state, 25);

	assert_int_equal(events_at(scene, NODE_INODES, 900, 0), ALLOWANCE_AT_ONCE);
	assert_int_equal(events_at(scene, NODE_INODES, 900, 60000), 0);
	events_drain(scene);
	assert_int_equal(events_at(scene, NODE_INODES, 900, 0), ALLOWANCE_AT_ONCE);
	events_drain(scene);
	assert_int_equal(events_at(scene, NODE_INODES, 900, ALLOWANCE_PACE_MS), 1);
	assert_int_equal(events_at(scene, NODE_INODES, 900, 60000), 4);
}

static void a_namespace_is_told_once_of_a_fault(void **state)
{
	AUTO(scene_free) struct scene *scene = scene_new(*state, 3);
	const struct namespace_limits limits = { .fault[FS_BYTES] = "it is no number" };

	for (size_t i = 0; i < 3; i++)
		scene->holders[i].namespace = &limits;
	assert_int_equal(events_at(scene, NODE_INODES, 0, 0), 1);
	assert_int_equal(events_at(scene, NODE_INODES, 0, NOTICE_PERIOD_MS), 0);
}

static void the_place_stays_text(void **state)
{
	AUTO(scene_free) struct scene *scene = scene_new(*state, 1);
	const struct spot spot = { "/host", "app", .path = "/a\n\033[2J\xff\xe2\x80\xae" };
	const struct limit limit = pod_limit(&scene->config, scene->holders, FS_INODES);
	struct sentence words;

	scene->holders[0].holdings[NODE_INODES].spots[PART_OWN] = &spot;
	explain_near_limit(&scene->snapshot, scene->holders, FS_INODES, &limit, false, &words);
	assert_contains(words.text, "only observed. It is growing in app: /a");
	assert_null(strpbrk(words.text, "\n\033\xff\xae"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MOCK_TEST(it_is_said_once_for_each_crossing),
		MOCK_TEST(a_protected_pod_is_not_warned),
		MOCK_TEST(with_contain_alone_a_daemonset_is_warned_of_its_quota),
		MOCK_TEST(a_pod_that_grows_on_purpose_has_only_its_own_quota),
		MOCK_TEST(a_kernel_that_cannot_contain_leaves_the_limit_an_eviction),
		MOCK_TEST(many_wait_their_turn_and_leave_the_queue_to_others),
		MOCK_TEST(a_namespace_is_told_once_of_a_fault),
		MOCK_TEST(the_place_stays_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
