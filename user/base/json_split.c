/*
 * The splitter follows JSON's grammar only through the containers whose members it must tell
 * apart, and keeps a frame for each. Any other value is opaque: it is copied or dropped whole,
 * looking only at quotes and brackets. jansson then checks what was copied.
 */
#include "base/json_split.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define MAX_FRAMES    32
#define MAX_KEY_BYTES 1024

enum json_split_state {
	WANT_DOCUMENT,
	WANT_FIRST, /* member or element, or the end of an empty container */
	WANT_KEY,
	IN_KEY,
	WANT_COLON,
	WANT_VALUE,
	IN_STRING,
	IN_SCALAR,
	IN_OPAQUE,
	WANT_COMMA,
};

struct json_frame {
	enum {
		FRAME_OBJECT,
		FRAME_ARRAY,
		FRAME_ITEMS
	} kind;
	const struct json_field *fields;
	bool filled; /* something has been copied, so the next value needs a comma */
};

struct json_split {
	struct json_split_handler handler;
	enum json_split_state state;
	size_t line;
	struct json_frame frames[MAX_FRAMES];
	size_t frame_count;
	struct json_piece document, item;
	struct json_piece *piece; /* of these two, the one that is being gathered */
	struct json_piece *copy;  /* where an opaque value goes: `piece`, or NULL */
	size_t opaque_depth;
	bool escaped;
	char key[MAX_KEY_BYTES + 1]; /* as written, without its quotes */
	size_t key_length;

	/* During json_split_feed(). */
	const char *at, *end;
	struct error *error;
};

enum {
	PLAIN,
	BLANK,
	STRUCTURE
};

static const unsigned char classes[256] = {
	[' '] = BLANK,	   ['\t'] = BLANK,    ['\r'] = BLANK,	 ['\n'] = BLANK,
	['"'] = STRUCTURE, ['{'] = STRUCTURE, ['}'] = STRUCTURE, ['['] = STRUCTURE,
	[']'] = STRUCTURE, [','] = STRUCTURE, [':'] = STRUCTURE,
};

static int class_at(const char *at)
{
	return classes[(unsigned char)*at];
}

static struct json_frame *top(struct json_split *split)
{
	return &split->frames[split->frame_count - 1];
}

static int malformed(struct json_split *split, const char *cause)
{
	return error_set(split->error, -EBADMSG, "not valid JSON: %s", cause);
}

static int emit(struct json_split *split, struct json_piece *piece, int (*take)(void *, json_t *))
{
	const struct json_split_handler *handler = &split->handler;
	json_auto_t *json = NULL;

	if (json_piece_finish(piece, &json))
		return take ? take(handler->context, json) : 0;
	if (handler->skipped)
		return handler->skipped(handler->context, json, piece->why.text);
	return error_set(split->error, -EBADMSG, "an object is %s", piece->why.text);
}

static int end_value(struct json_split *split)
{
	if (split->opaque_depth) {
		split->state = IN_OPAQUE;
		return 0;
	}
	if (!split->frame_count) {
		split->state = WANT_DOCUMENT;
		return emit(split, &split->document, split->handler.document);
	}
	split->state = WANT_COMMA;
	return top(split)->kind == FRAME_ITEMS ? emit(split, &split->item, split->handler.item) : 0;
}

static void open_frame(struct json_split *split, struct json_frame frame)
{
	json_piece_punctuate(split->piece, *split->at++);
	if (frame.kind == FRAME_ITEMS)
		split->piece = &split->item;
	split->frames[split->frame_count++] = frame;
	split->state = WANT_FIRST;
}

static int close_frame(struct json_split *split)
{
	if (top(split)->kind == FRAME_ITEMS)
		split->piece = &split->document;
	json_piece_punctuate(split->piece, *split->at++);
	split->frame_count--;
	return end_value(split);
}

/* Whether the member whose key was just read is wanted, and which of its own members are. */
static bool member_wanted(struct json_split *split, const struct json_field **fields)
{
	const struct json_field *field = top(split)->fields;

	*fields = NULL;
	/* A key with escapes may be another spelling of a wanted one. */
	if (!field || strchr(split->key, '\\'))
		return true;
	while (field->name && !streq(field->name, split->key))
		field++;
	*fields = field->fields;
	return field->name != NULL;
}

static void put_label(struct json_split *split)
{
	struct json_frame *frame = top(split);

	if (frame->filled && frame->kind != FRAME_ITEMS)
		json_piece_punctuate(split->piece, ',');
	frame->filled = true;
	if (frame->kind == FRAME_OBJECT) {
		json_piece_put(split->piece, "\"", 1);
		json_piece_put(split->piece, split->key, split->key_length);
		json_piece_put(split->piece, "\":", 2);
	}
}

static int begin_value(struct json_split *split)
{
	const struct json_field *fields = top(split)->fields;
	bool member = top(split)->kind == FRAME_OBJECT;
	bool wanted = !member || member_wanted(split, &fields);
	bool framed = fields && split->frame_count < MAX_FRAMES;
	char first = *split->at;

	if (first == '}' || first == ']' || first == ',' || first == ':')
		return malformed(split, "a value is missing");
	if (wanted)
		put_label(split);
	split->copy = wanted ? split->piece : NULL;

	if (first == '[' && split->frame_count == 1 && split->handler.item &&
	    streq(split->key, "items"))
		open_frame(split, (struct json_frame){ FRAME_ITEMS, split->handler.fields, false });
	else if (framed && (first == '{' || (first == '[' && member)))
		open_frame(split, (struct json_frame){ first == '{' ? FRAME_OBJECT : FRAME_ARRAY,
						       fields, false });
	else
		split->state = class_at(split->at) == PLAIN ? IN_SCALAR : IN_OPAQUE;
	return 0;
}

