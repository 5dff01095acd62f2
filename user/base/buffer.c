#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
	size_t needed = buffer->length + length + 1;

	if (!buffer->data || needed > buffer->capacity) {
		buffer->capacity = MAX(needed, 2 * buffer->capacity + 64);
		buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
	}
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

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	AUTO(free_memory) char *text = FORMATTED(format);

	buffer_puts(buffer, text);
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
