/* Single requests: TLS, tokens, exec plugins, and replies that go wrong. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "kube/transport.h"
#include "mock.h"

struct outcome {
	unsigned calls;
	int error, status;
	unsigned retry_after_s;
	char name[32];
	char message[1024];
};

static void on_done(void *context, const struct kube_reply *reply)
{
	struct outcome *outcome = context;

	outcome->calls++;
	outcome->error = reply->error;
	outcome->status = reply->status;
	outcome->retry_after_s = reply->retry_after_s;
	snprintf(outcome->name, sizeof(outcome->name), "%s", member_text(reply->body, "name"));
	snprintf(outcome->message, sizeof(outcome->message), "%s", reply->message);
}

static struct kube_call *begin(struct mock *mock, const char *path, unsigned timeout_ms,
			       struct outcome *outcome)
{
	const struct kube_request request = {
		.path = path, .timeout_ms = timeout_ms, .on_done = on_done, .context = outcome
	};

	return kube_send(mock->client, &request);
}

static struct outcome get(struct mock *mock, unsigned timeout_ms)
{
	struct outcome outcome = { 0 };

	begin(mock, "/x", timeout_ms, &outcome);
	assert_int_equal(outcome.calls, 0);
	RUN_UNTIL(outcome.calls, kube_wait(mock->client, 100));
	return outcome;
}

static struct outcome get_with(struct mock *mock, struct credentials *credentials)
{
	mock_connect(mock, credentials);
	mock_on(mock, "/x", "{'name':'hello'}");
	return get(mock, 0);
}

static void a_rotated_token_is_used_at_once(void **state)
{
	struct mock *mock = *state;

	mock_on(mock, "/x", "{}", 401);
	assert_int_equal(get(mock, 0).status, 401);
	mock_write(mock, "token", "second\r\n");
	mock_on(mock, "/x", "{'name':'hello'}");
	assert_string_equal(get(mock, 0).name, "hello");
	unlink(mock->token_file);
	mock_on(mock, "/x", "{}");
	assert_int_equal(get(mock, 0).error, 0);

	assert_string_equal(mock_seen(mock, "/x", 0)->authorization, "Bearer first");
	assert_string_equal(mock_seen(mock, "/x", 1)->authorization, "Bearer second");
	assert_string_equal(mock_seen(mock, "/x", 2)->authorization, "Bearer second");
}

static bool is_sent(struct mock *mock, const char *authorization)
{
	mock_on(mock, "/x", "{}");
	assert_int_equal(get(mock, 0).error, 0);
	return streq(mock_seen(mock, "/x", mock_count(mock, "/x") - 1)->authorization,
		     authorization);
}

static void a_token_file_of_blanks_is_an_empty_one(void **state)
{
	assert_true(is_sent(*state, "Bearer first"));
	mock_write(*state, "token", "\n");
	assert_true(is_sent(*state, "Bearer first"));
}

/* Opening a FIFO waits as a stalled disk does. The alarm ends a test that waits with it. */
static void files_on_a_stalled_disk_hold_up_no_request(void **state)
{
	struct mock *mock = *state;
	AUTO(free_memory) char *fifo = xasprintf("%s.fifo", mock->token_file);
	AUTO(free_memory) char *ca = xasprintf("%s.kept", mock->ca_file);

	alarm(60);
	assert_int_equal(mkfifo(fifo, 0600) | rename(mock->ca_file, ca), 0);
	assert_int_equal(unlink(mock->token_file) | link(fifo, mock->token_file), 0);
	assert_int_equal(link(fifo, mock->ca_file), 0);
	assert_true(is_sent(mock, "Bearer first"));
	assert_true(is_sent(mock, "Bearer first"));

	assert_int_equal(rename(ca, mock->ca_file) | unlink(mock->token_file), 0);
	mock_write(mock, "token", "second");
	while (!is_sent(mock, "Bearer second"))
		close(open(fifo, O_RDWR | O_CLOEXEC));
	alarm(0);
}

