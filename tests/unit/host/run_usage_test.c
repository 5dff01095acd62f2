/* tests/cluster/agent.bats fills a real one. */
#include "check.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/run_usage.h"

static void a_plain_directory_is_not_measured(void **state)
{
	char root[] = "/tmp/run_usage_XXXXXX";
	AUTO(free_memory) char *path = xasprintf("%s/run", mkdtemp(root));
	struct room run[FS_RESOURCES];
	int r;

	(void)state;
	assert_int_equal(mkdir(path, 0700), 0);
	r = run_usage_read(root, run);
	rmdir(path);
	rmdir(root);
	assert_int_equal(r, -ENODEV);
	assert_int_equal(run_usage_read(root, run), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_plain_directory_is_not_measured) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
