/* The blocking requests and lists that commands use. */
#include <errno.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "mock.h"

#define ITEM(name) "{'metadata':{'name':'" name "'}}"
#define PAGE(next, items)                                                                          \
	"{'metadata':{'resourceVersion':'1','continue':'" next "'},'items':[" items "]}"

static int on_item(void *context, json_t *item, struct error *error)
{
	if (streq(metadata_text(item, "name"), "bad"))
		return error_set(error, -EDOM, "not that one");
	buffer_puts(context, metadata_text(item, "name"));
	return 0;
}

static void on_restart(void *context)
{
	buffer_putc(context, '|');
}

static void expect_list(struct mock *mock, int code, const char *text)
{
	AUTO(buffer_free) struct buffer names = { 0 };
	const struct kube_list_handler handler = { on_item, on_restart, .context = &names };
	struct error error;

	assert_int_equal(kube_list(mock->client, "/things?a=b", &handler, &error), code);
	if (code == 0)
		assert_string_equal(buffer_text(&names), text);
	else
		assert_contains(error.text, text);
}

static void pages_are_followed_through_an_empty_one(void **state)
{
	mock_on(*state, "/things", PAGE("a+b=", ITEM("a") "," ITEM("b")));
	mock_on(*state, "/things", PAGE("two", ""));
	mock_on(*state, "/things", PAGE("", ITEM("c")));
	expect_list(*state, 0, "abc");
	assert_string_equal(mock_seen(*state, "/things", 1)->line,
			    "GET /things?a=b&limit=500&continue=a%2Bb%3D");
}

static void an_expired_or_cut_list_begins_again(void **state)
{
	mock_on(*state, "/things", PAGE("old", ITEM("a")));
	mock_on(*state, "/things", "{'reason':'Expired'}", 410);
	mock_on(*state, "/things", "{'items':[" ITEM("b") ",{'meta", .end = MOCK_CUT);
	mock_on(*state, "/things", PAGE("", ITEM("c")));
	expect_list(*state, 0, "a|b|c");
	assert_int_equal(mock_count(*state, "continue"), 1);
}

static void a_throttled_page_is_asked_for_again_after_retry_after(void **state)
{
	uint64_t began_ms = clock_now_ms();

	mock_on(*state, "/things", PAGE("two", ITEM("a")));
	mock_on(*state, "/things", "{}", 429, .retry_after = "1");
	mock_on(*state, "/things", PAGE("", ITEM("b")));
	expect_list(*state, 0, "ab");
	assert_int_equal(mock_count(*state, "continue=two"), 2);
	assert_true(clock_now_ms() - began_ms >= 1500);
}

static void a_list_fails_with_its_cause(void **state)
{
	AUTO(buffer_free) struct buffer large = { 0 };

	mock_on(*state, "/things", PAGE("more", ITEM("bad")));
	expect_list(*state, -EDOM, "not that one");
	mock_on(*state, "/things", "{'message':'things is forbidden'}", 403);
	expect_list(*state, -EACCES, "403: things is forbidden");
	buffer_printf(&large, PAGE("", "{'metadata':{'name':'big'},'x':'%*s'}"),
		      JSON_SPLIT_MAX_BYTES, "");
	mock_on(*state, "/things", large.data);
	expect_list(*state, -EFBIG, "cannot read the object \"big\"");
}

static void a_read_is_repeated_after_a_fault_and_a_write_is_not(void **state)
{
	struct mock *mock = *state;
	json_auto_t *patch = json_pack("{s:i}", "a", 1);
	json_auto_t *reply = NULL;
	struct error error;

	mock_on(mock, "GET", "{}", 500);
	mock_on(mock, "GET", ITEM("a"));
	assert_int_equal(kube_fetch(mock->client, NULL, "/a", NULL, &reply, &error), 0);
	assert_string_equal(metadata_text(reply, "name"), "a");

	mock_on(mock, "PATCH", "{}", 500);
	assert_int_equal(kube_fetch(mock->client, "PATCH", "/a", patch, NULL, &error), -EREMOTEIO);
	assert_int_equal(mock_count(mock, "PATCH"), 1);
	assert_string_equal(mock_seen(mock, "PATCH", 0)->body, "{\"a\":1}");
	assert_string_equal(mock_seen(mock, "PATCH", 0)->content_type,
			    "application/merge-patch+json");
}

static void a_path_escapes_its_arguments_and_nothing_else(void **state)
{
	AUTO(free_memory) char *path = kube_path("/a/%s?b%%3D%s%s", "c/../d?", "%s&", "");

	(void)state;
	assert_string_equal(path, "/a/c%2F..%2Fd%3F?b%3D%25s%26");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MOCK_TEST(pages_are_followed_through_an_empty_one),
		MOCK_TEST(an_expired_or_cut_list_begins_again),
		MOCK_TEST(a_throttled_page_is_asked_for_again_after_retry_after),
		cmocka_unit_test(a_path_escapes_its_arguments_and_nothing_else),
		MOCK_TEST(a_list_fails_with_its_cause),
		MOCK_TEST(a_read_is_repeated_after_a_fault_and_a_write_is_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
