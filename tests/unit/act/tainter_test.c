/* The order of the tainter's requests, in races and faults that a real server cannot stage. */
#include "act/tainter.h"

#include "../kube/mock.h"
#include "../kube/mock_objects.h"
#include "base/alloc.h"
#include "base/cleanup.h"

#define GET_NODE    "GET /api/v1/nodes/n1"
#define COUNT_NODES "GET /api/v1/nodes?limit=1"
#define COUNT_POOL  "includeObject=None"
#define LIST_MINE   "leases?labelSelector=nodetally%2Fnode-uid%3Du1"
#define SEARCH	    "leases?labelSelector=nodetally%2Fslot"
#define CREATE	    "POST /apis/coordination.k8s.io/v1/namespaces/default/leases"
#define POST_EVENT  "POST /api/v1/namespaces/default/events"

#define OURS   "{'key':'nodetally/overutilized','effect':'PreferNoSchedule'}"
#define DISK   "{'key':'nodetally/disk-pressure','effect':'PreferNoSchedule'}"
#define INODES "{'key':'nodetally/inode-pressure','effect':'PreferNoSchedule'}"
#define FOREIGN                                                                                    \
	"{'key':'other','value':'v','effect':'NoExecute','timeAdded':'2020-01-01T00:00:00Z'}"
#define ALIKE "{'key':'nodetally/overutilized','effect':'NoSchedule'}"
#define PATCH(version, taints)                                                                     \
	"{'metadata':{'resourceVersion':'" version "'},'spec':{'taints':[" taints "]}}"
#define LEASE(slot, node)                                                                          \
	"{'metadata':{'name':'nodetally-taint-" slot "','namespace':'default','uid':'lease" slot   \
	"','labels':{'nodetally/node-uid':'" node "'}}}"

struct scene {
	struct mock *mock;
	struct kube_view *view;
	struct kube_events *events;
	struct history *history;
	struct tainter *tainter;
	struct mock_reply *pods;
	unsigned pressure;
	uint64_t ahead_ms; /* of the real clock, to skip a wait */
};

static void step(struct scene *scene)
{
	uint64_t now_ms = clock_now_ms() + scene->ahead_ms;

	view_tick(scene->view, now_ms);
	tainter_tick(scene->tainter, scene->pressure, now_ms);
	events_tick(scene->events, now_ms);
	kube_wait(scene->mock->client, 5);
}

static void await(struct scene *scene, const char *match, size_t count)
{
	RUN_UNTIL(mock_count(scene->mock, match) >= count, step(scene));
}

/* Gives a request that should not be sent the time to arrive. */
static void assert_never(struct scene *scene, const char *match)
{
	for (int i = 0; i < 30; i++)
		step(scene);
	assert_int_equal(mock_count(scene->mock, match), 0);
}

static const struct taint_status *high(struct scene *scene)
{
	return &tainter_status(scene->tainter)->taints[TAINT_HIGH];
}

static void scene_free(struct scene *scene)
{
	tainter_free(scene->tainter);
	history_free(scene->history);
	free(scene->history);
	events_free(scene->events);
	view_free(scene->view);
}

#define START(mock, taints) scene_start(mock, true, 2, LIST("1", NODE("1", taints)))

/* The node is hot, with 9 of its 10 CPUs requested. */
static struct scene scene_start(struct mock *mock, bool enforce, unsigned cap,
				const char *list_of_node)
{
	struct tainter_config config = {
		.policy = { .high = { { { "requests.cpu", 80 } }, 1 },
			    .clear_after_ms = 0,
			    .margin = 10,
			    .prefix = "nodetally/",
			    .cap = { .value = cap } },
		.enforce = enforce,
		.node_name = "n1",
		.pressure_hold_ms = 300000,
	};
	struct scene scene = { .mock = mock };

	scene.view = view_create(mock->client, "n1");
	scene.events = enforce ? events_create(mock->client, "n1") : NULL;
	config.history = scene.history = xcalloc(1, sizeof(*scene.history));
	history_init(scene.history);
	config.client = mock->client;
	config.view = scene.view;
	config.events = scene.events;
	scene.tainter = tainter_create(&config);
	/* So many nodes that the cap is not checked again while a test runs. */
	mock_on(mock, COUNT_NODES, "{'metadata':{'remainingItemCount':4999},'items':[{}]}");
	mock_on(mock, COUNT_POOL, "{'rows':[{}]}");
	mock_on(mock, LIST_NODE, list_of_node);
	mock_on(mock, LIST_PODS, LIST("1", POD("a", "1", "9")));
	scene.pods = mock_on(mock, WATCH_PODS, .end = MOCK_OPEN);
	RUN_UNTIL(mock_count(mock, "&watch") == 2,
		  (view_tick(scene.view, clock_now_ms()), kube_wait(mock->client, 5)));
	return scene;
}

