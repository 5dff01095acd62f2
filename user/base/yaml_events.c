#include "base/yaml_events.h"

#include <ctype.h>
#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define MAX_TAG_DIRECTIVES 100

static unsigned line_at(const struct yaml_events *events, const char *place)
{
	unsigned line = 1;

	for (const char *at = events->bytes; at < place; at++)
		line += *at == '\n';
	return line;
}

/* The usual reasons for a syntax error, which libyaml's own words do not give away. */
static void add_hint(struct yaml_events *events, bool after_lone_key)
{
	AUTO(free_memory) char *text = xstrndup(events->bytes, events->size);
	struct error hint = { "" };
	const char *line = "";
	char *rest = text;

	for (unsigned at = 1; at <= events->fault_line; at++) {
		line = strsep(&rest, "\n") ?: "";
		/* libyaml takes these two for plain text, and stumbles a line or two later. */
		if (at + 2 < events->fault_line)
			continue;
		if (strstr(line, "\xc2\xa0"))
			error_set(&hint, 0,
				  "; line %u has a no-break space, which must be a plain one", at);
		else if (skip_prefix(line + strspn(line, " \t"), "//"))
			error_set(&hint, 0, "; line %u has a // comment, use #", at);
	}
	if (strstr(events->fault.text, "invalid Unicode character escape"))
		error_set(&hint, 0,
			  "; write the character itself and not a surrogate pair, as 'jq .' does");
	else if (line[strspn(line, " ")] == '\t')
		error_set(&hint, 0, "; indent with spaces, not tabs");
	else if (strstr(line, "{{"))
		error_set(&hint, 0, "; if this is a template, render it first");
	else if (skip_prefix(line, "```"))
		error_set(&hint, 0, "; remove the Markdown fence");
	else if (strchr(line, '*') && strstr(events->fault.text, "expected alphabetic"))
		error_set(&hint, 0, "; put a value that starts with * in quotes");
	else if (after_lone_key && strstr(events->fault.text, "expected ',' or '}'"))
		error_set(&hint, 0,
			  "; a key needs its colon on the same line, within 1024 characters");
	error_set(&events->fault, 0, "%s%s", events->fault.text, hint.text);
}

/*
 * kubectl and jq print JSON values in a row, with no "---" between them. libyaml has no option for
 * that, so it is put back into the state in which it awaits a file's first document.
 */
static void allow_next_json(yaml_parser_t *parser)
{
	if (parser->token_available &&
	    (parser->tokens.head->type == YAML_FLOW_MAPPING_START_TOKEN ||
	     parser->tokens.head->type == YAML_FLOW_SEQUENCE_START_TOKEN))
		parser->state = YAML_PARSE_IMPLICIT_DOCUMENT_START_STATE;
}

int yaml_events_next(struct yaml_events *events)
{
	const yaml_parser_t *parser = &events->parser;
	const yaml_event_t *last = &events->current;
	/* libyaml makes up an empty value for a key whose colon it has not found. */
	bool after_lone_key =
		last->type == YAML_SCALAR_EVENT && last->start_mark.index == last->end_mark.index;

	if (last->type == YAML_DOCUMENT_END_EVENT)
		allow_next_json(&events->parser);
	yaml_event_delete(&events->current);
	if (yaml_parser_parse(&events->parser, &events->current))
		return 0;
	if (parser->error == YAML_READER_ERROR) {
		events->fault_line =
			line_at(events, events->bytes + MIN(parser->problem_offset, events->size));
		return error_set(
			&events->fault, -EINVAL,
			"%s; save the file as plain text in UTF-8, or in UTF-16 with a byte order mark",
			parser->problem);
	}
	events->fault_line = (unsigned)parser->problem_mark.line + 1;
	if (parser->context && parser->context_mark.line != parser->problem_mark.line)
		error_set(&events->fault, 0, "%s %s that starts on line %zu", parser->problem,
			  parser->context, parser->context_mark.line + 1);
	else
		error_set(&events->fault, 0, "%s", parser->problem ?: "out of memory");
	add_hint(events, after_lone_key);
	return -EINVAL;
}

/* Whether more than `limit` lines start with `sign`. Sets `fault_line` to the first too many. */
static bool starts_many_lines(struct yaml_events *events, const char *sign, size_t length,
			      unsigned limit)
{
	const char *end = events->bytes + events->size;

	for (const char *at = events->bytes; (at = memmem(at, (size_t)(end - at), sign, length));
	     at++) {
		/* A line may also end in CR, or in one of Unicode's separators. */
		if ((at == events->bytes || !isprint((unsigned char)at[-1])) && limit-- == 0) {
			events->fault_line = line_at(events, at);
			return true;
		}
	}
	return false;
}

int yaml_events_open(struct yaml_events *events, const void *bytes, size_t size)
{
	const char *mark =
		memmem(bytes, size, "\n\xef\xbb\xbf", 4) ?: memmem(bytes, size, "\n\0\xff\xfe", 4);

	*events = (struct yaml_events){ .bytes = bytes, .size = size, .fault_line = 1 };
	/* libyaml takes it for an indent, which can put a key into the wrong mapping. */
	if (mark) {
		events->fault_line = line_at(events, mark + 1);
		return error_set(
			&events->fault, -EINVAL,
			"a byte order mark inside the file, as joined files have; remove it");
	}
	/*
	 * libyaml compares each directive with all before it, and gives no event until it has read
	 * the last. The second spelling is that of UTF-16, in either byte order.
	 */
	if (starts_many_lines(events, "%TAG", 4, MAX_TAG_DIRECTIVES) ||
	    starts_many_lines(events, "%\0T\0A\0G", 7, MAX_TAG_DIRECTIVES))
		return error_set(&events->fault, -EINVAL, "more than %d %%TAG directives",
				 MAX_TAG_DIRECTIVES);
	if (!yaml_parser_initialize(&events->parser))
		return error_set(&events->fault, -ENOMEM, "out of memory");
	yaml_parser_set_input_string(&events->parser, bytes, size);
	return 0;
}

void yaml_events_close(struct yaml_events *events)
{
	yaml_event_delete(&events->current);
	yaml_parser_delete(&events->parser);
}
