#include "serve/gzip.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <zlib.h>

#include "base/alloc.h"

/* `parameters` is what follows the name of a coding, up to the end of the header. */
static bool has_zero_weight(const char *parameters)
{
	parameters += strspn(parameters, " \t;");
	if (strncasecmp(parameters, "q=0", 3) != 0)
		return false;
	parameters += 3 + strspn(parameters + 3, ".0");
	return *parameters < '1' || *parameters > '9';
}

bool gzip_accepted(const char *header)
{
	for (const char *item = header; item && *item; item += strcspn(item, ",")) {
		size_t length;

		item += strspn(item, ", \t");
		length = strcspn(item, ",; \t");
		if (length == 4 && strncasecmp(item, "gzip", length) == 0)
			return !has_zero_weight(item + length);
	}
	return false;
}

int gzip_compress(struct buffer *buffer)
{
	const int gzip_format = MAX_WBITS + 16, memory_level = 8;
	z_stream stream = { .next_in = (Bytef *)buffer->data, .avail_in = (uInt)buffer->length };
	char *packed;

	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_format, memory_level,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	/* With this much room, one call finishes the stream. */
	stream.avail_out = (uInt)deflateBound(&stream, buffer->length);
	packed = xreallocarray(NULL, stream.avail_out, 1);
	stream.next_out = (Bytef *)packed;
	deflate(&stream, Z_FINISH);
	deflateEnd(&stream);

	buffer_free(buffer);
	buffer_append(buffer, packed, stream.total_out);
	free(packed);
	return 0;
}
