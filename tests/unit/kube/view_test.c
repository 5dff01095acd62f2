/* List and watch through faults: the view is right, or says that it may not be. */
#include "kube/view.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "kube/reflector.h"
#include "mock.h"
#include "mock_objects.h"
#include "policy/resource_math.h"

#define HOUR_MS 3600000

struct scene {
	struct mock *mock;
	struct kube_view *view;
	struct mock_reply *pods, *node; /* the first watches */
	uint64_t ahead_ms;		/* of the real clock, to skip the back-off */
};

static void step(struct scene *scene)
{
	view_tick(scene->view, clock_now_ms() + scene->ahead_ms);
	kube_wait(scene->mock->client, 10);
}

static int64_t cpu(struct scene *scene)
{
	return resources_get(view_requested(scene->view), "cpu");
}

static size_t pod_count(const struct scene *scene)
{
	size_t count = 0;

	for (const struct pod *pod = NULL; (pod = view_next_pod(scene->view, pod));)
		count++;
	return count;
}

static void scene_free(struct scene *scene)
{
	view_free(scene->view);
}

static struct scene scene_start(struct mock *mock)
{
	struct scene scene = { mock, view_create(mock->client, "n1"), .ahead_ms = HOUR_MS };

	mock_on(mock, LIST_NODE, LIST("10", NODE("1", "")));
	scene.node = mock_on(mock, WATCH_NODE, .end = MOCK_OPEN);
	return scene;
}

/* Watching the pods a and b, of 1 and 2 CPUs, from version 10. */
static struct scene scene_synced(struct mock *mock)
{
	struct scene scene = scene_start(mock);

	mock_on(mock, LIST_PODS, LIST("10", POD("a", "2", "1") "," POD("b", "3", "2")));
	scene.pods = mock_on(mock, WATCH_PODS, .end = MOCK_OPEN);
	RUN_UNTIL(mock_count(mock, "&watch") == 2, step(&scene));
	assert_null(view_status(scene.view).problem);
	assert_int_equal(cpu(&scene), 3000);
	return scene;
}

static void a_watch_with_no_bookmarks_is_not_trusted_for_long(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	assert_true(view_pods_fresh(scene.view, clock_now_ms()));
	assert_false(view_pods_fresh(scene.view, clock_now_ms() + 75000));
	for (uint64_t then_ms = clock_now_ms() + 75000; !view_pods_fresh(scene.view, then_ms);) {
		assert_true(clock_now_ms() < then_ms);
		mock_push(*state, scene.pods,
			  EVENT("BOOKMARK", "{'metadata':{'resourceVersion':'11'}}"), MOCK_OPEN);
		step(&scene);
	}
}

static void a_410_after_an_outage_lists_within_a_second(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	mock_push(*state, scene.pods, "", MOCK_CUT);
	for (int i = 0; i < 6; i++)
		mock_on(*state, WATCH_PODS, "{}", 503);
	RUN_UNTIL(mock_count(*state, WATCH_PODS) == 8, step(&scene));
	mock_on(*state, WATCH_PODS, "{}", 410);
	RUN_UNTIL(strstr(view_status(scene.view).problem, "answered 410"), step(&scene));
	/* A minute: the list is under way, and no wait is left. */
	assert_int_equal(view_tick(scene.view, clock_now_ms() + 1000), 60000);
}

static void events_split_anywhere_are_followed(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);
	const char *event = EVENT("MODIFIED", POD("a", "11", "3"));

	for (; *event; event++) {
		mock_push(*state, scene.pods, (char[]){ *event, 0 }, MOCK_OPEN);
		step(&scene);
	}
	RUN_UNTIL(cpu(&scene) == 5000, step(&scene));
	mock_push(*state, scene.pods,
		  EVENT("DELETED", POD("a", "12", "3"))
			  EVENT("MODIFIED", "{'metadata':{" POD_METADATA("b", "13") "}," POD_SPEC(
						    "2") ",'status':{'phase':'Succeeded'}}"),
		  MOCK_OPEN);
	RUN_UNTIL(cpu(&scene) == 0, step(&scene));
	assert_null(view_pod(scene.view, "a"));
	assert_true(view_pod(scene.view, "b")->finished);

	assert_string_equal(view_node(scene.view)->uid, "u1");
	mock_push(*state, scene.node, EVENT("DELETED", NODE("14", "")), MOCK_OPEN);
	RUN_UNTIL(!view_node(scene.view), step(&scene));
}

