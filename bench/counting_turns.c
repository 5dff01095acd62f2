/* Measures a piece of work with the programs attached and without, in turn. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <math.h>
#include <time.h>

#include "base/cleanup.h"
#include "counting.h"

#define ROUNDS	    201
#define LONG_ROUNDS 31
#define SAMPLES	    15 /* in each half of a round */

struct test_pod pod;

void prepare(const char *type)
{
	node_prepare(type);
	pod_create(&pod);
	cgroup_enter(pod.container);
}

double now_ns(void)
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

double quantile(double *values, size_t count, size_t quarters)
{
	qsort(values, count, sizeof(*values), compare);
	return values[(count - 1) * quarters / 4];
}

size_t rounds_wanted(size_t usual)
{
	size_t wanted = strtoul(getenv("BENCH_ROUNDS") ?: "0", NULL, 10);

	return wanted ? MIN(wanted, usual) : usual;
}

static struct {
	int fds[128];
	size_t count;
} programs;

double fdinfo_number(int fd, const char *field)
{
	AUTO(close_file) FILE *info = fopen(text("/proc/self/fdinfo/%d", fd), "re");
	char line[128];

	while (info && fgets(line, sizeof(line), info)) {
		if (skip_prefix(line, field))
			return strtod(skip_prefix(line, field), NULL);
	}
	return 0;
}

/* Those of the ledger's links, since not all are pinned. Ids rise in the order of attaching. */
static void keep_attached_programs(void)
{
	for (double last_link = 0;;) {
		double link = INFINITY, program = 0;

		for (int fd = 0; fd < DESCRIPTORS; fd++) {
			double id = fdinfo_number(fd, "link_id:");

			if (id > last_link && id < link) {
				link = id;
				program = fdinfo_number(fd, "prog_id:");
			}
		}
		if (program == 0)
			break;
		assert_true(programs.count < ARRAY_SIZE(programs.fds));
		programs.fds[programs.count++] = MUST(bpf_prog_get_fd_by_id((uint32_t)program));
		last_link = link;
	}
}

void take_programs_from_agent(enum hook_choice choice)
{
	agent_start();
	control_map()->backups_needed = choice == HOOKS_BACKUPS;
	agent_stop();
	agent_start();
	/* After a restart the exact hook comes unasked. */
	if (node.config.count_bytes)
		exact_hooks_await();
	if (choice != HOOKS_EXACT)
		exact_hooks_expire();
	agent_await_rest();
	keep_attached_programs();
	assert_int_equal(programs.count, pins_named("nt_link_*") + (choice == HOOKS_EXACT));
	agent_stop();
	shell("rm " PINS "/nt_link_*");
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

static double median_with(measurement *measure, size_t sample_count, bool attached)
{
	int links[ARRAY_SIZE(programs.fds)];
	double samples[SAMPLES];
	size_t count = 0;

	for (; attached && count < programs.count; count++)
		links[count] = MUST(bpf_raw_tracepoint_open(NULL, programs.fds[count]));
	for (size_t i = 0; i < sample_count; i++)
		samples[i] = measure();
	while (count)
		close(links[--count]);
	return quantile(samples, sample_count, 2);
}

static void print_turns(const char *what, measurement *measure, size_t rounds, size_t samples)
{
	AUTO(free_memory) char *title = strdup(what); /* it may be from text() */
	double base[ROUNDS], extra[ROUNDS], percent[ROUNDS];

	for (size_t round = 0; round < rounds; round++) {
		double first = median_with(measure, samples, round % 2);
		double second = median_with(measure, samples, !(round % 2));

		base[round] = round % 2 ? second : first;
		extra[round] = (round % 2 ? first : second) - base[round];
		percent[round] = 100 * extra[round] / base[round];
	}
	printf("%-38s no agent %7.0f ns   more %+5.0f ns   %+.1f%% (quartiles %+.1f to %+.1f)\n",
	       title, quantile(base, rounds, 2), quantile(extra, rounds, 2),
	       quantile(percent, rounds, 2), quantile(percent, rounds, 1),
	       quantile(percent, rounds, 3));
}

void print_overhead(const char *what, measurement *measure)
{
	print_turns(what, measure, rounds_wanted(ROUNDS), SAMPLES);
}

void print_long_overhead(const char *what, measurement *measure)
{
	print_turns(what, measure, rounds_wanted(LONG_ROUNDS), 1);
}

void print_floor(measurement *measure)
{
	for (size_t i = 0; i < programs.count; i++)
		programs.fds[i] = load_empty_twin(programs.fds[i]);
	print_overhead("  with empty programs", measure);
}
