/* A growing run of bytes. Start from { 0 }. After any append, `data` also ends in a NUL. */
#pragma once

#include <stddef.h>

#include "base/util.h"

struct buffer {
	char *data;
	size_t length;
	size_t capacity;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char byte);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);

/* The contents as a string; "" while nothing has been appended. */
const char *buffer_text(const struct buffer *buffer);

/* Keeps the first `length` bytes, and the memory. */
void buffer_truncate(struct buffer *buffer, size_t length);

/* Hands the string to the caller, who frees it, and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer) __attribute__((returns_nonnull));

/* Appends all that `fd` has. Returns 0 or -errno: -EFBIG if that is more than `limit` bytes. */
int buffer_read_fd(struct buffer *buffer, int fd, size_t limit);
int buffer_read_file(struct buffer *buffer, const char *path, size_t limit);

/* Fits AUTO(). */
void buffer_free(struct buffer *buffer);
