/* A name lookup that hangs. This program's own getaddrinfo stands in for the C library's. */
#include <curl/curlver.h>
#include <errno.h>
#include <netdb.h>
#include <semaphore.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "mock.h"

static sem_t entered, released;

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
		struct addrinfo **pai)
{
	(void)name, (void)service, (void)req, (void)pai;
	sem_post(&entered);
	sem_wait(&released);
	return EAI_NONAME;
}

static void on_done(void *context, const struct kube_reply *reply)
{
	*(int *)context = reply->error;
}

static void a_hanging_lookup_blocks_nothing(void **state)
{
	struct mock *mock = *state;
	struct credentials *credentials = mock_credentials(mock);
	int error = 0;
	struct kube_request request = { .path = "/", .on_done = on_done, .context = &error };
	struct kube_call *call;

	if (!CURL_AT_LEAST_VERSION(7, 87, 0))
		fail_msg("libcurl before 7.87 waits for a lookup that it gives up");
	credentials->server = arena_strdup(&credentials->arena, "https://api.test");
	mock_connect(mock, credentials);

	call = kube_send(mock->client, &request);
	RUN_UNTIL(sem_trywait(&entered) == 0, kube_wait(mock->client, 10));
	kube_cancel(call);
	request.timeout_ms = 200;
	kube_send(mock->client, &request);
	RUN_UNTIL(error, kube_wait(mock->client, 10));
	assert_true(error == -ETIMEDOUT || error == -ECONNREFUSED);

	for (int lookups = 0; lookups < 3; lookups++)
		sem_post(&released);
	error = 0;
	request.timeout_ms = 0;
	kube_send(mock->client, &request);
	RUN_UNTIL(error, kube_wait(mock->client, 10));
	assert_int_equal(error, -ECONNREFUSED);
}

int main(void)
{
	const struct CMUnitTest tests[] = { MOCK_TEST(a_hanging_lookup_blocks_nothing) };

	sem_init(&entered, 0, 0);
	sem_init(&released, 0, 0);
	setenv("no_proxy", "*", 1);
	alarm(180); /* the fault under test is a hang */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
