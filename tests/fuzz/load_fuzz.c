/* Whatever /proc and /sys hold, a reading is in range or there is none. */
#include "fuzz.h"

#include <ftw.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/load.h"

static char root[] = "/tmp/nodetally-fuzz-XXXXXX";
static int input_fd = -1;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static void remove_root(void)
{
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void link_to_input(const char *name)
{
	AUTO(free_memory) char *target = xasprintf("/proc/self/fd/%d", input_fd);
	AUTO(free_memory) char *path = xasprintf("%s/%s", root, name);

	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	if (symlink(target, path) < 0)
		abort();
}

static void make_root(void)
{
	input_fd = memfd_create("load", MFD_CLOEXEC);
	if (!mkdtemp(root))
		abort();
	atexit(remove_root);
	link_to_input("proc/meminfo");
	link_to_input("proc/pressure/cpu");
	link_to_input("proc/stat");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error error;
	double percent;
	struct idle_time idle;

	if (input_fd < 0)
		make_root();
	if (ftruncate(input_fd, 0) < 0 || pwrite(input_fd, data, size, 0) != (ssize_t)size)
		abort();

	if (load_idle_time(root, 1000, &idle, &error) == 0 &&
	    load_cpu_usage(&(struct idle_time){ .cpu_set = idle.cpu_set }, &idle, &percent))
		assert(percent >= 0 && percent <= 100);
	if (load_cpu_pressure(root, &percent, &error) == 0)
		assert(percent >= 0 && percent <= 100);
	if (load_memory_usage(root, &percent, &error) == 0)
		assert(percent >= 0 && percent < 100.001);
	return 0;
}