static void cool(struct scene *scene)
{
	mock_push(scene->mock, scene->pods, EVENT("DELETED", POD("a", "2", "9")), MOCK_OPEN);
	RUN_UNTIL(!high(scene)->wanted, step(scene));
}

static void the_lease_comes_first_and_a_racing_taint_survives(void **state)
{
	AUTO(scene_free) struct scene scene = START(*state, "");

	mock_on(*state, GET_NODE, NODE("1", ""));
	mock_on(*state, LIST_MINE, LIST("1", ""));
	mock_on(*state, SEARCH, LIST("1", LEASE("0", "u2")));
	await(&scene, CREATE, 1);
	assert_contains(mock_seen(*state, CREATE, 0)->body, "nodetally-taint-1");
	assert_int_equal(mock_count(*state, GET_NODE), 1);

	mock_on(*state, CREATE, LEASE("1", "u1"), 201);
	mock_on(*state, GET_NODE, NODE("1", ""));
	mock_on(*state, "PATCH", "{'reason':'Conflict'}", 409);
	mock_on(*state, GET_NODE, NODE("2", FOREIGN "," ALIKE));
	mock_on(*state, "PATCH", NODE("3", FOREIGN "," ALIKE "," OURS));
	await(&scene, POST_EVENT, 1);
	assert_json_text(mock_seen(*state, "PATCH", 0)->body, PATCH("1", OURS));
	assert_json_text(mock_seen(*state, "PATCH", 1)->body,
			 PATCH("2", FOREIGN "," ALIKE "," OURS));
	assert_contains(mock_seen(*state, POST_EVENT, 0)->body, "requests.cpu is 90.0%");
	assert_true(high(&scene)->active);
}

static void the_lease_goes_only_after_the_taint(void **state)
{
	AUTO(scene_free) struct scene scene = START(*state, OURS "," ALIKE);

	mock_on(*state, GET_NODE, NODE("1", OURS "," ALIKE));
	mock_on(*state, LIST_MINE, LIST("1", LEASE("1", "u1")));
	await(&scene, COUNT_NODES, 1);
	assert_never(&scene, "PATCH");

	mock_on(*state, GET_NODE, NODE("1", OURS "," ALIKE));
	cool(&scene);
	await(&scene, "PATCH", 1);
	assert_json_text(mock_seen(*state, "PATCH", 0)->body, PATCH("1", ALIKE));
	assert_never(&scene, "DELETE");

	mock_on(*state, "PATCH", NODE("2", ALIKE));
	await(&scene, "DELETE", 1);
	assert_contains(mock_seen(*state, "DELETE", 0)->body, "{\"uid\":\"lease1\"}");
}

static void a_patch_that_lands_unanswered_keeps_its_lease_and_its_event(void **state)
{
	AUTO(scene_free) struct scene scene = START(*state, "");

	mock_on(*state, GET_NODE, NODE("1", ""));
	mock_on(*state, LIST_MINE, LIST("1", LEASE("1", "u1")));
	mock_on(*state, GET_NODE, NODE("1", ""));
	await(&scene, "PATCH", 1);
	cool(&scene);
	mock_on(*state, "PATCH", "{", .end = MOCK_CUT);
	mock_on(*state, GET_NODE, NODE("2", OURS));
	await(&scene, "PATCH", 2);
	await(&scene, POST_EVENT, 1);
	assert_contains(mock_seen(*state, POST_EVENT, 0)->body, "requests.cpu is 90.0%");
	assert_json_text(mock_seen(*state, "PATCH", 1)->body, PATCH("2", ""));
	assert_never(&scene, "DELETE");
}