#define MIRROR_OF(hash)                                                                            \
	"'kubernetes.io/config.mirror':'" hash "','kubernetes.io/config.hash':'" hash "'"
#define MIRROR(uid, version, hash)                                                                 \
	"{'status':{'startTime':'t'},'metadata':{'annotations':{" MIRROR_OF(                       \
		hash) "}," POD_METADATA(uid, version) "}}"

static void a_mirror_pod_cannot_take_the_place_of_an_ordinary_one(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	mock_push(*state, scene.pods, EVENT("ADDED", MIRROR("m", "11", "a")), MOCK_OPEN);
	RUN_UNTIL(pod_count(&scene) == 3, step(&scene));
	assert_string_equal(view_pod(scene.view, "a")->uid, "a");
}

static void a_replaced_mirror_pod_stays_found(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	mock_push(*state, scene.pods,
		  EVENT("ADDED", MIRROR("old", "11", "h")) EVENT("ADDED", MIRROR("new", "12", "h"))
			  EVENT("DELETED", MIRROR("old", "13", "h"))
				  EVENT("ADDED", POD("z", "14", "1")),
		  MOCK_OPEN);
	RUN_UNTIL(view_pod(scene.view, "z"), step(&scene));
	assert_string_equal(view_pod(scene.view, "h")->uid, "new");
	assert_int_equal(pod_count(&scene), 4);
}

static void a_cut_watch_resumes_from_the_last_whole_event(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	mock_push(
		*state, scene.pods,
		EVENT("BOOKMARK", "{'metadata':{'resourceVersion':'77'}}") "{'type':'DELETED','ob",
		MOCK_CUT);
	RUN_UNTIL(mock_count(*state, WATCH_PODS) == 2, step(&scene));
	assert_contains(mock_seen(*state, WATCH_PODS, 1)->line, "resourceVersion=77&");
	assert_non_null(view_status(scene.view).problem);
	assert_true(view_status(scene.view).synced);
	assert_int_equal(cpu(&scene), 3000);

	mock_on(*state, WATCH_PODS, .end = MOCK_OPEN);
	RUN_UNTIL(!view_status(scene.view).problem, step(&scene));
	assert_int_equal(mock_count(*state, LIST_PODS), 1);
}

/* The watch has just been made to fail in a way that needs a new list. */
static void expect_relist(struct scene *scene)
{
	RUN_UNTIL(mock_count(scene->mock, LIST_PODS) == 2, step(scene));
	assert_null(strstr(mock_seen(scene->mock, LIST_PODS, 1)->line, "resourceVersion"));
	assert_non_null(view_status(scene->view).problem);
	assert_non_null(view_pod(scene->view, "a"));

	mock_on(scene->mock, LIST_PODS, LIST("90", POD("b", "3", "2")));
	mock_on(scene->mock, "resourceVersion=90&", .end = MOCK_OPEN);
	RUN_UNTIL(!view_status(scene->view).problem, step(scene));
	assert_null(view_pod(scene->view, "a"));
	assert_int_equal(cpu(scene), 2000);
}

static void a_410_in_the_stream_lists_again(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	mock_push(*state, scene.pods, EVENT("ERROR", "{'code':410,'reason':'Expired'}"), MOCK_OPEN);
	expect_relist(&scene);
}

static void a_410_status_lists_again(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	mock_on(*state, WATCH_PODS, "{'code':410}", 410);
	mock_push(*state, scene.pods, "", MOCK_WHOLE);
	expect_relist(&scene);
}

static void a_version_ahead_of_the_server_lists_again(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	mock_on(*state, WATCH_PODS, "{'details':{'causes':[{'reason':'ResourceVersionTooLarge'}]}}",
		504);
	mock_push(*state, scene.pods, "", MOCK_WHOLE);
	expect_relist(&scene);
}

static void garbage_in_the_stream_lists_again(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	mock_push(*state, scene.pods, "<html>", MOCK_OPEN);
	expect_relist(&scene);
}

