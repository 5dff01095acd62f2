#include "host/load.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"

#define FILE_MAX_BYTES (64 << 10)

static int read_below(const char *root, const char *path, const char *remedy, struct buffer *text,
		      struct error *error)
{
	AUTO(free_memory) char *full = xasprintf("%s%s", root, path);
	int r = buffer_read_file(text, full, FILE_MAX_BYTES);

	if (r < 0)
		return error_set(error, r, "cannot read %s: %s; %s", path, strerror(-r), remedy);
	return 0;
}

/* Finds the number after `label`, which must begin a line. */
static bool find_number(const char *text, const char *label, double *out)
{
	for (const char *line = text; line; line = strchr(line, '\n')) {
		const char *value = skip_prefix(line += *line == '\n', label);

		if (!value)
			continue;
		value += strspn(value, " ");
		*out = strtod(value, NULL);
		return isdigit((unsigned char)*value);
	}
	return false;
}

/* Adds a line such as "cpu3 10 0 5 900 7 ...". Returns false for any other. */
static bool add_cpu(const char *line, struct idle_time *sum)
{
	enum {
		NUMBER,
		USER,
		NICE,
		SYSTEM,
		IDLE,
		IOWAIT,
		FIELDS
	};
	const char *next = skip_prefix(line, "cpu");
	uint64_t fields[FIELDS];
	char *end;

	for (size_t i = 0; i < FIELDS; i++, next = end + (*end == ' ')) {
		if (!next || !isdigit((unsigned char)*next))
			return false;
		fields[i] = strtoull(next, &end, 10);
	}
	sum->ticks += fields[IDLE] + fields[IOWAIT];
	sum->cpu_set = sum->cpu_set * 31 + fields[NUMBER] + 1;
	sum->cpus++;
	return true;
}

/* The first line is no use: it has the offline CPUs too, whose figures are from another clock. */
int load_idle_time(const char *root, uint64_t now_ms, struct idle_time *out, struct error *error)
{
	AUTO(free_memory) char *path = xasprintf("%s/proc/stat", root);
	AUTO(close_file) FILE *file = fopen(path, "re");
	struct idle_time sum = { .read_ms = now_ms };
	char line[256];

	if (!file)
		return error_set(error, -errno, "cannot read /proc/stat: %m; mount procfs");
	while (fgets(line, sizeof(line), file) &&
	       (skip_prefix(line, "cpu ") || add_cpu(line, &sum)))
		continue;
	if (!sum.cpus)
		return error_set(error, -EBADMSG, "/proc/stat lists no CPU");
	*out = sum;
	return 0;
}

bool load_cpu_usage(const struct idle_time *before, const struct idle_time *after, double *percent)
{
	double idle_ms, all_ms;

	if (before->cpu_set != after->cpu_set || after->read_ms <= before->read_ms)
		return false;
	/* The kernel reads idle and iowait one after the other, so their sum can fall. */
	idle_ms = (double)excess(after->ticks, before->ticks) * 1000 / (double)sysconf(_SC_CLK_TCK);
	all_ms = (double)(after->read_ms - before->read_ms) * after->cpus;
	*percent = 100 * (1 - MIN(idle_ms / all_ms, 1));
	return true;
}

int load_cpu_pressure(const char *root, double *percent, struct error *error)
{
	static const char path[] = "/proc/pressure/cpu";
	AUTO(buffer_free) struct buffer text = { 0 };
	int r = read_below(root, path, "boot a kernel that has CONFIG_PSI with psi=1", &text,
			   error);
	double value;

	if (r < 0)
		return r;
	if (!find_number(buffer_text(&text), "some avg10=", &value) || value > 100)
		return error_set(error, -EBADMSG, "%s has no valid \"some avg10\"", path);
	*percent = value;
	return 0;
}

int load_memory_usage(const char *root, double *percent, struct error *error)
{
	static const char path[] = "/proc/meminfo";
	AUTO(buffer_free) struct buffer text = { 0 };
	int r = read_below(root, path, "mount procfs", &text, error);
	double total, available;

	if (r < 0)
		return r;
	if (!find_number(buffer_text(&text), "MemTotal:", &total) || total < 1 || total > 1e18 ||
	    !find_number(buffer_text(&text), "MemAvailable:", &available))
		return error_set(error, -EBADMSG, "%s lacks MemTotal or MemAvailable", path);
	*percent = 100 * (total - MIN(available, total)) / total;
	return 0;
}
