/*
 * Usage: kernel_test [--quick] [GROUP_PATTERN [TEST_PATTERN]]
 *
 * Runs the ledger and its BPF programs on this kernel. NT_DEBUG=1 shows the debug log.
 */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "kernel/sandbox.h"
#include "kernel/suite.h"

/* Under emulation, loading the programs for bytes takes seconds at each start of an agent. */
#define BYTE_GROUPS "@(alarm|bytes-*|images|mix|operations|pins|record|shares|spots)"

static const struct group {
	const char *name;
	int (*run)(const char *type);
	const char *type;
	bool full_only; /* --quick has the like of these on the other filesystem, or smaller */
} groups[] = {
	{ "operations", operation_tests, "ext4", false },
	{ "operations", operation_tests, "xfs", false },
	{ "cpu", cpu_tests, "ext4", false },
	{ "waits", wait_tests, "ext4", false },
	{ "intake", intake_tests, "ext4", false },
	{ "intake", intake_tests, "xfs", false },
	{ "cgroups", cgroup_tests, "ext4", false },
	{ "layouts", layout_tests, "ext4", false },
	{ "containers", container_tests, "ext4", false },
	{ "volumes", volume_tests, "ext4", false },
	{ "shares", share_tests, "ext4", false },
	{ "shares", share_tests, "xfs", false },
	{ "images", image_tests, "ext4", false },
	{ "images", image_tests, "xfs", true },
	{ "capacity", capacity_tests, "ext4", true },
	{ "capacity", capacity_tests, "xfs", false },
	{ "stalls", stall_tests, "ext4", true },
	{ "stalls", stall_tests, "xfs", true },
	{ "filesystems", filesystem_tests, "ext4", false },
	{ "restarts", restart_tests, "ext4", false },
	{ "restarts", restart_tests, "xfs", true },
	{ "record", record_tests, "ext4", false },
	{ "record", record_tests, "xfs", true },
	{ "pins", pin_tests, "ext4", false },
	{ "long-life", long_life_tests, "ext4", true },
	{ "long-life", long_life_tests, "xfs", false },
	{ "losses", loss_tests, "ext4", false },
	{ "losses", loss_tests, "xfs", false },
	{ "bytes-operations", byte_operation_tests, "ext4", false },
	{ "bytes-operations", byte_operation_tests, "xfs", false },
	{ "bytes-owners", byte_owner_tests, "ext4", false },
	{ "bytes-owners", byte_owner_tests, "xfs", false },
	{ "bytes-hooks", byte_hook_tests, "ext4", false },
	{ "bytes-hooks", byte_hook_tests, "xfs", false },
	{ "bytes-maps", byte_map_tests, "ext4", false },
	{ "bytes-maps", byte_map_tests, "xfs", false },
	{ "bytes-kept", kept_tests, "ext4", false },
	{ "bytes-kept", kept_tests, "xfs", true },
	{ "alarm", alarm_tests, "ext4", false },
	{ "alarm", alarm_tests, "xfs", true },
	{ "spots", spot_tests, "ext4", false },
	{ "spots", spot_tests, "xfs", false },
	{ "contain", contain_tests, "ext4", false },
	{ "contain", contain_tests, "xfs", false },
	{ "contain-races", contain_race_tests, "ext4", false },
	{ "contain-races", contain_race_tests, "xfs", false },
	{ "contain-images", contain_image_tests, "ext4", false },
	{ "contain-images", contain_image_tests, "xfs", false },
	{ "contain-restarts", contain_restart_tests, "ext4", false },
	{ "contain-restarts", contain_restart_tests, "xfs", false },
	{ "mix", mix_tests, "ext4", false },
	{ "mix", mix_tests, "xfs", false },
	{ "flood", flood_tests, "ext4", true },
};

#define IN_SANDBOX "NT_IN_SANDBOX"

static char **arguments;

/*
 * A task whose executable is from another mount namespace is taken for a runtime's init, and is
 * let off. So these groups start this program anew, inside their sandbox.
 */
#define EXEC_GROUPS "contain-*"

static int exec_in_sandbox(const char *name)
{
	char *path = realpath("/proc/self/exe", NULL);

	MUST(setenv(IN_SANDBOX, name, 1));
	return MUST(path ? execv(path, arguments) : -1);
}

int main(int argc, char **argv)
{
	const char *sandboxed = getenv(IN_SANDBOX);
	int first = 1, failed = 0, ran = 0;

	arguments = argv;
	quick = argc > first && streq(argv[first], "--quick");
	first += quick;
	if (argc > first + 1)
		cmocka_set_test_filter(argv[first + 1]);
	log_configure(getenv("NT_DEBUG") ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN, LOG_FORMAT_TEXT);
	setvbuf(stdout, NULL, _IOLBF, 0);

	for (const struct group *group = groups; group < groups + ARRAY_SIZE(groups); group++) {
		const char *name = text("%s-%s", group->name, group->type);

		if (argc > first ? fnmatch(argv[first], name, FNM_EXTMATCH) != 0
				 : quick && group->full_only)
			continue;
		counts_bytes = !quick || fnmatch(BYTE_GROUPS, group->name, FNM_EXTMATCH) == 0;
		if (sandboxed) {
			if (streq(sandboxed, name))
				return group->run(group->type) != 0;
			continue;
		}
		print_message("== %s\n", name);
		failed += fnmatch(EXEC_GROUPS, name, 0) == 0
				  ? !sandbox_run(exec_in_sandbox, name)
				  : !sandbox_run(group->run, group->type);
		ran++;
	}
	if (!ran)
		print_error("no group matches %s\n", argv[first]);
	return failed || !ran;
}
