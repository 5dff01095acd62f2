#include "host/load.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "check.h"

#define PSI	"/proc/pressure/cpu"
#define MEMINFO "/proc/meminfo"
#define STAT	"/proc/stat"

static const struct row {
	const char *name;
	const char *path;
	const char *text; /* NULL: no such file */
	double want;
	const char *complaint;
} rows[] = {
	{ "pressure", PSI, "some avg10=12.50 avg60=1.00 avg300=0.00 total=5\nfull avg10=3.00\n",
	  12.5, NULL },
	{ "PSI off", PSI, NULL, 0, "psi=1" },
	{ "no line for some", PSI, "full avg10=3.00\n", 0, "no valid" },
	{ "pressure is not a number", PSI, "some avg10=nan\n", 0, "no valid" },
	{ "memory", MEMINFO, "MemTotal:    4000 kB\nMemFree: 1 kB\nMemAvailable:  1000 kB\n", 75,
	  NULL },
	{ "no MemAvailable", MEMINFO, "MemTotal: 4000 kB\nMemFree: 1 kB\n", 0, "lacks" },
	{ "no memory", MEMINFO, "MemTotal: 0 kB\nMemAvailable: 0 kB\n", 0, "lacks" },
	{ "no stat", STAT, NULL, 0, "mount procfs" },
	{ "no CPUs", STAT, "cpu  1 2 3 4 5\nintr 7\n", 0, "no CPU" },
	{ "a line that is cut short", STAT, "cpu0 1 2 3 4", 0, "no CPU" },
};

/* A root that has one file, or none. */
struct fake_root {
	char name[32];
	char *path;
};

static struct fake_root root_make(const char *file_name, const char *text)
{
	struct fake_root root = { .name = "/tmp/nodetally-load-XXXXXX" };

	root.path = xasprintf("%s%s", mkdtemp(root.name), file_name);
	for (char *slash = root.path + strlen(root.name); (slash = strchr(slash + 1, '/'));
	     *slash = '/') {
		*slash = '\0';
		assert_int_equal(mkdir(root.path, 0700), 0);
	}
	if (text) {
		AUTO(close_file) FILE *file = fopen(root.path, "we");

		fputs(text, file);
	}
	return root;
}

static void root_remove(struct fake_root *root)
{
	char *below = root->path + strlen(root->name), *slash;

	for (remove(root->path); (slash = strrchr(below, '/')); remove(root->path))
		*slash = '\0';
	free(root->path);
}

static int read_as(const char *root, const char *path, double *value, struct error *error)
{
	if (streq(path, PSI))
		return load_cpu_pressure(root, value, error);
	if (streq(path, MEMINFO))
		return load_memory_usage(root, value, error);
	return load_idle_time(root, 0, &(struct idle_time){}, error);
}

static void check_row(void **state)
{
	const struct row *row = *state;
	struct fake_root root = root_make(row->path, row->text);
	struct error error;
	double value = 0;
	int r = read_as(root.name, row->path, &value, &error);

	root_remove(&root);
	assert_true(value == row->want);
	assert_int_equal(r < 0, row->complaint != NULL);
	if (row->complaint)
		assert_non_null(strstr(error.text, row->complaint));
}

/* The columns: user, nice, system, idle, iowait, irq, softirq and steal, in hundredths. */
#define BEFORE	"cpu0 0 0 0 500 50 0 0 0\ncpu2 0 0 0 500 50 0 0 0\n"
#define UNKNOWN (-1)

static const struct second {
	const char *name;
	const char *after;
	double want;
} seconds[] = {
	{ "idle", "cpu0 0 0 0 600 50 0 0 0\ncpu2 0 0 0 600 50 0 0 0\n", 0 },
	{ "half busy", "cpu0 100 0 0 500 50 0 0 0\ncpu2 0 0 0 600 50 0 0 0\n", 50 },
	{ "saturated, in part by interrupts and steal",
	  "cpu0 40 0 0 500 50 10 50 0\ncpu2 60 0 0 500 50 0 0 40\n", 100 },
	{ "waiting for a disk is idle", "cpu0 0 0 0 500 150 0 0 0\ncpu2 0 0 0 550 100 0 0 0\n", 0 },
	{ "iowait that turns into idle", "cpu0 0 0 0 620 30 0 0 0\ncpu2 0 0 0 600 50 0 0 0\n", 0 },
	{ "work that no tick has seen", "cpu0 0 0 0 550 50 0 0 0\ncpu2 0 0 0 600 50 0 0 0\n", 25 },
	{ "steal while idle", "cpu0 0 0 0 600 50 0 0 30\ncpu2 0 0 0 600 50 0 0 30\n", 0 },
	{ "rounded up", "cpu0 0 0 0 601 51 0 0 0\ncpu2 0 0 0 601 50 0 0 0\n", 0 },
	{ "a sum that fell", "cpu0 100 0 0 500 49 0 0 0\ncpu2 100 0 0 500 50 0 0 0\n", 100 },
	{ "a CPU went offline", "cpu0 0 0 0 600 50 0 0 0\n", UNKNOWN },
	{ "and another came", "cpu0 0 0 0 600 50 0 0 0\ncpu1 0 0 0 7 0 0 0 0\n", UNKNOWN },
};

static struct idle_time read_idle(const char *cpus, uint64_t now_ms)
{
	AUTO(free_memory) char *text = xasprintf("cpu  9 9 9 9 9 9 9 9\n%sintr 1 2 3 4 5\n", cpus);
	struct fake_root root = root_make(STAT, text);
	struct idle_time idle;
	struct error error;
	int r = load_idle_time(root.name, now_ms, &idle, &error);

	root_remove(&root);
	assert_int_equal(r, 0);
	return idle;
}

static void check_second(void **state)
{
	const struct second *second = *state;
	struct idle_time before = read_idle(BEFORE, 7000), after = read_idle(second->after, 8000);
	double percent = UNKNOWN;

	assert_false(load_cpu_usage(&(struct idle_time){}, &after, &percent));
	assert_false(load_cpu_usage(&after, &after, &percent));
	assert_int_equal(load_cpu_usage(&before, &after, &percent), second->want != UNKNOWN);
	assert_true(percent == second->want);
}

int main(void)
{
	return RUN_TABLE(rows, check_row) + RUN_TABLE(seconds, check_second);
}
