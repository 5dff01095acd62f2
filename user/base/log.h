/*
 * One line per message, on standard error. Safe from any thread. Whatever bytes a message holds,
 * it stays one line and cannot act on a terminal, so names may be logged as they are.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/util.h"

enum log_level {
	LOG_LEVEL_DEBUG,
	LOG_LEVEL_INFO,
	LOG_LEVEL_WARN,
	LOG_LEVEL_ERROR,
};

enum log_format {
	LOG_FORMAT_TEXT,
	LOG_FORMAT_JSON,
};

/* Call it before any thread starts. Until then: text, from LOG_LEVEL_INFO up. */
void log_configure(enum log_level level, enum log_format format);

/*
 * From start to stop no message waits for standard error; see log_queue.h. Stop gives it a few
 * seconds to take what is left. Call each while no other thread logs.
 */
int log_background_start(struct error *error);
void log_background_stop(void);

/* Why the command ends. As text it is "nodetally: " and the error, with no time or level. */
void log_fatal(const struct error *error);

void log_write(enum log_level level, const char *format, ...) PRINTF(2, 3);

/* As JSON the line also has the members of `fields`. As text it has the message alone. */
void log_fields(enum log_level level, json_t *fields, const char *message);

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...)  log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...)  log_write(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
