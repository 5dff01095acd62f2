/* A pod with a million files: the kernel's memory, and the first walk. */
#include <bpf/bpf.h>
#include <glob.h>

#include "base/cleanup.h"
#include "counting.h"
#include "kernel/record_maps.h"

#define WALK_ROUNDS 5
#define DIRS	    1000
#define FILES	    1000 /* in each */
#define INODES	    (1 + DIRS * (FILES + 1))

static void prepare_large(const char *type)
{
	disk_bytes = 8192 * MIB;
	prepare(type);
}

/* Their blocks are allocated and not written, since the disk is in memory. */
static void make_tree(bool with_data)
{
	for (int dir = 0; dir < DIRS; dir++) {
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
	print_memory(text("kernel memory, 1M empty files, %s", type), 4);
	make_tree(true);
	assert_counted();
	print_memory("  with data", 11);
	return 0;
}

int first_walk(const char *type)
{
	double du[WALK_ROUNDS], walk[WALK_ROUNDS], ratio[WALK_ROUNDS], slowest_snapshot = 0;
	size_t rounds = rounds_wanted(WALK_ROUNDS);

	prepare_large(type);
	make_tree(true);
	sleep(4); /* a tree that has only just changed is walked several times */
	for (size_t round = 0; round < rounds; round++) {
		double started = now_ns();

		shell(text("du -s %s >/dev/null", pod.empty_dir));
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
		assert_counted();
		agent_remove();
	}
	printf("%-38s du %.2f s   agent %.2f s   %.2f times (%.2f to %.2f)   slowest snapshot meanwhile %.1f ms\n",
	       text("first walk of 1M files, %s", type), quantile(du, rounds, 2) / 1e9,
	       quantile(walk, rounds, 2) / 1e9, quantile(ratio, rounds, 2),
	       quantile(ratio, rounds, 0), quantile(ratio, rounds, 4), slowest_snapshot / 1e6);
	return 0;
}