static void a_lease_that_was_made_unanswered_is_found(void **state)
{
	AUTO(scene_free) struct scene scene = START(*state, "");

	mock_on(*state, GET_NODE, NODE("1", ""));
	mock_on(*state, LIST_MINE, LIST("1", ""));
	mock_on(*state, SEARCH, LIST("1", LEASE("0", "u2")));
	mock_on(*state, CREATE, "{}", 504);
	mock_on(*state, LIST_MINE, LIST("1", LEASE("1", "u1")));
	mock_on(*state, GET_NODE, NODE("1", ""));
	await(&scene, "PATCH", 1);
	assert_int_equal(mock_count(*state, CREATE), 1);
}

static void a_lost_race_for_the_last_slot_leaves_only_the_inode_taint(void **state)
{
	AUTO(scene_free) struct scene scene = START(*state, "");

	mock_on(*state, GET_NODE, NODE("1", ""));
	mock_on(*state, LIST_MINE, LIST("1", ""));
	mock_on(*state, SEARCH, LIST("1", LEASE("0", "u2")));
	mock_on(*state, CREATE, "{'reason':'AlreadyExists'}", 409);
	mock_on(*state, SEARCH, LIST("1", LEASE("0", "u2") "," LEASE("1", "u3")));
	await(&scene, POST_EVENT, 1);
	assert_contains(mock_seen(*state, POST_EVENT, 0)->body, "TaintCapped");
	assert_true(tainter_status(scene.tainter)->capped);

	scene.pressure = TAINT_PRESSURE_BITS;
	mock_on(*state, GET_NODE, NODE("1", ""));
	await(&scene, "PATCH", 1);
	assert_json_text(mock_seen(*state, "PATCH", 0)->body, PATCH("1", INODES "," DISK));
}

static void a_pressure_taint_is_on_its_way_until_it_lands_or_fails(void **state)
{
	AUTO(scene_free) struct scene scene = START(*state, "");
	const struct tainter_status *status = tainter_status(scene.tainter);

	mock_on(*state, GET_NODE, NODE("1", ""));
	await(&scene, LIST_MINE, 1);
	assert_false(status->adding_pressure);

	scene.pressure = TAINT_BIT(TAINT_INODES);
	mock_on(*state, GET_NODE, NODE("1", ""));
	mock_on(*state, "PATCH", NODE("2", INODES));
	step(&scene);
	assert_true(status->adding_pressure);
	RUN_UNTIL(!status->adding_pressure, step(&scene));
	assert_true(status->taints[TAINT_INODES].active);

	scene.pressure = TAINT_PRESSURE_BITS;
	mock_on(*state, GET_NODE, NODE("2", INODES));
	mock_on(*state, "PATCH", "{'reason':'Forbidden'}", 403);
	step(&scene);
	assert_true(status->adding_pressure);
	RUN_UNTIL(!status->adding_pressure, step(&scene));
	assert_false(status->taints[TAINT_DISK].active);
}

static void a_slot_beyond_the_cap_moves_down_without_a_flap(void **state)
{
	AUTO(scene_free) struct scene scene = START(*state, OURS);

	mock_on(*state, GET_NODE, NODE("1", OURS));
	mock_on(*state, LIST_MINE, LIST("1", LEASE("7", "u1")));
	mock_on(*state, SEARCH, LIST("1", LEASE("0", "u2")));
	await(&scene, CREATE, 1);
	assert_never(&scene, "DELETE");
	mock_on(*state, CREATE, LEASE("1", "u1"), 201);
	await(&scene, "DELETE", 1);
	assert_contains(mock_seen(*state, "DELETE", 0)->line, "/nodetally-taint-7");
	assert_int_equal(mock_count(*state, GET_NODE), 1);
}

/* Whichever of the 100 windows it searches is empty, but 32 nodes hold slots beyond the cap. */
static void leases_beyond_a_large_cap_use_up_places_in_every_window(void **state)
{
	AUTO(scene_free)
	struct scene scene = scene_start(*state, true, 3200, LIST("1", NODE("1", "")));
	AUTO(buffer_free) struct buffer beyond = { 0 };

	buffer_puts(&beyond, "{'items':[");
	for (int slot = 3200; slot < 3232; slot++)
		buffer_printf(&beyond, "%s{'metadata':{'name':'nodetally-taint-%d'}}",
			      slot > 3200 ? "," : "", slot);
	buffer_puts(&beyond, "]}");
	mock_on(*state, GET_NODE, NODE("1", ""));
	mock_on(*state, LIST_MINE, LIST("1", ""));
	mock_on(*state, "slot%3C", LIST("1", ""));
	mock_on(*state, "slot%3E3199", beyond.data);
	mock_on(*state, "slot%3E3167", beyond.data); /* if it picks the last window */
	await(&scene, POST_EVENT, 1);
	assert_contains(mock_seen(*state, POST_EVENT, 0)->body, "TaintCapped");
	assert_never(&scene, CREATE);
}

