/* A pod with a million files, or $BENCH_FILES if fewer: the kernel's memory, and the first walk. */
#include <bpf/bpf.h>
#include <glob.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "counting.h"
#include "kernel/record_maps.h"

#define WALK_ROUNDS 5
#define DIRS	    1000
#define FILES	    1000 /* in each */
#define INODES	    (1 + dir_count() * (FILES + 1))

static int dir_count(void)
{
	long wanted = strtol(getenv("BENCH_FILES") ?: "0", NULL, 10) / FILES;

	return wanted > 0 && wanted < DIRS ? (int)wanted : DIRS;
}

static void prepare_large(const char *type)
{
	disk_bytes = 8192 * MIB;
	prepare(type);
}

/* Their blocks are allocated and not written, since the disk is in memory. */
static void make_tree(bool with_data)
{
	for (int dir = 0; dir < dir_count(); dir++) {
		make_dirs(text("%s/%d", pod.empty_dir, dir));
		if (!with_data)
			make_files(text("%s/%d", pod.empty_dir, dir), FILES);
		for (int file = 0; with_data && file < FILES; file++)
			allocate(text("%s/%d/%d", pod.empty_dir, dir, file), 4 * KIB);
		if (node.ledger)
			ledger_tick(node.ledger, agent_now_ms());
	}
	disk_sync();
}

static void assert_counted(void)
{
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), INODES);
	assert_int_equal(bytes_held(pod.uid, LOCATION_EMPTYDIR), bytes_under(pod.empty_dir));
}

/* As the kernel reports it, which is exact from Linux 6.4. */
static double pinned_map_bytes(const char *path)
{
	AUTO(close_fd) int fd = MUST(bpf_obj_get(path));
	double bytes = fdinfo_number(fd, "memlock:");
	uint32_t id;

	if (fdinfo_number(fd, "map_type:") != BPF_MAP_TYPE_ARRAY_OF_MAPS)
		return bytes;
	for (uint32_t key = 0; key < fdinfo_number(fd, "max_entries:"); key++) {
		AUTO(close_fd) int inner = -1;

		if (bpf_map_lookup_elem(fd, &key, &id) < 0)
			continue;
		inner = MUST(bpf_map_get_fd_by_id(id));
		bytes += fdinfo_number(inner, "memlock:");
	}
	return bytes;
}

static void print_memory(const char *what, int target_bytes_each)
{
	double exported = (double)(ledger_kernel_bytes(node.ledger) +
				   record_kernel_bytes(&node.record, ledger_maps(node.ledger)));
	double reported = 0;
	glob_t pins;

	printf("%-38s ", what);
	assert_int_equal(glob(PINS "/nt_*", 0, NULL, &pins), 0);
	for (size_t i = 0; i < pins.gl_pathc; i++)
		reported += pinned_map_bytes(pins.gl_pathv[i]);
	globfree(&pins);
	printf("exported %.1f MiB   by the kernel %.1f MiB   %d bytes an inode and 8 MiB: %.1f MiB\n",
	       exported / MIB, reported / MIB, target_bytes_each,
	       (double)target_bytes_each * INODES / MIB + 8);
}

int kernel_memory(const char *type)
{
	prepare_large(type);
	agent_start();
	make_tree(false);
	assert_counted();
	print_memory(text("kernel memory, %d empty files, %s", dir_count() * FILES, type), 4);
	make_tree(true);
	assert_counted();
	print_memory("  with data", 11);
	return 0;
}

struct cost {
	double wall_s, cpu_s;
};

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* The clocks now, less `before`. The CPU time is of all threads, or of the children that ended. */
static struct cost cost_since(struct cost before, int who)
{
	struct rusage usage;

	MUST(getrusage(who, &usage));
	return (struct cost){ now_ns() / 1e9 - before.wall_s,
			      seconds(usage.ru_utime) + seconds(usage.ru_stime) - before.cpu_s };
}

static struct cost cost_of_du(void)
{
	struct cost before = cost_since((struct cost){}, RUSAGE_CHILDREN);

	shell(text("du -s %s >/dev/null", pod.empty_dir));
	return cost_since(before, RUSAGE_CHILDREN);
}

/* From loaded programs and empty maps until every count is whole. It looks as often as the loop. */
static struct cost cost_of_walk(double *slowest_snapshot_ns)
{
	struct cost before, cost;

	agent_open();
	before = cost_since((struct cost){}, RUSAGE_SELF);
	for (;;) {
		unsigned pause_ms = ledger_tick(node.ledger, agent_now_ms());
		double asked_ns = now_ns();
		bool seeded = snapshot()->seeded;

		*slowest_snapshot_ns = MAX(*slowest_snapshot_ns, now_ns() - asked_ns);
		if (seeded)
			break;
		usleep(1000 * MIN(pause_ms, 25));
	}
	cost = cost_since(before, RUSAGE_SELF);
	assert_counted();
	agent_remove();
	return cost;
}

static void print_beside_du(const char *clock, double *du, double *walk, size_t rounds)
{
	double ratio[WALK_ROUNDS];

	for (size_t round = 0; round < rounds; round++)
		ratio[round] = walk[round] / du[round];
	printf("  %-12s du %.2f s   agent %.2f s   %.2f times (%.2f to %.2f)   target 1.5\n", clock,
	       quantile(du, rounds, 2), quantile(walk, rounds, 2), quantile(ratio, rounds, 2),
	       quantile(ratio, rounds, 0), quantile(ratio, rounds, 4));
}

int first_walk(const char *type)
{
	double du_wall[WALK_ROUNDS], du_cpu[WALK_ROUNDS], wall[WALK_ROUNDS], cpu[WALK_ROUNDS];
	size_t rounds = rounds_wanted(WALK_ROUNDS);
	double slowest_snapshot_ns = 0;

	prepare_large(type);
	make_tree(true);
	sleep(5); /* a tree that has only just changed is walked several times */
	for (size_t round = 0; round < rounds; round++) {
		struct cost du = cost_of_du(), walk = cost_of_walk(&slowest_snapshot_ns);

		du_wall[round] = du.wall_s;
		du_cpu[round] = du.cpu_s;
		wall[round] = walk.wall_s;
		cpu[round] = walk.cpu_s;
	}
	printf("first walk of %d files with data, %s: slowest snapshot meanwhile %.1f ms\n",
	       dir_count() * FILES, type, slowest_snapshot_ns / 1e6);
	print_beside_du("wall time", du_wall, wall, rounds);
	print_beside_du("CPU time", du_cpu, cpu, rounds);
	return 0;
}
