/*
 * What counting costs: each event, the kernel's memory and the first walk. It runs the ledger in
 * the kernel tests' sandbox, and measures every figure in turn with its baseline.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/stat.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "kernel/node.h"
#include "kernel/pods.h"
#include "kernel/record_maps.h"
#include "kernel/sandbox.h"

#define ROUNDS	    201
#define SAMPLES	    15 /* in each half of a round */
#define WALK_ROUNDS 5
#define WALK_DIRS   1000
#define WALK_FILES  1000

static struct test_pod pod;

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

static double quantile(double *values, size_t count, size_t quarters)
{
	qsort(values, count, sizeof(*values), compare);
	return values[(count - 1) * quarters / 4];
}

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

static double create_and_unlink_ns(void)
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

static double median_of(double (*measure)(void))
{
	double samples[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++)
		samples[i] = measure();
	return quantile(samples, SAMPLES, 2);
}

static struct {
	int fds[64];
	size_t count;
} programs;

/* The agent's own programs and maps, but unattached, so that turns can be milliseconds apart. */
static void take_programs_from_agent(bool backups)
{
	glob_t links;

	agent_start();
	control_map()->backups_needed = backups;
	agent_stop();
	agent_start();
	agent_stop();
	assert_int_equal(glob(PINS "/nt_link_*", 0, NULL, &links), 0);
	for (size_t i = 0; i < links.gl_pathc; i++) {
		programs.fds[programs.count++] =
			MUST(bpf_prog_get_fd_by_id(pinned_program(links.gl_pathv[i])));
		MUST(unlink(links.gl_pathv[i]));
	}
	globfree(&links);
	sleep(1); /* an unpinned link is detached in the background */
}

static int load_empty_twin(int fd)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP);
	struct bpf_prog_info program = {};
	AUTO(close_fd) int btf = -1;

	MUST(bpf_obj_get_info_by_fd(fd, &program, &(uint32_t){ sizeof(program) }));
	btf = MUST(bpf_btf_get_fd_by_id(program.attach_btf_obj_id));
	options.attach_btf_id = program.attach_btf_id;
	options.attach_btf_obj_fd = (uint32_t)btf;
	return MUST(bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "Dual BSD/GPL", code,
				  ARRAY_SIZE(code), &options));
}

static double median_with(double (*measure)(void), bool attached)
{
	int links[ARRAY_SIZE(programs.fds)];
	size_t count = 0;
	double median;

	for (; attached && count < programs.count; count++)
		links[count] = MUST(bpf_raw_tracepoint_open(NULL, programs.fds[count]));
	median = median_of(measure);
	while (count)
		close(links[--count]);
	return median;
}

static void print_overhead(const char *what, double (*measure)(void))
{
	double base[ROUNDS], extra[ROUNDS], percent[ROUNDS];

	for (size_t round = 0; round < ROUNDS; round++) {
		double first = median_with(measure, round % 2);
		double second = median_with(measure, !(round % 2));

		base[round] = round % 2 ? second : first;
		extra[round] = (round % 2 ? first : second) - base[round];
		percent[round] = 100 * extra[round] / base[round];
	}
	printf("%-28s no agent %7.0f ns   more %+5.0f ns   %+.1f%% (quartiles %+.1f to %+.1f)\n",
	       what, quantile(base, ROUNDS, 2), quantile(extra, ROUNDS, 2),
	       quantile(percent, ROUNDS, 2), quantile(percent, ROUNDS, 1),
	       quantile(percent, ROUNDS, 3));
}

/* What the kernel's dispatch alone costs: no programs on these tracepoints can be cheaper. */
static void print_floor(double (*measure)(void))
{
	for (size_t i = 0; i < programs.count; i++)
		programs.fds[i] = load_empty_twin(programs.fds[i]);
	print_overhead("  with empty programs", measure);
}

static void prepare(const char *type)
{
	node_prepare(type);
	pod_create(&pod);
	cgroup_enter(pod.container);
}

static int file_events(const char *type)
{
	prepare(type);
	take_programs_from_agent(false);
	bind_to_one_cpu();
	print_overhead(strdup(text("create and unlink, %s", type)), create_and_unlink_ns);
	print_floor(create_and_unlink_ns);
	return 0;
}

static int file_events_with_backups(const char *type)
{
	prepare(type);
	take_programs_from_agent(true);
	bind_to_one_cpu();
	print_overhead("  with backups", create_and_unlink_ns);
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
	take_programs_from_agent(false);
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
	take_programs_from_agent(false);
	bind_to_one_cpu();
	MUST(mkfifo("ping", 0600));
	MUST(mkfifo("pong", 0600));
	ping = MUST(open("ping", O_RDWR));
	pong = MUST(open("pong", O_RDWR));
	task_start("/other", echo, NULL);
	print_overhead("pipe ping-pong on one CPU", round_trip_ns);
	print_floor(round_trip_ns);
	return 0;
}

