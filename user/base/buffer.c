#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* Makes room for `extra` more bytes and the NUL. */
static void reserve(struct buffer *buffer, size_t extra)
{
	size_t needed = buffer->length + extra + 1;

	if (buffer->data && needed <= buffer->capacity)
		return;
	buffer->capacity = MAX(needed, 2 * buffer->capacity + 64);
	buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
	reserve(buffer, length);
	if (length)
		memcpy(buffer->data + buffer->length, bytes, length);
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_putc(struct buffer *buffer, char byte)
{
	buffer_append(buffer, &byte, 1);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
	size_t wanted = 0;

	for (;;) {
		va_list copy;
		size_t room;
		int length;

		reserve(buffer, wanted);
		room = buffer->capacity - buffer->length;
		va_copy(copy, args);
		length = vsnprintf(buffer->data + buffer->length, room, format, copy);
		va_end(copy);
		wanted = (size_t)MAX(length, 0);
		if (wanted < room)
			break;
	}
	buffer->length += wanted;
	buffer->data[buffer->length] = '\0';
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buffer_vprintf(buffer, format, args);
	va_end(args);
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
	if (length >= buffer->length)
		return;
	buffer->length = length;
	buffer->data[length] = '\0';
}

char *buffer_take(struct buffer *buffer)
{
	char *text = buffer->data ? buffer->data : xstrdup("");

	*buffer = (struct buffer){ 0 };
	return text;
}

int buffer_read_fd(struct buffer *buffer, int fd, size_t limit)
{
	char chunk[16384];
	size_t total = 0;

	for (;;) {
		ssize_t got = read(fd, chunk, sizeof(chunk));

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return -errno;
		total += (size_t)got;
		if (total > limit)
			return -EFBIG;
		buffer_append(buffer, chunk, (size_t)got);
		if (got == 0)
			return 0;
	}
}

int buffer_read_file(struct buffer *buffer, const char *path, size_t limit)
{
	AUTO(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : buffer_read_fd(buffer, fd, limit);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
