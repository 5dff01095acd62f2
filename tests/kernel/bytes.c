#include "kernel/bytes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define SOON_MS	      5000
#define EXACT_KEPT_MS 60000

void write_bytes(int fd, int64_t bytes)
{
	static char data[MIB] __attribute__((aligned(4096))); /* for O_DIRECT */

	while (bytes > 0)
		bytes -= MUST(write(fd, data, (size_t)MIN(bytes, MIB)));
}

void append_to(const char *path, int64_t bytes)
{
	AUTO(close_fd) int fd = MUST(open(path, O_WRONLY | O_CREAT | O_APPEND, 0644));

	write_bytes(fd, bytes);
}

void allocate(const char *path, int64_t bytes)
{
	AUTO(close_fd) int fd = MUST(open(path, O_WRONLY | O_CREAT, 0644));

	MUST(fallocate(fd, 0, 0, bytes));
}

void make_data_files(const char *dir, int count, int64_t bytes_each)
{
	AUTO(free_memory) char *own = strdup(dir); /* it may be from text() */

	make_dirs(own);
	for (int i = 0; i < count; i++)
		append_to(text("%s/%d", own, i), bytes_each);
}

int64_t bytes_of(int fd)
{
	struct stat st;

	MUST(fstat(fd, &st));
	return st.st_blocks * 512;
}

int64_t bytes_free(void)
{
	struct statfs fs;

	MUST(statfs("var", &fs));
	return (int64_t)fs.f_bfree * fs.f_bsize;
}

void disk_sync(void)
{
	AUTO(close_fd) int fd = MUST(open("var", O_RDONLY | O_DIRECTORY));

	MUST(syncfs(fd));
}

struct gauge bytes_gauge(void)
{
	return snapshot()->gauges[NODE_BYTES];
}

int64_t bytes_held(const char *id, enum location location)
{
	return (int64_t)holder(id).holdings[NODE_BYTES].amount[location];
}

int64_t bytes_gained(const char *id, enum part part)
{
	struct holder found = holder(id);

	return growth_trend(&found.holdings[NODE_BYTES].growth[part], agent_now_ms()).growth;
}

static bool is_exact_when_asked(void)
{
	struct gauge gauge;

	ledger_want_exact(node.ledger, FS_NODE, agent_now_ms());
	gauge = bytes_gauge();
	return gauge.exact && !gauge.lag;
}

void exact_hooks_await(void)
{
	AWAIT(is_exact_when_asked());
}

void exact_hooks_expire(void)
{
	node.skipped_ms += EXACT_KEPT_MS;
	AWAIT(!bytes_gauge().exact);
}

void resize_files(const void *dir)
{
	unsigned seed = (unsigned)getpid();

	MUST(chdir(dir));
	while (task_may_go_on()) {
		const char *name = text("%d", rand_r(&seed) % 8);

		append_to(name, 1 + rand_r(&seed) % (32 * KIB));
		if (rand_r(&seed) % 8 == 0)
			MUST(truncate(name, rand_r(&seed) % (64 * KIB)));
	}
}

uint64_t soon_deadline(void)
{
	return clock_now_ms() + SOON_MS;
}
