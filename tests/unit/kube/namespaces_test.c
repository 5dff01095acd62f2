/* Namespaces through faults: what is read, when, and what is never taken for current. */
#include "kube/namespaces.h"

#include "base/cleanup.h"
#include "mock.h"
#include "mock_objects.h"

#define LIST_ONE "/namespaces?fieldSelector=metadata.name%3Ddefault"
#define WATCH	 "/namespaces?watch"
#define GET	 "/namespaces/n"

#define NAMESPACE(name, version, annotations)                                                      \
	"{'metadata':{'name':'" name "','resourceVersion':'" version                               \
	"','annotations':{" annotations "}}}"
#define LIMITED(version, limit) NAMESPACE("n", version, "'nodetally/inode-limit':'" limit "'")

struct scene {
	struct mock *mock;
	struct kube_view *view;
	struct kube_namespaces *namespaces;
	struct mock_reply *watch;
	uint64_t ahead_ms; /* of the real clock, to skip a back-off */
};

static uint64_t now(const struct scene *scene)
{
	return clock_now_ms() + scene->ahead_ms;
}

static void step(struct scene *scene)
{
	view_tick(scene->view, now(scene));
	namespaces_tick(scene->namespaces, now(scene));
	kube_wait(scene->mock->client, 10);
}

static const struct namespace_limits *limits(const struct scene *scene)
{
	return namespaces_limits(scene->namespaces, "n", now(scene));
}

static void scene_free(struct scene *scene)
{
	namespaces_free(scene->namespaces);
	view_free(scene->view);
}

static struct scene scene_start(struct mock *mock)
{
	struct scene scene = { mock, .view = view_create(mock->client, "n1") };

	scene.namespaces = namespaces_create(mock->client, scene.view);
	mock_on(mock, LIST_NODE, LIST("10", NODE("1", "")));
	mock_on(mock, LIST_PODS, LIST("10", POD("a", "2", "1") "," POD("b", "3", "2")));
	return scene;
}

/* The node's two pods are in n, whose limit is 1000. */
static struct scene scene_synced(struct mock *mock)
{
	struct scene scene = scene_start(mock);

	mock_on(mock, LIST_ONE, LIST("10", ""));
	mock_on(mock, GET, LIMITED("5", "1k"));
	scene.watch = mock_on(mock, WATCH, .end = MOCK_OPEN);
	RUN_UNTIL(mock_count(mock, GET) && mock_count(mock, WATCH) && !limits(&scene)->pending,
		  step(&scene));
	assert_int_equal(limits(&scene)->limit[FS_INODES], 1000);
	return scene;
}

static void changes_come_by_the_watch_and_are_not_current(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	mock_push(
		*state, scene.watch,
		EVENT("ADDED", NAMESPACE("other", "11", "'nodetally/bytes-limit':'1'")) EVENT(
			"MODIFIED",
			NAMESPACE("n", "12",
				  "'nodetally/inode-limit':'lots','nodetally/bytes-limit':'1Ki'")),
		MOCK_OPEN);
	RUN_UNTIL(limits(&scene)->limit[FS_BYTES] == 1024, step(&scene));
	assert_int_equal(limits(&scene)->limit[FS_INODES], 0);
	assert_contains(limits(&scene)->fault[FS_INODES], "\"lots\" is not a number of inodes");
	assert_false(limits(&scene)->current);
	assert_int_equal(mock_count(*state, "/namespaces/"), 1);
}

static void a_silent_watch_hides_no_raise(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	scene.ahead_ms = NAMESPACE_CURRENT_MS;
	mock_on(*state, GET, "{}", 503);
	mock_on(*state, GET, "{'from':'a proxy'}");
	namespaces_confirm(scene.namespaces, "n", now(&scene));
	RUN_UNTIL(mock_count(*state, GET) == 4, step(&scene));
	assert_false(limits(&scene)->current);
	mock_on(*state, GET, LIMITED("20", "5k"));
	RUN_UNTIL(limits(&scene)->limit[FS_INODES] == 5000, step(&scene));
}

static void a_late_reply_does_not_undo_a_change(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	namespaces_confirm(scene.namespaces, "n", now(&scene));
	RUN_UNTIL(mock_count(*state, GET) == 2, step(&scene));
	mock_push(*state, scene.watch, EVENT("MODIFIED", LIMITED("11", "5k")), MOCK_OPEN);
	RUN_UNTIL(limits(&scene)->limit[FS_INODES] == 5000, step(&scene));
	mock_on(*state, GET, LIMITED("5", "1k"));
	for (int i = 0; i < 20; i++)
		step(&scene);
	assert_int_equal(limits(&scene)->limit[FS_INODES], 5000);
}

static void each_is_read_again_after_a_410(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	scene.ahead_ms = 60000;
	mock_on(*state, LIST_ONE, LIST("30", ""));
	mock_on(*state, GET, NAMESPACE("n", "25", ""));
	mock_push(*state, scene.watch, EVENT("ERROR", "{'code':410}"), MOCK_WHOLE);
	RUN_UNTIL(!limits(&scene)->limit[FS_INODES] && mock_count(*state, "resourceVersion=30"),
		  step(&scene));
}

static void without_the_right_it_asks_again_only_after_minutes(void **state)
{
	AUTO(scene_free) struct scene scene = scene_start(*state);

	scene.ahead_ms = REFUSED_RETRY_MS / 2;
	mock_on(*state, LIST_ONE, "{}", 403);
	RUN_UNTIL(view_status(scene.view).synced && mock_count(*state, LIST_ONE), step(&scene));
	for (int i = 0; i < 20; i++)
		step(&scene);
	assert_int_equal(mock_count(*state, "/namespaces"), 1);

	scene.ahead_ms = UINT64_C(2) * REFUSED_RETRY_MS;
	mock_on(*state, LIST_ONE, LIST("10", ""));
	mock_on(*state, GET, LIMITED("5", "1k"));
	RUN_UNTIL(limits(&scene)->limit[FS_INODES] == 1000, step(&scene));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MOCK_TEST(changes_come_by_the_watch_and_are_not_current),
		MOCK_TEST(a_silent_watch_hides_no_raise),
		MOCK_TEST(a_late_reply_does_not_undo_a_change),
		MOCK_TEST(each_is_read_again_after_a_410),
		MOCK_TEST(without_the_right_it_asks_again_only_after_minutes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