/* As the kernel reports it, which is exact from Linux 6.4. */
static double pinned_map_bytes(const char *path)
{
	AUTO(close_fd) int fd = MUST(bpf_obj_get(path));
	AUTO(close_file) FILE *info = fopen(text("/proc/self/fdinfo/%d", fd), "re");
	char line[128];

	while (info && fgets(line, sizeof(line), info)) {
		if (skip_prefix(line, "memlock:"))
			return strtod(skip_prefix(line, "memlock:"), NULL);
	}
	return 0;
}

static void print_memory(const char *type, int64_t inodes)
{
	double exported = (double)(ledger_kernel_bytes(node.ledger) +
				   record_kernel_bytes(&node.record, ledger_maps(node.ledger)));
	double reported = 0;
	glob_t maps;

	assert_int_equal(glob(PINS "/nt_[!l]*", 0, NULL, &maps), 0);
	for (size_t i = 0; i < maps.gl_pathc; i++)
		reported += pinned_map_bytes(maps.gl_pathv[i]);
	globfree(&maps);
	printf("%-28s exported %.1f MiB   by the kernel %.1f MiB   4 bytes an inode and 8 MiB: %.1f MiB\n",
	       text("kernel memory, %s", type), exported / (1 << 20), reported / (1 << 20),
	       4.0 * (double)inodes / (1 << 20) + 8);
}

static int first_walk(const char *type)
{
	double du[WALK_ROUNDS], walk[WALK_ROUNDS], ratio[WALK_ROUNDS], slowest_snapshot = 0;
	int64_t inodes = 1 + WALK_DIRS * (WALK_FILES + 1);

	prepare(type);
	for (int dir = 0; dir < WALK_DIRS; dir++)
		make_files(text("%s/%d", pod.empty_dir, dir), WALK_FILES);
	MUST(syncfs(MUST(open("var", O_RDONLY))));
	sleep(4); /* a tree that has only just changed is walked several times */
	for (size_t round = 0; round < WALK_ROUNDS; round++) {
		double started = now_ns();

		shell(text("du -s --inodes %s >/dev/null", pod.empty_dir));
		du[round] = now_ns() - started;
		agent_open();
		started = now_ns();
		for (bool seeded = false; !seeded; agent_tick()) {
			double asked = now_ns();

			seeded = snapshot()->seeded;
			slowest_snapshot = MAX(slowest_snapshot, now_ns() - asked);
		}
		walk[round] = now_ns() - started;
		ratio[round] = walk[round] / du[round];
		assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), inodes);
		if (round == 0)
			print_memory(type, inodes);
		agent_remove();
	}
	printf("%-28s du --inodes %.2f s   agent %.2f s   %.2f times (%.2f to %.2f)   slowest snapshot meanwhile %.1f ms\n",
	       text("first walk of 1M files, %s", type), quantile(du, WALK_ROUNDS, 2) / 1e9,
	       quantile(walk, WALK_ROUNDS, 2) / 1e9, quantile(ratio, WALK_ROUNDS, 2),
	       quantile(ratio, WALK_ROUNDS, 0), quantile(ratio, WALK_ROUNDS, 4),
	       slowest_snapshot / 1e6);
	return 0;
}

static const struct benchmark {
	const char *group;
	int (*run)(const char *type);
	const char *type;
} benchmarks[] = {
	{ "events", file_events, "ext4" },
	{ "variants", file_events_with_backups, "ext4" },
	{ "variants", file_events_beside_another_pod, "ext4" },
	{ "variants", file_events_beside_same_pod, "ext4" },
	{ "events", file_events, "xfs" },
	{ "variants", file_events_with_backups, "xfs" },
	{ "events", cpu_events, "ext4" },
	{ "walk", first_walk, "ext4" },
	{ "walk", first_walk, "xfs" },
};

int main(int argc, char **argv)
{
	unsigned ran = 0;

	log_configure(LOG_LEVEL_WARN, LOG_FORMAT_TEXT);
	if (system("bpftool prog show name nt_cpu_runtime >/dev/null 2>&1") == 0)
		log_warn("another agent runs on this machine, so the baseline is not clean");
	for (size_t i = 0; i < ARRAY_SIZE(benchmarks); i++) {
		if (argc > 1 && !streq(argv[1], benchmarks[i].group))
			continue;
		if (!sandbox_run(benchmarks[i].run, benchmarks[i].type))
			return 1;
		ran++;
	}
	if (!ran)
		log_error("usage: counting [events|variants|walk]");
	return !ran;
}
