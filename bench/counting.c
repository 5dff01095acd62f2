/*
 * What counting costs: each event, the kernel's memory and the first walk. It runs the ledger in
 * the kernel tests' sandbox, and measures every figure in turn with its baseline.
 *
 * Usage: counting [GROUP_PATTERN]
 *
 * $BENCH_ROUNDS asks for fewer rounds, and $BENCH_FILES for a smaller tree. $BENCH_SOURCE is the
 * tar archive that is unpacked.
 */
#include <fcntl.h>
#include <fnmatch.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "counting.h"
#include "kernel/sandbox.h"

static void create_and_unlink(const char *path, int files)
{
	AUTO(close_fd) int dir = MUST(open(path, O_PATH));
	char name[16];

	for (int i = 0; i < 2 * files; i++) {
		snprintf(name, sizeof(name), "%d", i % files);
		if (i < files)
			close(MUST(openat(dir, name, O_WRONLY | O_CREAT, 0644)));
		else
			MUST(unlinkat(dir, name, 0));
	}
}

double create_and_unlink_ns(void)
{
	const int files = 40;
	double started = now_ns();

	create_and_unlink(pod.empty_dir, files);
	inodes_used("var"); /* makes XFS do its frees now */
	return (now_ns() - started) / files;
}

static int ping, pong;

static void echo(const void *unused)
{
	int in = MUST(open("ping", O_RDWR)), out = MUST(open("pong", O_RDWR));
	char byte;

	(void)unused;
	while (read(in, &byte, 1) == 1)
		MUST(write(out, &byte, 1));
}

static double round_trip_ns(void)
{
	const int trips = 100;
	double started = now_ns();
	char byte = 0;

	for (int i = 0; i < trips; i++) {
		MUST(write(ping, &byte, 1));
		MUST(read(pong, &byte, 1));
	}
	return (now_ns() - started) / trips;
}

static int file_events(const char *type)
{
	prepare(type);
	take_programs_from_agent(HOOKS_CHEAP);
	bind_to_one_cpu();
	print_overhead_over_empty(text("create and unlink, %s", type), create_and_unlink_ns);
	return 0;
}

static int file_events_with_exact_hooks(const char *type)
{
	prepare(type);
	take_programs_from_agent(HOOKS_EXACT);
	bind_to_one_cpu();
	print_overhead_over_empty(text("create and unlink, %s, exact", type), create_and_unlink_ns);
	return 0;
}

static int file_events_with(enum hook_choice choice, const char *label, const char *type)
{
	prepare(type);
	take_programs_from_agent(choice);
	bind_to_one_cpu();
	print_overhead(label, create_and_unlink_ns);
	return 0;
}

static int file_events_with_backups(const char *type)
{
	return file_events_with(HOOKS_BACKUPS, "  with backups", type);
}

static int file_events_with_all_backups(const char *type)
{
	return file_events_with(HOOKS_ALL_BACKUPS, "  with all backups", type);
}

static int file_events_without_bytes(const char *type)
{
	prepare(type);
	node.config.count_bytes = false;
	take_programs_from_agent(HOOKS_CHEAP);
	bind_to_one_cpu();
	print_overhead("  with --count-bytes=false", create_and_unlink_ns);
	return 0;
}

static void write_on_last_cpu(const void *argument)
{
	const char *path = strdup(argument);
	cpu_set_t cpus;

	MUST(sched_getaffinity(0, sizeof(cpus), &cpus));
	for (size_t cpu = 0; CPU_COUNT(&cpus) > 1; cpu++)
		CPU_CLR(cpu, &cpus);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus));
	make_dirs(path);
	while (task_may_go_on())
		create_and_unlink(path, 40);
}

/* Two CPUs that write for one pod share its counters, and two that write for two pods do not. */
static int file_events_beside(const char *type, bool same_pod)
{
	struct test_pod other;
	const struct test_pod *neighbor = same_pod ? &pod : &other;

	prepare(type);
	pod_create(&other);
	take_programs_from_agent(HOOKS_CHEAP);
	task_start(neighbor->container, write_on_last_cpu, text("%s/own", neighbor->empty_dir));
	bind_to_one_cpu();
	print_overhead(same_pod ? "  beside the same pod" : "  beside another pod",
		       create_and_unlink_ns);
	return 0;
}

