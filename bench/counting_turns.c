/* Measures a piece of work with the programs attached and without, in turn. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <math.h>
#include <time.h>

#include "base/cleanup.h"
#include "counting.h"
#include "kernel/hooks.h"
#include "kernel/size_hooks.h"

#define ROUNDS	    201
#define LONG_ROUNDS 31
#define SAMPLES	    15 /* in each turn of a round */

#define TARGET_OVER_EMPTY 1.25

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

struct programs taken;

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
		assert_true(taken.count < ARRAY_SIZE(taken.fds));
		taken.fds[taken.count++] = MUST(bpf_prog_get_fd_by_id((uint32_t)program));
		last_link = link;
	}
}

struct programs cheap_programs(void)
{
	struct programs cheap = {};

	for (size_t i = 0; i < taken.count; i++) {
		struct bpf_prog_info info = {};

		MUST(bpf_obj_get_info_by_fd(taken.fds[i], &info, &(uint32_t){ sizeof(info) }));
		if (!skip_prefix(info.name, EXACT_HOOK_PREFIX))
			cheap.fds[cheap.count++] = taken.fds[i];
	}
	return cheap;
}

void take_programs_from_agent(enum hook_choice choice)
{
	static const enum backup_step backups[] = {
		[HOOKS_BACKUPS] = BACKUPS_FEW, [HOOKS_ALL_BACKUPS] = BACKUPS_MANY
	};

	agent_start();
	control_map()->backups_needed = backups[choice];
	agent_stop();
	agent_start();
	/* After a restart the exact hooks come unasked. */
	if (node.config.count_bytes)
		exact_hooks_await();
	if (choice != HOOKS_EXACT)
		exact_hooks_expire();
	agent_await_rest();
	/* As in an agent that is far from its thresholds. */
	assert_true(
		ledger_arm(node.ledger, (uint64_t[GAUGES]){ [NODE_INODES] = 1, [NODE_BYTES] = 1 }));
	keep_attached_programs();
	assert_int_equal(cheap_programs().count, pins_named("nt_link_*"));
	assert_int_equal(cheap_programs().count < taken.count, choice == HOOKS_EXACT);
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

void programs_attach(const struct programs *programs, struct programs *links)
{
	for (links->count = 0; links->count < programs->count; links->count++)
		links->fds[links->count] =
			MUST(bpf_raw_tracepoint_open(NULL, programs->fds[links->count]));
}

void programs_detach(struct programs *links)
{
	while (links->count)
		close(links->fds[--links->count]);
}

double median_with(const struct programs *programs, measurement *measure, size_t sample_count)
{
	double samples[SAMPLES];
	struct programs links;

	assert_in_range(sample_count, 1, SAMPLES);
	programs_attach(programs, &links);
	for (size_t i = 0; i < sample_count; i++)
		samples[i] = measure();
	programs_detach(&links);
	return quantile(samples, sample_count, 2);
}

/* What one set of programs took in each round, and what the work took beside it with none. */
struct turns {
	double with[ROUNDS], without[ROUNDS];
	size_t rounds;
};

/* Each round has the turn without programs in its middle, so that it is next to both others. */
static void turns_take(const struct programs *sets[2], struct turns turns[2], measurement *measure,
		       size_t rounds, size_t samples)
{
	turns[0].rounds = turns[1].rounds = rounds;
	for (size_t round = 0; round < rounds; round++) {
		size_t first = round % 2, last = !first;

		if (sets[first])
			turns[first].with[round] = median_with(sets[first], measure, samples);
		turns[0].without[round] = turns[1].without[round] =
			median_with(&(struct programs){}, measure, samples);
		if (sets[last])
			turns[last].with[round] = median_with(sets[last], measure, samples);
	}
}

/* Nanoseconds that were added, and the bounds that hold the true median 19 times in 20. */
struct added {
	double median, low, high;
};

static struct added print_turns(const char *what, struct turns *turns)
{
	size_t rounds = turns->rounds, middle = (rounds - 1) / 2;
	size_t reach = MIN((size_t)ceil(0.98 * sqrt((double)rounds)), middle);
	double extra[ROUNDS], percent[ROUNDS], median;

	for (size_t round = 0; round < rounds; round++) {
		extra[round] = turns->with[round] - turns->without[round];
		percent[round] = 100 * extra[round] / turns->without[round];
	}
	median = quantile(extra, rounds, 2);
	printf("%-38s no agent %7.0f ns   more %+5.0f ns   %+.1f%% (quartiles %+.1f to %+.1f)\n",
	       what, quantile(turns->without, rounds, 2), median, quantile(percent, rounds, 2),
	       quantile(percent, rounds, 1), quantile(percent, rounds, 3));
	return (struct added){ median, extra[middle - reach], extra[middle + reach] };
}

static void print_overhead_in(const char *what, measurement *measure, size_t rounds, size_t samples)
{
	AUTO(free_memory) char *title = strdup(what); /* it may be from text() */
	struct turns turns[2];

	turns_take((const struct programs *[]){ &taken, NULL }, turns, measure, rounds, samples);
	print_turns(title, &turns[0]);
}

void print_overhead(const char *what, measurement *measure)
{
	print_overhead_in(what, measure, rounds_wanted(ROUNDS), SAMPLES);
}

void print_long_overhead(const char *what, measurement *measure)
{
	print_overhead_in(what, measure, rounds_wanted(LONG_ROUNDS), 1);
}

void print_overhead_over_empty(const char *what, measurement *measure)
{
	AUTO(free_memory) char *title = strdup(what);
	struct programs twins = { .count = taken.count };
	struct added ours, empty;
	struct turns turns[2];

	for (size_t i = 0; i < taken.count; i++)
		twins.fds[i] = load_empty_twin(taken.fds[i]);
	turns_take((const struct programs *[]){ &taken, &twins }, turns, measure,
		   rounds_wanted(ROUNDS), SAMPLES);
	ours = print_turns(title, &turns[0]);
	empty = print_turns("  with empty programs", &turns[1]);
	if (empty.low > 0)
		printf("  over empty programs: %.2f times (%.2f to %.2f); the target is %.2f\n",
		       ours.median / empty.median, ours.low / empty.high, ours.high / empty.low,
		       TARGET_OVER_EMPTY);
	else
		printf("  over empty programs: no ratio, since their cost is lost in the noise\n");
}
