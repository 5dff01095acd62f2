/* A seeded mix of file operations, cgroup removals and agent kills, against a walk and `du`. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/bytes.h"
#include "kernel/node.h"
#include "kernel/pods.h"

#define PODS	    3
#define NAMES	    24
#define IMAGE_FILES SIZED(400, 30)

/* A tree, the cgroup below which its writers run, and whose count it should be. */
struct place {
	char dir[PATH_SIZE];
	const char *tree, *cgroup, *id;
	enum location location;
	unsigned seed;
};

static unsigned pick(unsigned *seed, unsigned count)
{
	return (unsigned)rand_r(seed) % count;
}

static const char *any_path(unsigned *seed)
{
	unsigned depth = pick(seed, 3), name = pick(seed, NAMES);

	/* In a layer, a change to one of these copies it up. */
	if (pick(seed, 10) == 0)
		return text("etc/%u", pick(seed, IMAGE_FILES));
	if (depth == 0)
		return text("%u", name);
	return depth == 1 ? text("%u/%u", pick(seed, 4), name)
			  : text("%u/%u/%u", pick(seed, 4), pick(seed, 4), name);
}

static int any_change_of_size(unsigned *seed, int fd)
{
	static const char data[64 * KIB];
	off_t offset = pick(seed, 256 * KIB), length = 1 + pick(seed, sizeof(data));

	switch (pick(seed, 8)) {
	case 0:
		return ftruncate(fd, offset);
	case 1:
		return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
				 2 * length);
	case 2:
		return fallocate(fd, pick(seed, 2) ? FALLOC_FL_KEEP_SIZE : 0, offset, length);
	case 3:
		return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	case 4:
	case 5:
		return (int)pwrite(fd, data, (size_t)length, offset);
	default:
		return (int)pwrite(fd, data, (size_t)length, lseek(fd, 0, SEEK_END));
	}
}

static int change_size_of(const char *path, unsigned *seed)
{
	int flags = O_RDWR | O_CREAT | O_NOFOLLOW | (pick(seed, 8) ? 0 : O_TRUNC);
	AUTO(close_fd) int fd = open(path, flags, 0644);

	return any_change_of_size(seed, fd);
}

/* It has a name of its own, since many of that size would fill the disk. */
static int resize_large_file(unsigned *seed)
{
	AUTO(close_fd) int fd = open("large", O_RDWR | O_CREAT, 0644);
	off_t size = LARGE_FILE - 2 * MIB + pick(seed, 4 * MIB);

	return ftruncate(fd, size) ?: fallocate(fd, 0, 0, size);
}

/* Many fail, for a missing directory or a name that is taken. That is part of the mix. */
static int any_operation(unsigned *seed, int *kept_open)
{
	const char *a = any_path(seed), *b = any_path(seed);

	switch (pick(seed, 20)) {
	case 0:
	case 1:
		return mkdir(a, 0755);
	case 2:
		return mknod(a, S_IFREG | 0644, 0);
	case 3:
		return symlink("nowhere", a);
	case 4:
		return link(a, b);
	case 5:
		return rename(a, b);
	case 6:
		return renameat2(AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE);
	case 7:
		close_fd(kept_open);
		return *kept_open = open(a, O_RDWR | O_CREAT | O_NOFOLLOW, 0644);
	case 8:
		close_fd(kept_open);
		return *kept_open = open(a, O_RDWR | O_TMPFILE, 0644);
	case 9:
		return linkat(AT_FDCWD, text("/proc/self/fd/%d", *kept_open), AT_FDCWD, a,
			      AT_SYMLINK_FOLLOW);
	case 10:
	case 11:
		return remove(a);
	case 12:
		return pick(seed, 4) ? truncate(a, pick(seed, 64 * KIB)) : resize_large_file(seed);
	case 13:
	case 14:
		return any_change_of_size(seed, *kept_open);
	default:
		return change_size_of(a, seed);
	}
}