static int file_events_beside_same_pod(const char *type)
{
	return file_events_beside(type, true);
}

static int file_events_beside_another_pod(const char *type)
{
	return file_events_beside(type, false);
}

static int cpu_events(const char *type)
{
	prepare(type);
	take_programs_from_agent(HOOKS_CHEAP);
	bind_to_one_cpu();
	MUST(mkfifo("ping", 0600));
	MUST(mkfifo("pong", 0600));
	ping = MUST(open("ping", O_RDWR));
	pong = MUST(open("pong", O_RDWR));
	task_start("/other", echo, NULL);
	print_overhead_over_empty("pipe ping-pong on one CPU", round_trip_ns);
	return 0;
}

static const struct benchmark {
	const char *group;
	int (*run)(const char *type);
	const char *type;
} benchmarks[] = {
	{ "events", file_events, "ext4" },
	{ "variants", file_events_without_bytes, "ext4" },
	{ "variants", file_events_with_backups, "ext4" },
	{ "variants", file_events_with_all_backups, "ext4" },
	{ "variants", file_events_beside_another_pod, "ext4" },
	{ "variants", file_events_beside_same_pod, "ext4" },
	{ "events-exact", file_events_with_exact_hooks, "ext4" },
	{ "events", file_events, "xfs" },
	{ "variants", file_events_without_bytes, "xfs" },
	{ "variants", file_events_with_backups, "xfs" },
	{ "variants", file_events_with_all_backups, "xfs" },
	{ "events-exact", file_events_with_exact_hooks, "xfs" },
	{ "events", cpu_events, "ext4" },
	{ "bytes-writes", writes_with_cheap_hooks, "ext4" },
	{ "bytes-writes", writes_with_exact_hooks, "ext4" },
	{ "bytes-writes", writes_with_cheap_hooks, "xfs" },
	{ "bytes-writes", writes_with_exact_hooks, "xfs" },
	{ "bytes-unpack", unpacking, "ext4" },
	{ "bytes-unpack", unpacking, "xfs" },
	{ "bytes-memory", kernel_memory, "ext4" },
	{ "bytes-memory", kernel_memory, "xfs" },
	{ "contain", cost_of_caps, "ext4" },
	{ "contain", cost_of_caps, "xfs" },
	{ "quotas", against_quotas, "ext4" },
	{ "walk", first_walk, "ext4" },
	{ "walk", first_walk, "xfs" },
	{ "prices", new_files_with_data, "ext4" }, /* for bench/accounting */
	{ "prices", cpu_events, "ext4" },
};

/* These have targets of their own. The first needs a kernel with a quota format, in a guest. */
#define USUAL_GROUPS "!(quotas|walk|prices)"

int main(int argc, char **argv)
{
	unsigned ran = 0;

	/* Outside a test, cmocka would exit on a failed check and say nothing. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	setvbuf(stdout, NULL, _IOLBF, 0);
	log_configure(LOG_LEVEL_WARN, LOG_FORMAT_TEXT);
	if (system("bpftool prog show name nt_cpu_runtime >/dev/null 2>&1") == 0)
		log_warn("another agent runs on this machine, so the baseline is not clean");
	for (size_t i = 0; i < ARRAY_SIZE(benchmarks); i++) {
		if (fnmatch(argc > 1 ? argv[1] : USUAL_GROUPS, benchmarks[i].group, FNM_EXTMATCH) !=
		    0)
			continue;
		if (!sandbox_run(benchmarks[i].run, benchmarks[i].type))
			return 1;
		ran++;
	}
	if (!ran)
		log_error(
			"no group matches; they are events, events-exact, variants, bytes-writes, bytes-unpack, bytes-memory, contain, quotas, walk and prices");
	return !ran;
}
