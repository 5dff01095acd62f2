#include "host/container_paths.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "check.h"
#include "host/layer_paths.h"

static const struct container_path mounts[] = {
	{ "/snapshots/4/fs", "app", "/", 1, true },
	{ "/pods/u/scratch", "app", "/tmp", 1, true },
	{ "/pods/u/scratch/php", "app", "/var/lib/php", 1, true },
	{ "/pods/u/scratch", "reader", "/in", 2, false },
	{ "/", "agent", "/host", 3, true },
};

static const struct find_case {
	const char *name, *host_path;
	uint64_t writer_id;
	const char *want;
} finds[] = {
	{ "a layer", "/snapshots/4/fs/etc", 0, "app: /etc" },
	{ "its root", "/snapshots/4/fs", 0, "app: /" },
	{ "a subPath is nearer than its volume", "/pods/u/scratch/php/a", 1,
	  "app: /var/lib/php/a" },
	{ "a container that can write comes first", "/pods/u/scratch/a", 0, "app: /tmp/a" },
	{ "but after the one that did", "/pods/u/scratch/a", 3, "agent: /host/pods/u/scratch/a" },
	{ "a longer name is another directory", "/pods/u/scratch2", 1,
	  "agent: /host/pods/u/scratch2" },
};

static void check_find(void **state)
{
	const struct find_case *row = *state;
	AUTO(container_paths_free) struct container_paths paths = {};
	AUTO(free_memory) char *inside = NULL;
	const struct container_path *mount;
	char got[64];

	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++)
		container_paths_add(&paths, &mounts[i]);
	mount = container_paths_find(&paths, row->host_path, row->writer_id);
	assert_non_null(mount);
	inside = container_path_inside(mount, row->host_path);
	snprintf(got, sizeof(got), "%s: %s", mount->container, inside);
	assert_string_equal(got, row->want);
}

static void a_crashing_container_keeps_two_runs_and_displaces_no_other(void **state)
{
	AUTO(container_paths_free) struct container_paths paths = {};

	(void)state;
	container_paths_add(&paths, &(struct container_path){ "/0", "init", "/", 1, true });
	for (unsigned run = 4; run < 2000; run++) {
		AUTO(container_paths_free) struct container_paths found = {};
		AUTO(free_memory) char *layer = xasprintf("/%u", run / 2); /* each is found twice */

		container_paths_add(&found,
				    &(struct container_path){ layer, "app", "/", run / 2, true });
		container_paths_merge(&paths, &found);
	}
	assert_int_equal(paths.count, 3);
	assert_non_null(container_paths_find(&paths, "/0", 0));
	assert_non_null(container_paths_find(&paths, "/998", 0));
	assert_null(container_paths_find(&paths, "/997", 0));
}

static void only_its_own_termination_log_names_a_container(void **state)
{
	AUTO(free_memory)
	char *name = layer_paths_container_name("/pods/u1/containers/app/5e1f", "u1");

	(void)state;
	assert_string_equal(name, "app");
	assert_null(layer_paths_container_name("/pods/u2/containers/app/5e1f", "u1"));
	assert_null(layer_paths_container_name("/pods/u1/volumes/a/containers/app/5e1f", "u1"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_crashing_container_keeps_two_runs_and_displaces_no_other),
		cmocka_unit_test(only_its_own_termination_log_names_a_container),
	};

	return RUN_TABLE(finds, check_find) + cmocka_run_group_tests(tests, NULL, NULL);
}