static void no_part_of_a_list_counts_before_its_end(void **state)
{
	AUTO(scene_free) struct scene scene = scene_start(*state);

	mock_on(*state, LIST_PODS, "{'items':[" POD("a", "2", "1") ",", .end = MOCK_CUT);
	mock_on(*state, LIST_PODS, "{'items':[" POD("a", "2", "1") ",");
	mock_on(*state, LIST_PODS, "{'hello':'from a proxy'}");
	mock_on(*state, LIST_PODS,
		"{'metadata':{'resourceVersion':'9','continue':'x'},'items':[" POD("a", "2",
										   "1") "]}");
	mock_on(*state, "continue=x", "{'code':410}", 410);
	RUN_UNTIL(mock_count(*state, LIST_PODS) == 6, step(&scene));
	assert_false(view_status(scene.view).synced);
	assert_int_equal(pod_count(&scene), 0);

	mock_on(*state, LIST_PODS,
		"{'metadata':{'resourceVersion':'9','continue':'y'},'items':[" POD("b", "3",
										   "2") "]}");
	mock_on(*state, "continue=y", LIST("9", POD("c", "4", "4")));
	RUN_UNTIL(view_status(scene.view).synced, step(&scene));
	assert_int_equal(cpu(&scene), 6000);
}

static void retry_after_is_honoured(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);
	uint64_t before_ms = clock_now_ms();

	mock_on(*state, WATCH_PODS, "{'message':'slow down'}", 429, .retry_after = "50");
	mock_push(*state, scene.pods, "", MOCK_CUT);
	RUN_UNTIL(view_status(scene.view).problem &&
			  strstr(view_status(scene.view).problem, "429: slow down"),
		  step(&scene));
	assert_in_range(view_tick(scene.view, before_ms), 50000, 60000);
	RUN_UNTIL(mock_count(*state, WATCH_PODS) == 3, step(&scene));
	assert_int_equal(mock_count(*state, LIST_PODS), 1);
}

static void a_long_outage_backs_off_to_half_a_minute_at_most(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);
	uint64_t before_ms;

	for (int i = 0; i < 20; i++)
		mock_on(*state, WATCH_PODS, "{}", 503);
	mock_push(*state, scene.pods, "", MOCK_CUT);
	RUN_UNTIL(mock_count(*state, WATCH_PODS) == 22, step(&scene));
	before_ms = clock_now_ms();
	mock_on(*state, WATCH_PODS, "{}", 502);
	RUN_UNTIL(strstr(view_status(scene.view).problem, "502"), step(&scene));
	assert_true(view_tick(scene.view, before_ms) >= 15000);
	assert_true(view_tick(scene.view, clock_now_ms()) <= 30000);

	mock_on(*state, WATCH_PODS, EVENT("DELETED", POD("a", "11", "1")), .end = MOCK_OPEN);
	RUN_UNTIL(!view_status(scene.view).problem && cpu(&scene) == 2000, step(&scene));
}

static void one_bad_pod_hides_no_other(void **state)
{
#define LARGE_POD(name, version)                                                                   \
	"{'metadata':{" POD_METADATA(name, version) ",'labels':{'x':'%*s'}}}"
	AUTO(scene_free) struct scene scene = scene_start(*state);
	AUTO(buffer_free) struct buffer text = { 0 };
	struct mock_reply *watch;

	buffer_printf(&text,
		      LIST("10", POD("a", "2", "1") "," LARGE_POD("big", "3") "," POD(
					 "odd", "4", "many") "," POD("b", "5", "2")),
		      JSON_SPLIT_MAX_BYTES, "");
	mock_on(*state, LIST_PODS, text.data);
	RUN_UNTIL(!view_status(scene.view).problem, step(&scene));
	assert_int_equal(pod_count(&scene), 3);
	assert_true(view_pod(scene.view, "big")->labels_unknown);
	assert_null(view_pod(scene.view, "odd"));
	assert_int_equal(view_status(scene.view).skipped, 2);

	buffer_truncate(&text, 0);
	buffer_printf(&text,
		      EVENT("MODIFIED", LARGE_POD("a", "11")) EVENT("ADDED", POD("c", "12", "4")),
		      JSON_SPLIT_MAX_BYTES, "");
	watch = mock_on(*state, WATCH_PODS, text.data, .end = MOCK_OPEN);
	RUN_UNTIL(view_pod(scene.view, "c"), step(&scene));
	assert_true(view_pod(scene.view, "a")->labels_unknown);
	assert_int_equal(view_status(scene.view).skipped, 3);

	/* No real server sends a text this long outside the parts that can be shed. */
	buffer_truncate(&text, 0);
	buffer_printf(&text,
		      EVENT("MODIFIED",
			    "{'metadata':{" POD_METADATA("a", "13") ",'deletionTimestamp':'%*s'}}"),
		      JSON_SPLIT_MAX_BYTES, "");
	mock_push(*state, watch, text.data, MOCK_OPEN);
	RUN_UNTIL(!view_pod(scene.view, "a"), step(&scene));
	assert_int_equal(view_status(scene.view).skipped, 4);
	assert_null(view_status(scene.view).problem);
}

