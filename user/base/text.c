#include "base/text.h"

#include <ctype.h>
#include <unictype.h>
#include <unistr.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"

#define REPLACEMENT_CHARACTER 0xfffd

/* Copies `text`, writing `mark` and two hex digits for each byte that is stray or unwanted. */
static char *escape(const char *text, bool (*unwanted)(ucs4_t), const char *mark)
{
	struct buffer out = { 0 };
	const char *uncopied = text;

	while (*text) {
		ucs4_t character;
		int length = u8_strmbtouc(&character, (const uint8_t *)text);

		if (length > 0 && !unwanted(character)) {
			text += length;
		} else {
			/* The other bytes of an unwanted character are stray without this one. */
			buffer_append(&out, uncopied, (size_t)(text - uncopied));
			buffer_printf(&out, "%s%02x", mark, (unsigned char)*text++);
			uncopied = text;
		}
	}
	buffer_puts(&out, uncopied);
	return buffer_take(&out);
}

static bool is_replacement(ucs4_t character)
{
	return character == REPLACEMENT_CHARACTER;
}

static bool is_unprintable(ucs4_t character)
{
	return !uc_is_print(character) || uc_is_property_bidi_control(character);
}

char *text_to_utf8(const char *text)
{
	return escape(text, is_replacement, "\xef\xbf\xbd");
}

char *text_to_printable(const char *text)
{
	return escape(text, is_unprintable, "\\x");
}

char *text_take_printable(char *text)
{
	AUTO(free_memory) char *taken = text;

	return text_to_printable(taken);
}

char *text_trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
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
