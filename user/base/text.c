#include "base/text.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#define REPLACEMENT_CHARACTER 0xfffd

size_t text_decode(const char *text, uint32_t *character)
{
	static const uint32_t shortest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t value = bytes[0] & (0x7fU >> length);

	if (bytes[0] < 0x80) {
		*character = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3fU);
	}
	if (value < shortest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return length;
}

/* Copies `text`, writing `mark` and two hex digits for each byte that is stray or unwanted. */
static void append_escaped(struct buffer *out, const char *text, bool (*unwanted)(uint32_t),
			   const char *mark)
{
	const char *kept = text;

	while (*text) {
		uint32_t character;
		size_t length = text_decode(text, &character);

		if (length && !unwanted(character)) {
			text += length;
			continue;
		}
		/* The other bytes of an unwanted character are stray without this one. */
		buffer_append(out, kept, (size_t)(text - kept));
		buffer_printf(out, "%s%02x", mark, (unsigned char)*text);
		kept = ++text;
	}
	buffer_puts(out, kept);
}

static bool is_replacement(uint32_t character)
{
	return character == REPLACEMENT_CHARACTER;
}

static bool is_active(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character <= 0x9f) || character == 0x61c ||
	       character == 0x200e || character == 0x200f ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

void text_append_utf8(struct buffer *out, const char *text)
{
	append_escaped(out, text, is_replacement, "\xef\xbf\xbd");
}

void text_append_printable(struct buffer *out, const char *text)
{
	append_escaped(out, text, is_active, "\\x");
}

char *text_to_utf8(const char *text)
{
	struct buffer out = { 0 };

	text_append_utf8(&out, text);
	return buffer_take(&out);
}

char *text_to_printable(const char *text)
{
	struct buffer out = { 0 };

	text_append_printable(&out, text);
	return buffer_take(&out);
}

char *text_vformat_printable(const char *format, va_list args)
{
	AUTO(buffer_free) struct buffer text = { 0 };

	buffer_vprintf(&text, format, args);
	return text_to_printable(buffer_text(&text));
}

size_t text_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	AUTO(free_memory) size_t *row = xcalloc(length + 1, sizeof(*row));

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t substituted = diagonal + (*a != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(substituted, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}