static void bulky_pods_share_an_allowance(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);
	AUTO(buffer_free) struct buffer text = { 0 };
	const int third = VIEW_BULK_MAX_BYTES / 3;

	for (int i = 1; i <= 3; i++)
		buffer_printf(&text, EVENT("ADDED", LARGE_POD("big%d", "11")), i, i, third, "");
	buffer_puts(&text, EVENT("ADDED", POD("c", "12", "4")));
	mock_push(*state, scene.pods, text.data, MOCK_OPEN);
	RUN_UNTIL(view_pod(scene.view, "c"), step(&scene));
	assert_int_equal(view_pod(scene.view, "big2")->label_count, 1);
	assert_int_equal(view_pod(scene.view, "big3")->label_count, 0);
	assert_int_equal(view_status(scene.view).skipped, 1);

	buffer_truncate(&text, 0);
	buffer_printf(&text,
		      EVENT("DELETED", POD("big1", "13", "1"))
			      EVENT("MODIFIED", LARGE_POD("big3", "14")),
		      third, "");
	mock_push(*state, scene.pods, text.data, MOCK_OPEN);
	RUN_UNTIL(view_pod(scene.view, "big3")->label_count == 1, step(&scene));
}

static void an_error_in_the_stream_is_reported_without_the_token(void **state)
{
	AUTO(scene_free) struct scene scene = scene_synced(*state);

	mock_push(*state, scene.pods, EVENT("ERROR", "{'code':500,'message':'Bearer first'}"),
		  MOCK_OPEN);
	RUN_UNTIL(view_status(scene.view).problem, step(&scene));
	assert_contains(view_status(scene.view).problem, "500: Bearer [token]");
}

static void ignore(void *context)
{
	(void)context;
}

static void count_object(void *context, json_t *object, bool listed)
{
	(void)object, (void)listed;
	++*(int *)context;
}

static void a_silent_watch_meets_our_own_deadline(void **state)
{
	struct mock *mock = *state;
	int updates = 0;
	const struct reflector_config config = {
		.what = "things",
		.path = "/things?a=b",
		.handler = { ignore, ignore, count_object, .context = &updates },
		.watch_s = 1,
	};
	struct reflector *reflector = reflector_create(mock->client, &config);

	mock_on(mock, "limit", LIST("10", ""));
	/* More than are needed: on a busy machine a deadline can pass before the event is read. */
	for (int i = 0; i < 20; i++)
		mock_on(mock, "resourceVersion=10&", EVENT("ADDED", POD("a", "11", "1")),
			.end = MOCK_OPEN);
	RUN_UNTIL(
		mock_count(mock, "resourceVersion=11&"),
		(reflector_tick(reflector, clock_now_ms() + HOUR_MS), kube_wait(mock->client, 10)));
	assert_contains(reflector_status(reflector).problem, "did not answer in time");
	assert_int_equal(updates, 1);
	assert_int_equal(mock_count(mock, "limit"), 1);
	reflector_free(reflector);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MOCK_TEST(a_watch_with_no_bookmarks_is_not_trusted_for_long),
		MOCK_TEST(a_410_after_an_outage_lists_within_a_second),
		MOCK_TEST(events_split_anywhere_are_followed),
		MOCK_TEST(a_mirror_pod_cannot_take_the_place_of_an_ordinary_one),
		MOCK_TEST(a_replaced_mirror_pod_stays_found),
		MOCK_TEST(a_cut_watch_resumes_from_the_last_whole_event),
		MOCK_TEST(a_410_in_the_stream_lists_again),
		MOCK_TEST(a_410_status_lists_again),
		MOCK_TEST(a_version_ahead_of_the_server_lists_again),
		MOCK_TEST(garbage_in_the_stream_lists_again),
		MOCK_TEST(no_part_of_a_list_counts_before_its_end),
		MOCK_TEST(retry_after_is_honoured),
		MOCK_TEST(a_long_outage_backs_off_to_half_a_minute_at_most),
		MOCK_TEST(one_bad_pod_hides_no_other),
		MOCK_TEST(bulky_pods_share_an_allowance),
		MOCK_TEST(an_error_in_the_stream_is_reported_without_the_token),
		MOCK_TEST(a_silent_watch_meets_our_own_deadline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