static void skip_blanks(struct json_split *split)
{
	while (split->at < split->end && class_at(split->at) == BLANK)
		split->line += *split->at++ == '\n';
}

static int step_grammar(struct json_split *split)
{
	skip_blanks(split);
	if (split->at == split->end)
		return 0;
	if (split->state == WANT_DOCUMENT) {
		const struct json_field *fields =
			split->handler.item ? NULL : split->handler.fields;

		if (*split->at != '{')
			return malformed(split, "expected an object");
		open_frame(split, (struct json_frame){ FRAME_OBJECT, fields, false });
		return 0;
	}
	if (split->state == WANT_VALUE)
		return begin_value(split);
	if (split->state == WANT_KEY) {
		split->key_length = 0;
		split->state = IN_KEY;
		return *split->at++ == '"' ? 0 : malformed(split, "expected a key in quotes");
	}
	if (split->state == WANT_COLON) {
		split->state = WANT_VALUE;
		return *split->at++ == ':' ? 0 : malformed(split, "expected a colon");
	}
	if (*split->at == (top(split)->kind == FRAME_OBJECT ? '}' : ']'))
		return close_frame(split);
	if (split->state == WANT_COMMA && *split->at++ != ',')
		return malformed(split, "expected a comma or a closing bracket");
	split->state = top(split)->kind == FRAME_OBJECT ? WANT_KEY : WANT_VALUE;
	return 0;
}

/* Moves to the closing quote, or to the end of the chunk. */
static int scan_string(struct json_split *split)
{
	const char *at = split->at;
	bool escaped = split->escaped;

	for (; at < split->end && (escaped || *at != '"'); at++) {
		/* JSON forbids these, and so a lost quote is noticed at the end of its line. */
		if ((unsigned char)*at < ' ')
			return malformed(split,
					 "a string has no closing quote, or a control character");
		escaped = !escaped && *at == '\\';
	}
	split->escaped = escaped;
	split->at = at;
	return 0;
}

static int step_key(struct json_split *split)
{
	const char *start = split->at;
	int r = scan_string(split);
	size_t length = (size_t)(split->at - start);

	if (r < 0)
		return r;
	if (length > MAX_KEY_BYTES - split->key_length)
		return error_set(split->error, -EBADMSG, "a field name is longer than %d bytes",
				 MAX_KEY_BYTES);
	memcpy(split->key + split->key_length, start, length);
	split->key_length += length;
	split->key[split->key_length] = '\0';
	if (split->at < split->end) {
		split->at++;
		split->state = WANT_COLON;
	}
	return 0;
}

static int step_string(struct json_split *split)
{
	const char *start = split->at;
	int r = scan_string(split);
	bool closed = split->at < split->end;

	if (r < 0)
		return r;
	split->at += closed;
	json_piece_put(split->copy, start, (size_t)(split->at - start));
	return closed ? end_value(split) : 0;
}

static int step_scalar(struct json_split *split)
{
	const char *start = split->at;

	for (; split->at < split->end && class_at(split->at) == PLAIN; split->at++)
		if (!*split->at) /* jansson can take a NUL for the end of its input */
			return malformed(split, "a NUL byte");
	json_piece_put(split->copy, start, (size_t)(split->at - start));
	if (split->at == split->end)
		return 0;
	if (class_at(split->at) == BLANK) /* or "1 2" would pass for 12 */
		json_piece_put(split->copy, " ", 1);
	return end_value(split);
}

static int step_opaque(struct json_split *split)
{
	for (skip_blanks(split); split->at < split->end; skip_blanks(split)) {
		char mark = *split->at;

		if (class_at(split->at) == PLAIN) {
			split->state = IN_SCALAR;
			return 0;
		}
		split->at++;
		if (mark == '"') {
			json_piece_put(split->copy, "\"", 1);
			split->state = IN_STRING;
			return 0;
		}
		json_piece_punctuate(split->copy, mark);
		if (mark == '{' || mark == '[')
			split->opaque_depth++;
		else if ((mark == '}' || mark == ']') && --split->opaque_depth == 0)
			return end_value(split);
	}
	return 0;
}

int json_split_feed(struct json_split *split, const void *bytes, size_t size, struct error *error)
{
	int r = 0;

	if (!size)
		return 0;
	split->at = bytes;
	split->end = split->at + size;
	split->error = error;
	while (r >= 0 && split->at < split->end) {
		if (split->state == IN_STRING)
			r = step_string(split);
		else if (split->state == IN_OPAQUE)
			r = step_opaque(split);
		else if (split->state == IN_SCALAR)
			r = step_scalar(split);
		else if (split->state == IN_KEY)
			r = step_key(split);
		else
			r = step_grammar(split);
	}
	return MIN(r, 0);
}

int json_split_finish(const struct json_split *split, struct error *error)
{
	if (split->state != WANT_DOCUMENT)
		return error_set(error, -EBADMSG, "the JSON is cut short inside an object");
	return 0;
}

size_t json_split_line(const struct json_split *split)
{
	return split->line;
}

struct json_split *json_split_new(const struct json_split_handler *handler)
{
	struct json_split *split = xcalloc(1, sizeof(*split));

	split->handler = *handler;
	split->line = 1;
	(handler->item ? &split->item : &split->document)->part_depth = handler->part_depth;
	split->piece = &split->document;
	return split;
}

void json_split_free(struct json_split **split)
{
	if (!*split)
		return;
	buffer_free(&(*split)->document.text);
	buffer_free(&(*split)->item.text);
	free(TAKE(*split));
}