static void a_tick_does_not_wait_for_the_files(void **state)
{
	struct mock *mock = *state;
	struct pollfd ready = { .fd = kube_fd(mock->client), .events = POLLIN };
	struct outcome outcome = { 0 };
	int fifo;

	assert_int_equal(unlink(mock->token_file) | mkfifo(mock->token_file, 0600), 0);
	kube_cancel(begin(mock, "/cancelled", 0, &outcome));
	kube_tick(mock->client);
	assert_int_equal(kube_due_ms(mock->client), UINT64_MAX);

	begin(mock, "/x", 0, &outcome);
	assert_int_equal(kube_due_ms(mock->client), 0);
	kube_tick(mock->client);
	assert_in_range(kube_due_ms(mock->client), 1, clock_now_ms() + 250);
	assert_int_equal(poll(&ready, 1, 0), 0);

	/* The end of the reading wakes the loop, and the request carries what was read. */
	fifo = open(mock->token_file, O_WRONLY | O_CLOEXEC);
	assert_int_equal(write(fifo, "second", 6), 6);
	close(fifo);
	assert_int_equal(poll(&ready, 1, 60000), 1);
	mock_on(mock, "/x", "{}");
	RUN_UNTIL(outcome.calls, kube_wait(mock->client, 100));
	assert_string_equal(mock_seen(mock, "/x", 0)->authorization, "Bearer second");
}

static void an_empty_ca_file_trusts_nobody(void **state)
{
	struct credentials *credentials = mock_credentials(*state);

	assert_int_equal(truncate(credentials->ca_file, 0), 0);
	assert_contains(get_with(*state, credentials).message, "ours.crt");
	assert_int_equal(mock_count(*state, "/x"), 0);
}

static void a_token_never_reaches_a_message(void **state)
{
	struct mock *mock = *state;
	struct outcome outcome;

	mock_write(mock, "token", "s3cret");
	mock_on(mock, "/x", "{'message':'Bearer s3cret\\u001b[2J is s3cret'}", 403);
	assert_string_equal(get(mock, 0).message,
			    "the API server answered 403: Bearer [token]\\x1b[2J is [token]");

	mock_write(mock, "token", "s3cret\nX-Other: header");
	outcome = get(mock, 0);
	assert_string_equal(outcome.message, "the token of the test is not one word");
	assert_int_equal(mock_count(mock, "/x"), 1);
}

static void a_password_is_sent_in_the_basic_scheme(void **state)
{
	struct credentials *credentials = mock_credentials(*state);

	credentials->username = arena_strdup(&credentials->arena, "me");
	credentials->password = arena_strdup(&credentials->arena, "a:b c");
	mock_connect(*state, credentials);
	assert_true(is_sent(*state, "Basic bWU6YTpiIGM="));
}

static void a_token_past_the_limit_is_not_sent(void **state)
{
	struct credentials *credentials = mock_credentials(*state);
	struct credentials *with_file = mock_credentials(*state);

	credentials->token = arena_printf(&credentials->arena, "%0*d", TOKEN_MAX_BYTES + 1, 0);
	with_file->token_file =
		arena_strdup(&with_file->arena, mock_write(*state, "token", credentials->token));
	assert_contains(get_with(*state, with_file).message, "cannot read a token from");
	assert_contains(get_with(*state, credentials).message, "is over 64 KiB");
	assert_int_equal(mock_count(*state, "/x"), 0);
}

static void a_certificate_for_another_name_is_refused(void **state)
{
	struct credentials *credentials = mock_credentials(*state);
	struct outcome outcome;

	credentials->tls_server_name = arena_strdup(&credentials->arena, "other.test");
	outcome = get_with(*state, credentials);
	assert_int_equal(outcome.error, -EKEYREJECTED);
	assert_contains(outcome.message, "other.test");
	assert_int_equal(mock_count(*state, "/x"), 0);
}

static void tls_server_name_changes_only_the_check(void **state)
{
	struct mock *mock = *state;
	struct credentials *credentials = mock_credentials(mock);
	AUTO(free_memory) char *host = xasprintf("127.0.0.1:%u", mock->port);

	credentials->tls_server_name = arena_strdup(&credentials->arena, "api.test");
	assert_string_equal(get_with(mock, credentials).name, "hello");
	assert_string_equal(mock_seen(mock, "/x", 0)->host, host);
}

static void only_the_given_ca_is_trusted(void **state)
{
	struct mock *mock = *state;
	struct credentials *credentials = mock_credentials(mock);
	struct buffer other = { 0 };

	/* The data overrides the file, which is the right CA. */
	assert_int_equal(buffer_read_file(&other, mock->other_ca_file, 65536), 0);
	credentials->ca_data = arena_take(&credentials->arena, buffer_take(&other));
	assert_int_equal(get_with(mock, credentials).error, -EKEYREJECTED);

	credentials = mock_credentials(mock);
	credentials->ca_file = NULL;
	credentials->insecure = true;
	assert_int_equal(get_with(mock, credentials).error, 0);
}

