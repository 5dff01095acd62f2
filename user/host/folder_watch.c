#include "host/folder_watch.h"

#include <errno.h>
#include <sys/inotify.h>

#include "base/alloc.h"
#include "base/cleanup.h"

void folder_watch_close(struct folder_watch *watch)
{
	if (watch->is_open)
		close(watch->fd);
	watch->is_open = false;
}

static void watch_open(struct folder_watch *watch, int dir_fd, const struct stat *st)
{
	AUTO(close_fd) int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	AUTO(free_memory) char *path = xasprintf("/proc/self/fd/%d", dir_fd);

	if (fd >= 0 && inotify_add_watch(fd, path, IN_CREATE | IN_MOVED_TO) >= 0)
		*watch = (struct folder_watch){ true, TAKE_FD(fd), st->st_dev, st->st_ino };
}

/* An event without a name says that the queue overflowed, or that the directory is gone. */
static bool read_names(int fd, void (*visit)(const char *name, void *context), void *context)
{
	char buffer[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
	const struct inotify_event *event;
	ssize_t size;

	while ((size = read(fd, buffer, sizeof(buffer))) > 0) {
		for (char *at = buffer; at < buffer + size; at += sizeof(*event) + event->len) {
			event = (const struct inotify_event *)at;
			if (!event->len)
				return false;
			visit(event->name, context);
		}
	}
	return errno == EAGAIN;
}

bool folder_watch_read(struct folder_watch *watch, int dir_fd, const struct stat *st,
		       void (*visit)(const char *name, void *context), void *context)
{
	if (watch->is_open && watch->dev == st->st_dev && watch->ino == st->st_ino &&
	    read_names(watch->fd, visit, context))
		return true;
	folder_watch_close(watch);
	watch_open(watch, dir_fd, st);
	return false;
}