static void operate(const void *argument)
{
	const struct place *place = argument;
	unsigned seed = place->seed;
	int kept_open = -1, done = 0;

	MUST(chdir(place->dir));
	for (int i = 0; i < SIZED(6000, 500); i++)
		done += any_operation(&seed, &kept_open) >= 0;
	MUST(done ? 0 : -1);
}

static void play_round(struct place *places, size_t count, int round, unsigned *seed)
{
	pid_t tasks[2 * PODS + 1], agent = agent_fork();

	for (size_t i = 0; i < count; i++) {
		places[i].seed = (unsigned)rand_r(seed);
		tasks[i] = task_start(text("%s/round%d/%zu", places[i].cgroup, round, i), operate,
				      &places[i]);
	}
	for (size_t i = 0; i < count; i++) {
		await_task(tasks[i]);
		if (pick(seed, 3))
			cgroup_remove(text("%s/round%d/%zu", places[i].cgroup, round, i));
	}
	agent_run_for(pick(seed, 600));
	task_kill(agent);
}

static int64_t du(const char *tree)
{
	FILE *output = popen(text("du -sxB1 %s", tree), "re");
	char line[PATH_SIZE + 32];

	assert_non_null(output);
	assert_non_null(fgets(line, sizeof(line), output));
	assert_int_equal(pclose(output), 0);
	return strtoll(line, NULL, 10);
}

static void the_counts_equal_a_walk_and_du(void **state)
{
	unsigned seed = (unsigned)strtoul(getenv("NT_SEED") ?: "1", NULL, 10);
	struct place places[2 * PODS + 1] = { { "var/host/tree", "var/host/tree", "/host", "/host",
						LOCATION_ELSEWHERE, 0 } };
	struct test_pod pods[PODS];
	int rounds = SIZED(12, 2);

	(void)state;
	print_message("NT_SEED=%u\n", seed);
	make_data_files(text("%s/image/etc", containerd.layers), IMAGE_FILES, 20 * KIB);
	agent_start();
	make_dirs("var/host");
	cgroup_enter("/host");
	make_dirs("var/host/tree");
	cgroup_enter("/");
	agent_stop();
	/* The pods come while no agent runs, so their first walks are cut short by kills too. */
	for (size_t i = 0; i < PODS; i++) {
		struct test_pod *pod = &pods[i];
		struct place *volume = &places[1 + 2 * i], *layer = volume + 1;

		pod_create(pod);
		container_start(pod, &containerd);
		*volume = (struct place){ "",	    pod->empty_dir,    pod->container,
					  pod->uid, LOCATION_EMPTYDIR, 0 };
		*layer = (struct place){
			"", pod->layer, pod->container, pod->uid, LOCATION_LAYER, 0
		};
		memcpy(volume->dir, pod->empty_dir, PATH_SIZE);
		memcpy(layer->dir, pod->root, PATH_SIZE);
	}

	for (int round = 0; round < rounds; round++)
		play_round(places, ARRAY_SIZE(places), round, &seed);
	for (int round = 0; round < rounds; round++)
		cgroup_remove(text("/host/round%d", round));
	agent_start();
	/* An overlay's cache can keep a removed directory in use, where no walk sees it. */
	for (size_t i = 0; i < PODS; i++)
		container_stop(&pods[i]);
	disk_sync();
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		assert_true(inodes_under(places[i].tree) > 10);
		AWAIT_EQUAL(held(places[i].id, places[i].location), inodes_under(places[i].tree));
		assert_true(bytes_under(places[i].tree) > MIB);
		AWAIT_EQUAL(bytes_held(places[i].id, places[i].location), du(places[i].tree));
	}
	for (size_t i = 0; i < PODS; i++) {
		AWAIT_EQUAL(held(pods[i].uid, LOCATION_ELSEWHERE), 0);
		AWAIT_EQUAL(bytes_held(pods[i].uid, LOCATION_ELSEWHERE), 0);
	}
}

int mix_tests(const char *type)
{
	const struct CMUnitTest tests[] = { EXACT_TEST(the_counts_equal_a_walk_and_du) };

	node_prepare(type);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