static void plain_http_through_a_proxy_carries_no_token(void **state)
{
	struct mock *mock = *state;
	struct credentials *credentials = mock_credentials(mock);
	AUTO(free_memory) char *line = xasprintf("GET http://127.0.0.1:%u/under/x", mock->port);

	credentials->server =
		arena_printf(&credentials->arena, "http://127.0.0.1:%u/under/", mock->port);
	credentials->proxy_url =
		arena_printf(&credentials->arena, "http://127.0.0.1:%u", mock->plain_port);
	credentials->token = arena_strdup(&credentials->arena, "s3cret");
	assert_string_equal(get_with(mock, credentials).name, "hello");
	assert_string_equal(mock_seen(mock, line, 0)->authorization, "");
}

static void a_cut_reply_is_no_success(void **state)
{
	struct outcome outcome;

	mock_on(*state, "/x", "{'name':'whole'}", .end = MOCK_CUT);
	outcome = get(*state, 0);
	assert_int_equal(outcome.error, -ECONNRESET);
	assert_int_equal(outcome.status, 0);

	mock_on(*state, "/x", "{'name':'hal");
	outcome = get(*state, 0);
	assert_int_equal(outcome.error, -EBADMSG);
	assert_int_equal(outcome.status, 0);
}

static void replies_past_the_limits_are_refused(void **state)
{
	AUTO(buffer_free) struct buffer body = { 0 };

	buffer_printf(&body, "{'name':'%*s'}", KUBE_OBJECT_MAX_BYTES, "");
	mock_on(*state, "/x", body.data, .end = MOCK_OPEN);
	assert_contains(get(*state, 0).message, "over the limit of 4 MiB");

	buffer_truncate(&body, 0);
	buffer_puts(&body, "{'name':[");
	for (int i = 0; i < JSON_SPLIT_MAX_VALUES; i++)
		buffer_puts(&body, "{},");
	buffer_puts(&body, "{}]}");
	mock_on(*state, "/x", body.data);
	assert_int_equal(get(*state, 0).error, -EBADMSG);
}

static void an_error_page_keeps_its_status_and_retry_after(void **state)
{
	struct outcome outcome;

	mock_on(*state, "/x", "<html>busy</html>", 503, .retry_after = "7");
	outcome = get(*state, 0);
	assert_int_equal(outcome.status, 503);
	assert_int_equal(outcome.retry_after_s, 7);
	assert_string_equal(outcome.message, "the API server answered 503");
}

static void a_slow_reply_holds_up_nothing_else(void **state)
{
	struct mock *mock = *state;
	struct outcome slow = { 0 }, hopeless = { 0 };
	struct kube_call *call = begin(mock, "/slow", 600000, &slow);
	struct pollfd ready = { .fd = kube_fd(mock->client), .events = POLLIN };

	begin(mock, "/hopeless", 200, &hopeless);
	RUN_UNTIL(hopeless.calls && mock_count(mock, "/slow"), kube_wait(mock->client, 20));
	assert_int_equal(hopeless.error, -ETIMEDOUT);

	/* With only the slow one left, a tick returns, and nothing asks for another. */
	RUN_UNTIL(kube_due_ms(mock->client) > clock_now_ms() + 5000, kube_wait(mock->client, 20));
	kube_tick(mock->client);
	assert_int_equal(poll(&ready, 1, 100), 0);

	kube_cancel(call);
	mock_on(mock, "/slow", "{}");
	mock_on(mock, "/x", "{}");
	assert_int_equal(get(mock, 0).error, 0);
	assert_int_equal(slow.calls, 0);
}

