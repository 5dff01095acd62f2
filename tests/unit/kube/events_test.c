#include "kube/events.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "mock.h"

static const struct event_object pod = { "v1", "Pod", "shop", "cart", "u1" };

static json_t *event_sent(struct mock *mock, size_t index)
{
	return json_loads(mock_seen(mock, "POST /api/v1/namespaces/shop/events", index)->body, 0,
			  NULL);
}

static void any_message_becomes_valid_and_short(void **state)
{
	struct kube_events *events = events_create(((struct mock *)*state)->client, "n1");
	AUTO(buffer_free) struct buffer message = { 0 };
	json_auto_t *event = NULL;

	buffer_puts(&message, "\xff");
	while (message.length < 5000)
		buffer_puts(&message, "é");
	mock_on(*state, "POST", "{}", 201);
	events_emit(events, &pod, EVENT_WARNING, "Why", message.data);
	events_flush(events, 60000);
	events_free(events);

	event = event_sent(*state, 0);
	assert_int_equal(strlen(member_text(event, "message")), 1023);
	assert_string_equal(member_text(event, "type"), "Warning");
	assert_string_equal(member_text(json_object_get(event, "involvedObject"), "uid"), "u1");
}

static void a_fault_is_tried_again_under_one_name_and_a_refusal_is_not(void **state)
{
	struct kube_events *events = events_create(((struct mock *)*state)->client, "n1");

	mock_on(*state, "POST", "{}", 503);
	mock_on(*state, "POST", "{}", 409);
	mock_on(*state, "POST", "{}", 403);
	mock_on(*state, "POST", "{}", 201);
	events_emit(events, &pod, EVENT_NORMAL, "First", "");
	events_emit(events, &pod, EVENT_NORMAL, "Second", "");
	events_emit(events, &pod, EVENT_NORMAL, "Third", "");
	events_flush(events, 60000);
	events_free(events);

	assert_int_equal(mock_count(*state, "POST"), 4);
	assert_string_equal(mock_seen(*state, "POST", 0)->body, mock_seen(*state, "POST", 1)->body);
	assert_contains(mock_seen(*state, "POST", 2)->body, "Second");
	assert_contains(mock_seen(*state, "POST", 3)->body, "Third");
}

static void only_so_many_wait(void **state)
{
	struct kube_events *events = events_create(((struct mock *)*state)->client, "n1");

	for (int i = 0; i < 140; i++) {
		mock_on(*state, "POST", "{}", 201);
		events_emit(events, &pod, EVENT_NORMAL, "Why", "");
	}
	events_flush(events, 60000);
	events_free(events);
	assert_int_equal(mock_count(*state, "POST"), 128);
}

static void a_lasting_fault_gets_six_tries(void **state)
{
	struct mock *mock = *state;
	struct kube_events *events = events_create(mock->client, "n1");

	for (int i = 0; i < 7; i++)
		mock_on(mock, "POST", "{}", 503);
	events_emit(events, &pod, EVENT_NORMAL, "First", "");
	events_emit(events, &pod, EVENT_NORMAL, "Second", "");
	RUN_UNTIL(mock_count(mock, "POST") >= 7,
		  (events_tick(events, clock_now_ms() + 3600000), kube_wait(mock->client, 10)));
	events_free(events);
	assert_contains(mock_seen(mock, "POST", 5)->body, "First");
	assert_contains(mock_seen(mock, "POST", 6)->body, "Second");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MOCK_TEST(any_message_becomes_valid_and_short),
		MOCK_TEST(a_fault_is_tried_again_under_one_name_and_a_refusal_is_not),
		MOCK_TEST(only_so_many_wait),
		MOCK_TEST(a_lasting_fault_gets_six_tries),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
