#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/log_queue.h"
#include "base/text.h"
#include "base/utc.h"

#define MESSAGE_MAX    4096
#define STOP_TIMEOUT_S 5

/* The only process-wide state. The settings change only while no other thread logs. */
static struct log_queue queue;
static struct {
	enum log_level level;
	enum log_format format;
	bool queued;
} settings = { LOG_LEVEL_INFO, LOG_FORMAT_TEXT, false };

void log_configure(enum log_level level, enum log_format format)
{
	settings.level = level;
	settings.format = format;
}

static void append_line(struct buffer *line, struct timespec when, enum log_level level,
			const char *printable, json_t *fields)
{
	static const char *const names[] = { "debug", "info", "warn", "error" };
	const struct utc_text stamp =
		utc_format((uint64_t)when.tv_sec * 1000 + (uint64_t)when.tv_nsec / 1000000);
	AUTO(free_memory) char *text = NULL;
	json_auto_t *json = NULL;

	if (settings.format == LOG_FORMAT_TEXT) {
		buffer_printf(line, "%s %-5s %s\n", stamp.text, names[level], printable);
		return;
	}
	json = json_pack("{ss ss ss}", "time", stamp.text, "level", names[level], "message",
			 printable);
	json_object_update_missing(json, fields);
	/* Unlike the message, fields hold names as they are. */
	text = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15) |
					(fields ? JSON_ENSURE_ASCII : 0));
	buffer_printf(line, "%s\n", text ?: "{}");
}

static void append_gap(struct buffer *line, uint64_t count, struct timespec when)
{
	AUTO(free_memory)
	char *message = xasprintf("dropped %" PRIu64 " log line%s: standard error did not keep up",
				  count, count == 1 ? "" : "s");

	append_line(line, when, MAX(LOG_LEVEL_WARN, settings.level), message, NULL);
}

int log_background_start(struct error *error)
{
	int r = log_queue_start(&queue, STDERR_FILENO, append_gap);

	if (r < 0)
		return error_set(error, r,
				 "cannot start a thread: %s; check the limit on processes",
				 strerror(-r));
	settings.queued = true;
	return 0;
}

void log_background_stop(void)
{
	if (settings.queued && log_queue_stop(&queue, STOP_TIMEOUT_S) == 0)
		settings.queued = false;
}

/* A `bare` line has no time and no level. */
static void emit(enum log_level level, const char *message, json_t *fields, bool bare)
{
	AUTO(free_memory) char *printable = text_to_printable(message);
	AUTO(buffer_free) struct buffer line = { 0 };
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	if (bare)
		buffer_printf(&line, "nodetally: %s\n", printable);
	else
		append_line(&line, now, level, printable, fields);
	if (settings.queued)
		log_queue_push(&queue, &line, now);
	else
		fwrite(line.data, 1, line.length, stderr);
}

void log_write(enum log_level level, const char *format, ...)
{
	int saved_errno = errno;
	char message[MESSAGE_MAX];
	va_list args;

	if (level < settings.level)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	emit(level, message, NULL, false);
	errno = saved_errno;
}

void log_fields(enum log_level level, json_t *fields, const char *message)
{
	if (level >= settings.level)
		emit(level, message, fields, false);
}

void log_fatal(const struct error *error)
{
	emit(LOG_LEVEL_ERROR, error->text, NULL, settings.format == LOG_FORMAT_TEXT);
}
