#include "ledger/fs_reading.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/paths.h"

struct reading_job {
	struct worker_job job;
	const struct calls *calls;
	int host_fd;
	char *path;
	struct fs_reading reading;
	int result;
};

/* By the driver's name: an ext2 mount has ext4's magic, but may have a driver without our hooks. */
bool fs_reading_hooks(const struct fs_reading *reading, enum object_kind *kind)
{
	const char *type = reading->probe.type;

	*kind = streq(type, "xfs") ? OBJECT_XFS : OBJECT_EXT4;
	return *kind == OBJECT_XFS || streq(type, "ext4") || streq(type, "ext3");
}

/* The path is opened anew each time: a descriptor that we kept would block an unmount. */
static int take(const struct calls *calls, int host_fd, const char *path, enum probe_user user,
		bool may_wait, struct fs_reading *reading)
{
	AUTO(close_fd)
	int fd = may_wait ? path_open_on_host(host_fd, path, O_PATH | O_DIRECTORY)
			  : path_open_cached(host_fd, path);
	struct fs_reading now = {};
	int r = fd < 0 ? fd : call_identify(calls, fd, user, &now.probe);
	enum object_kind kind;

	if (r < 0)
		return r;
	/* ext4 and XFS answer statfs from memory. */
	if (!may_wait && !fs_reading_hooks(&now, &kind))
		return -EAGAIN;
	if (now.probe.identity == reading->probe.identity)
		now.usage = reading->usage;
	r = fs_usage_read(fd, &now.usage);
	if (r == 0)
		*reading = now;
	return r;
}

int fs_reading_take(const struct calls *calls, int host_fd, const char *path, bool may_wait,
		    struct fs_reading *reading)
{
	return take(calls, host_fd, path, PROBE_LOOP, may_wait, reading);
}

static bool reading_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct reading_job *slow = (struct reading_job *)job;

	(void)deadline_ms;
	slow->result =
		take(slow->calls, slow->host_fd, slow->path, PROBE_WORKER, true, &slow->reading);
	return true;
}

static void reading_free(struct worker_job *job)
{
	free(((struct reading_job *)job)->path);
	free(job);
}

struct worker_job *fs_reading_job(const struct calls *calls, int host_fd, const char *path,
				  const struct fs_reading *last)
{
	static const struct worker_job_type type = { .step = reading_step, .free = reading_free };
	struct reading_job *slow = xcalloc(1, sizeof(*slow));

	*slow = (struct reading_job){ { .type = &type }, calls, host_fd, xstrdup(path), *last, 0 };
	return &slow->job;
}

int fs_reading_result(const struct worker_job *job, struct fs_reading *reading)
{
	const struct reading_job *slow = (const struct reading_job *)job;

	*reading = slow->reading;
	return slow->result;
}