/* The plugin runs `script` in the test's directory, where `grant TOKEN [EXPIRY]` answers. */
static void use_plugin(struct mock *mock, const char *script)
{
	AUTO(free_memory)
	char *text = xasprintf(
		"#!/bin/sh\ncd %s\necho >>runs\n"
		"grant() { printf '{\"kind\":\"ExecCredential\",\"apiVersion\":\"v1\",\"status\":"
		"{\"token\":\"%%s\",\"expirationTimestamp\":\"%%s\"}}' \"$1\" \"$2\"; }\n%s\n",
		mock->directory, script);
	struct credentials *credentials = mock_credentials(mock);
	struct exec_plugin *plugin = credentials->exec =
		arena_alloc(&credentials->arena, sizeof(*plugin));

	plugin->argv = arena_alloc(&credentials->arena, 2 * sizeof(char *));
	plugin->argv[0] = arena_strdup(&credentials->arena, mock_write(mock, "plugin", text));
	plugin->env = arena_alloc(&credentials->arena, 2 * sizeof(char *));
	plugin->env[0] = arena_strdup(&credentials->arena, "HOME=home");
	plugin->api_version = arena_strdup(&credentials->arena, "v1");
	mock_connect(mock, credentials);
}

static const char *token_sent(struct mock *mock, unsigned status)
{
	mock_on(mock, "/x", "{}", status);
	assert_int_equal(get(mock, 0).status, status);
	return mock_seen(mock, "/x", mock_count(mock, "/x") - 1)->authorization;
}

static void a_plugin_runs_again_only_after_a_refusal(void **state)
{
	use_plugin(*state, "grant $HOME$(wc -l <runs) 2999-01-01T00:00:00.5+02:00");
	assert_string_equal(token_sent(*state, 200), "Bearer home1");
	assert_string_equal(token_sent(*state, 401), "Bearer home1");
	assert_string_equal(token_sent(*state, 200), "Bearer home2");
}

static void an_expired_grant_is_renewed(void **state)
{
	use_plugin(*state, "grant t$(wc -l <runs) 2001-01-01T00:00:00Z");
	assert_string_equal(token_sent(*state, 200), "Bearer t1");
	assert_string_equal(token_sent(*state, 200), "Bearer t2");
}

static void a_hanging_plugin_blocks_nothing(void **state)
{
	use_plugin(*state, "until [ -e go ]; do sleep 0.05; done; grant late");
	assert_contains(get(*state, 100).message, "has not answered");
	mock_write(*state, "go", "");
	assert_string_equal(token_sent(*state, 200), "Bearer late");
}

static void a_bad_plugin_is_named_but_not_quoted(void **state)
{
	static const char *const rows[][2] = {
		{ "grant s3cret; exit 3", "failed" },
		{ "echo s3cret", "did not print an ExecCredential" },
		{ "grant s3cret | sed s/v1/v2/", "another apiVersion" },
		{ "grant", "neither a token nor a certificate" },
		{ "exec yes s3cret", "more than 1 MiB" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct outcome outcome;

		use_plugin(*state, rows[i][0]);
		outcome = get(*state, 0);
		assert_int_equal(outcome.error, -EACCES);
		assert_contains(outcome.message, rows[i][1]);
		assert_null(strstr(outcome.message, "s3cret"));
	}
	unlink(mock_write(*state, "plugin", ""));
	assert_contains(get(*state, 0).message, "cannot run the credential plugin");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MOCK_TEST(a_rotated_token_is_used_at_once),
		MOCK_TEST(a_password_is_sent_in_the_basic_scheme),
		MOCK_TEST(a_token_file_of_blanks_is_an_empty_one),
		MOCK_TEST(files_on_a_stalled_disk_hold_up_no_request),
		MOCK_TEST(a_tick_does_not_wait_for_the_files),
		MOCK_TEST(an_empty_ca_file_trusts_nobody),
		MOCK_TEST(a_token_never_reaches_a_message),
		MOCK_TEST(a_token_past_the_limit_is_not_sent),
		MOCK_TEST(a_certificate_for_another_name_is_refused),
		MOCK_TEST(tls_server_name_changes_only_the_check),
		MOCK_TEST(only_the_given_ca_is_trusted),
		MOCK_TEST(plain_http_through_a_proxy_carries_no_token),
		MOCK_TEST(a_cut_reply_is_no_success),
		MOCK_TEST(replies_past_the_limits_are_refused),
		MOCK_TEST(an_error_page_keeps_its_status_and_retry_after),
		MOCK_TEST(a_slow_reply_holds_up_nothing_else),
		MOCK_TEST(a_plugin_runs_again_only_after_a_refusal),
		MOCK_TEST(an_expired_grant_is_renewed),
		MOCK_TEST(a_hanging_plugin_blocks_nothing),
		MOCK_TEST(a_bad_plugin_is_named_but_not_quoted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
