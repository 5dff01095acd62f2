#include "host/unlinked_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/util.h"

#define UNLINKED_MARK " (deleted)"

struct proc_path {
	char text[80];
};

static struct proc_path path_in(pid_t pid, const char *name)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, name);
	return path;
}

static struct proc_path path_of(const struct file_link *link)
{
	char name[48];

	if (link->end)
		snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, link->start,
			 link->end);
	else
		snprintf(name, sizeof(name), "fd/%d", link->fd);
	return path_in(link->pid, name);
}

static bool has_memory(pid_t pid)
{
	char first;

	return readlink(path_in(pid, "exe").text, &first, 1) > 0 || errno != ENOENT;
}

/* Once its first thread has ended, a process shows its files only under the id of another. */
static pid_t living_thread(pid_t pid)
{
	AUTO(close_dir) DIR *threads = has_memory(pid) ? NULL : opendir(path_in(pid, "task").text);

	for (const struct dirent *entry; threads && (entry = readdir(threads));) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		if (thread > 0 && thread != pid)
			return thread;
	}
	return threads ? 0 : pid;
}

void unlinked_scan_begin(struct unlinked_scan *scan, pid_t pid)
{
	unlinked_scan_end(scan);
	scan->pid = pid ? living_thread(pid) : 0;
	if (!scan->pid)
		return;
	scan->fds = opendir(path_in(scan->pid, "fd").text);
	scan->maps = fopen(path_in(scan->pid, "maps").text, "re");
}

void unlinked_scan_end(struct unlinked_scan *scan)
{
	close_dir(&scan->fds);
	close_file(&scan->maps);
	free(scan->line);
	*scan = (struct unlinked_scan){ 0 };
}

static bool has_mark(const char *path, size_t length)
{
	size_t mark = strlen(UNLINKED_MARK);

	return length > mark && memcmp(path + length - mark, UNLINKED_MARK, mark) == 0;
}

static bool descriptor_next(struct unlinked_scan *scan, struct file_link *out)
{
	const struct dirent *entry = readdir(scan->fds);
	char target[PATH_MAX];
	ssize_t length;

	if (!entry)
		closedir(TAKE(scan->fds));
	if (!entry || entry->d_name[0] == '.')
		return false;
	length = readlinkat(dirfd(scan->fds), entry->d_name, target, sizeof(target));
	if (length < 0 ? errno != ENAMETOOLONG : !has_mark(target, (size_t)length))
		return false;
	*out = (struct file_link){ scan->pid, .fd = (int)strtol(entry->d_name, NULL, 10) };
	return true;
}

/* Reading map_files instead would leave a dentry and an inode in the cache for each mapping. */
static bool mapping_next(struct unlinked_scan *scan, struct file_link *out)
{
	ssize_t length = scan->maps ? getline(&scan->line, &scan->line_size, scan->maps) : -1;
	char *dash;

	if (length <= 0)
		unlinked_scan_end(scan);
	if (length <= 0 || !has_mark(scan->line, (size_t)length - 1))
		return false;
	*out = (struct file_link){ scan->pid, .start = strtoull(scan->line, &dash, 16) };
	out->end = strtoull(dash + 1, NULL, 16);
	return true;
}

bool unlinked_scan_next(struct unlinked_scan *scan, struct file_link *out)
{
	return scan->fds ? descriptor_next(scan, out) : mapping_next(scan, out);
}

int file_link_open(const struct file_link *link)
{
	return open(path_of(link).text, O_PATH | O_CLOEXEC);
}

bool file_link_is_writable(const struct file_link *link)
{
	struct stat st;

	return lstat(path_of(link).text, &st) == 0 && st.st_mode & S_IWUSR;
}