static void a_silent_watch_sets_no_taint_until_a_list_confirms_it(void **state)
{
	AUTO(scene_free) struct scene scene = START(*state, "");
	const struct taint_reading *requests = &tainter_status(scene.tainter)->readings[1];

	mock_on(*state, GET_NODE, NODE("1", ""));
	mock_on(*state, LIST_MINE, LIST("1", LEASE("1", "u1")));
	scene.ahead_ms = 75000;
	await(&scene, LIST_PODS, 2);
	assert_never(&scene, COUNT_NODES);
	assert_false(requests->available);
	assert_false(high(&scene)->wanted);

	/* The pod went during the silence. */
	mock_on(*state, LIST_PODS, LIST("2", ""));
	RUN_UNTIL(!view_next_pod(scene.view, NULL), step(&scene));
}

static void a_missing_node_is_not_searched_for_leases(void **state)
{
	AUTO(scene_free) struct scene scene = scene_start(*state, true, 2, LIST("1", ""));

	mock_on(*state, GET_NODE, "{}", 404);
	await(&scene, GET_NODE, 1);
	assert_never(&scene, "leases");
}

static void forbidden_leases_neither_add_nor_remove_a_load_taint(void **state)
{
	AUTO(scene_free) struct scene scene = START(*state, OURS);

	mock_on(*state, GET_NODE, NODE("1", OURS));
	mock_on(*state, LIST_MINE, "{}", 403);
	await(&scene, LIST_MINE, 2);
	assert_int_equal(mock_count(*state, GET_NODE), 1);

	mock_on(*state, GET_NODE, NODE("1", OURS));
	cool(&scene);
	await(&scene, "PATCH", 1);
	assert_json_text(mock_seen(*state, "PATCH", 0)->body, PATCH("1", ""));
}

static void an_adopted_inode_taint_lasts_the_transition_period(void **state)
{
	AUTO(scene_free) struct scene scene = START(*state, INODES);

	mock_on(*state, GET_NODE, NODE("1", INODES));
	mock_on(*state, GET_NODE, NODE("1", INODES));
	await(&scene, LIST_MINE, 1);
	scene.ahead_ms = 200000;
	assert_never(&scene, "PATCH");
	scene.ahead_ms = 300000;
	await(&scene, "PATCH", 1);
	assert_json_text(mock_seen(*state, "PATCH", 0)->body, PATCH("1", ""));
}

static void observing_sends_nothing_of_its_own(void **state)
{
	AUTO(scene_free)
	struct scene scene = scene_start(*state, false, 2, LIST("1", NODE("1", "")));
	const struct taint_reading *readings = tainter_status(scene.tainter)->readings;

	RUN_UNTIL(high(&scene)->wanted, step(&scene));
	assert_never(&scene, "PATCH");
	assert_int_equal(mock_count(*state, ""), 4);
	assert_false(high(&scene)->active);
	assert_string_equal(readings[0].signal, "cpu.usage");
	assert_true(readings[1].available && readings[1].percent == 90);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MOCK_TEST(the_lease_comes_first_and_a_racing_taint_survives),
		MOCK_TEST(the_lease_goes_only_after_the_taint),
		MOCK_TEST(a_patch_that_lands_unanswered_keeps_its_lease_and_its_event),
		MOCK_TEST(a_lease_that_was_made_unanswered_is_found),
		MOCK_TEST(a_lost_race_for_the_last_slot_leaves_only_the_inode_taint),
		MOCK_TEST(a_pressure_taint_is_on_its_way_until_it_lands_or_fails),
		MOCK_TEST(a_slot_beyond_the_cap_moves_down_without_a_flap),
		MOCK_TEST(leases_beyond_a_large_cap_use_up_places_in_every_window),
		MOCK_TEST(a_silent_watch_sets_no_taint_until_a_list_confirms_it),
		MOCK_TEST(a_missing_node_is_not_searched_for_leases),
		MOCK_TEST(forbidden_leases_neither_add_nor_remove_a_load_taint),
		MOCK_TEST(an_adopted_inode_taint_lasts_the_transition_period),
		MOCK_TEST(observing_sends_nothing_of_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
