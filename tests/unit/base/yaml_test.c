#include "check.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/yaml.h"

#define BYTES(literal) literal, sizeof(literal) - 1

struct yaml_case {
	const char *name;
	const char *text;
	size_t size;
	const char *want; /* the documents as JSON with ' for ", or the start of the error */
};

static const struct yaml_case readable[] = {
	{ "an empty file", BYTES(""), "[]" },
	{ "empty documents are left out", BYTES("---\n# no\n---\na: 1\n...\n---\nb: 2\n---\n"),
	  "[{'a':1},{'b':2}]" },
	{ "bare scalars", BYTES("[1, -2, ~, true, False, no, '3', !!str 4, !!int '5']"),
	  "[[1,-2,null,true,false,'no','3','4',5]]" },
	{ "other numbers keep their text", BYTES("[0.10, 1e3, 010, +1, 99999999999999999999]"),
	  "[['0.10','1e3','010','+1','99999999999999999999']]" },
	{ "keys of other types", BYTES("{1: a, true: b}"), "[{'1':'a','true':'b'}]" },
	{ "aliases", BYTES("a: &x [1]\nb: *x\nc: &x 2\nd: *x"), "[{'a':[1],'b':[1],'c':2,'d':2}]" },
	{ "own keys beat merged ones", BYTES("- &x {a: 1, b: 1}\n- {b: 2, <<: *x}"),
	  "[[{'a':1,'b':1},{'a':1,'b':2}]]" },
	{ "also those before them", BYTES("{<<: {a: 1}, a: 2}"), "[{'a':2}]" },
	{ "the first merge wins", BYTES("<<: [{a: 1}, {a: 2, b: 2}]"), "[{'a':1,'b':2}]" },
	{ "a quoted << is a key", BYTES("'<<': 1"), "[{'<<':1}]" },
	{ "CRLF", BYTES("a: |\r\n  x\r\n  y\r\nb: 1 # c\r\n"), "[{'a':'x\\ny\\n','b':1}]" },
	{ "a byte order mark", BYTES("\xef\xbb\xbf---\na: 1\nb: 2"), "[{'a':1,'b':2}]" },
	{ "UTF-16LE", BYTES("\xff\xfex\0:\0 \0\xe9\0\x3d\xd8\x00\xde"),
	  "[{'x':'\\u00E9\\uD83D\\uDE00'}]" },
	{ "UTF-16BE", BYTES("\xfe\xff\0x\0:\0 \0y"), "[{'x':'y'}]" },
	{ "JSON with tabs", BYTES("{\n\t\"a\":[1,2.5],\t\"b\":null\n}"),
	  "[{'a':[1,'2.5'],'b':null}]" },
	{ "JSON escapes", BYTES("{\"a\": \"\xf0\x9f\x98\x80\\/\\u0085\\b\"}"),
	  "[{'a':'\\uD83D\\uDE00/\\u0085\\b'}]" },
	{ "JSON objects in a row", BYTES("{\"a\":1}\n{\"a\":\n{}}\n"), "[{'a':1},{'a':{}}]" },
	{ "with no line end between them", BYTES("{\"a\":1}{\"b\":2} {}\n {}"),
	  "[{'a':1},{'b':2},{},{}]" },
	{ "or with YAML's own separators", BYTES("{a: 1}\n---\n{b: 2}\n...\n---\nc: 3"),
	  "[{'a':1},{'b':2},{'c':3}]" },
	{ "flow YAML that is not JSON", BYTES("{a: 'x\"y', b: \"\\x41\"}"),
	  "[{'a':'x\\'y','b':'A'}]" },
};

static const struct yaml_case as_kubectl[] = {
	{ "the last key wins, whole", BYTES("a: {x: 1}\nb: 2\na: {y: 3}"),
	  "[{'a':{'y':3},'b':2}]" },
	{ "in JSON too", BYTES("{\"a\": 1, \"a\": null}"), "[{'a':null}]" },
	{ "a merge beats the keys before it", BYTES("{a: 1, <<: {a: 2, b: 2}, b: 3}"),
	  "[{'a':2,'b':3}]" },
	{ "and an earlier merge", BYTES("{<<: {a: 1}, <<: [{a: 2}, {a: 3}]}"), "[{'a':2}]" },
};

static const struct yaml_case unreadable[] = {
	{ "a tab", BYTES("a:\n\tb: 1\n"),
	  "f:2: found character that cannot start any token; indent with spaces" },
	{ "an open quote", BYTES("a: 1\nb: \"x\nc: 2\n"),
	  "f:4: found unexpected end of stream while scanning a quoted scalar that starts on line 2" },
	{ "a slip after joined JSON", BYTES("{}{\n\"a\":1,\n\"a\":2}"),
	  "f:3: \"a\" is already set" },
	{ "a key twice", BYTES("a: 1\nb: 2\na: 3\n"), "f:3: \"a\" is already set on line 1" },
	{ "a key with an escape", BYTES("\"\\e\": 1\n\"\\e\": 2"), "f:2: \"\\x1b\" is already" },
	{ "a template", BYTES("a: 1\nb: {{ .Values.b }}\n"),
	  "f:2: a key must be text; if this is a template" },
	{ "an unknown alias", BYTES("a: &x 1\n---\nb: *x\n"), "f:3: *x has no complete anchor" },
	{ "an alias to itself", BYTES("a: &x [*x]"), "f:1: *x has no complete anchor" },
	{ "merging a scalar", BYTES("a:\n  <<: 1"), "f:2: \"<<\" takes a mapping" },
	{ "Latin-1", BYTES("a: 1\n# caf\xe9 au lait\n"),
	  "f:2: invalid trailing UTF-8 octet; save" },
	{ "a NUL byte", BYTES("a: 1\nb: \0"), "f:2: control characters are not allowed; save" },
	{ "an escaped NUL", BYTES("a: \"x\\0\""), "f:1: a string holds a NUL" },
	{ "half a surrogate pair", BYTES("\xff\xfex\0\n\0\x3d\xd8x\0"),
	  "f:2: expected low surrogate area; save" },
	{ "UTF-16 with no mark", BYTES("x\0:\0 \0y\0"), "or in UTF-16 with a byte order mark" },
	{ "a mark from a joined file", BYTES("\xef\xbb\xbfx:\n\xef\xbb\xbfy: 2"),
	  "f:2: a byte order mark inside the file" },
	{ "also in UTF-16", BYTES("\xff\xfex\0:\0\n\0\xff\xfey\0:\0"),
	  "f:2: a byte order mark inside the file" },
	{ "a surrogate pair in escapes", BYTES("{\"a\":\n\"\\ud83d\\ude00\"}"),
	  "f:2: found invalid Unicode character escape code; write the character itself" },
	{ "a colon on the next line", BYTES("{\"a\"\n: 1}"),
	  "a key needs its colon on the same line" },
	{ "a key after the last brace", BYTES("{a: 1}\nb: 2"),
	  "f:2: did not find expected <document start>" },
	{ "text after the last key", BYTES("  a: 1\nb: 2"),
	  "f:2: did not find expected <document start>" },
};

static void assert_read(const struct yaml_case *row, enum yaml_dialect dialect)
{
	AUTO(yaml_file_free) struct yaml_file *file = NULL;
	AUTO(free_memory) char *json = NULL;
	struct error error;

	if (yaml_file_parse("f", row->text, row->size, dialect, &file, &error) < 0)
		fail_msg("%s", error.text);
	json = json_dumps(yaml_file_documents(file),
			  JSON_COMPACT | JSON_SORT_KEYS | JSON_ENSURE_ASCII);
	for (char *quote = json; (quote = strchr(quote, '"'));)
		*quote = '\'';
	assert_string_equal(json, row->want);
}

static void check_readable(void **state)
{
	assert_read(*state, YAML_STRICT);
}

static void check_as_kubectl(void **state)
{
	assert_read(*state, YAML_KUBECTL);
}

static void assert_refused(const char *text, size_t size, const char *want)
{
	struct yaml_file *file = NULL;
	struct error error;

	assert_true(yaml_file_parse("f", text, size, YAML_STRICT, &file, &error) < 0);
	assert_null(file);
	if (!strstr(error.text, want))
		fail_msg("got: %s", error.text);
}

static void check_unreadable(void **state)
{
	const struct yaml_case *row = *state;

	assert_refused(row->text, row->size, row->want);
}

static void lines_are_remembered(void **state)
{
	static const char text[] =
		"# 1\r\nbase: &b\r\n  x: '1'\r\nlist:\r\n\r\n- true\r\n- <<: *b\r\n  y: 2";
	AUTO(yaml_file_free) struct yaml_file *file = NULL;
	json_t *root, *list, *merged;
	struct error error;

	(void)state;
	assert_int_equal(yaml_file_parse("f", BYTES(text), YAML_KUBECTL, &file, &error), 0);
	root = json_array_get(yaml_file_documents(file), 0);
	list = json_object_get(root, "list");
	merged = json_array_get(list, 1);
	assert_int_equal(yaml_key_line(file, root, "list"), 4);
	assert_int_equal(yaml_item_line(file, list, 0), 6);
	assert_int_equal(yaml_item_line(file, list, 1), 7);
	assert_int_equal(yaml_key_line(file, merged, "x"), 3);
	assert_int_equal(yaml_key_line(file, merged, "missing"), 7);
	assert_false(yaml_is_bare(file, merged, "x"));
	assert_true(yaml_is_bare(file, merged, "y"));
}

static void repeat(struct buffer *text, const char *part, size_t times)
{
	while (times--)
		buffer_puts(text, part);
}

static void nesting_is_limited_also_through_aliases(void **state)
{
	AUTO(buffer_free) struct buffer text = { 0 };
	AUTO(yaml_file_free) struct yaml_file *file = NULL;
	struct error error;

	(void)state;
	buffer_puts(&text, "a: &a ");
	repeat(&text, "[", YAML_MAX_DEPTH - 1);
	repeat(&text, "]", YAML_MAX_DEPTH - 1);
	assert_int_equal(yaml_file_parse("f", text.data, text.length, YAML_STRICT, &file, &error),
			 0);
	buffer_puts(&text, "\nb: [*a]");
	assert_refused(text.data, text.length, "f:2: nested more than 100 levels");

	buffer_truncate(&text, 0);
	repeat(&text, "[", 100000);
	assert_refused(text.data, text.length, "f:1: nested more than 100 levels");
}

static void alias_expansion_is_limited(void **state)
{
	AUTO(buffer_free) struct buffer text = { 0 };

	(void)state;
	buffer_puts(&text, "- &a0 []\n");
	for (int i = 0; i < 40; i++)
		buffer_printf(&text, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
	assert_refused(text.data, text.length, "more than 250000 values");

	buffer_truncate(&text, 0);
	buffer_puts(&text, "- &a ");
	repeat(&text, "x", 100000);
	repeat(&text, "\n- *a", 200);
	assert_refused(text.data, text.length, "aliases or tags expand to more than 16 MiB");
}

static void tag_directives_are_limited_in_either_encoding(void **state)
{
	AUTO(buffer_free) struct buffer text = { 0 }, wide = { 0 };

	(void)state;
	for (int i = 0; i < 101; i++)
		buffer_printf(&text, "%%TAG !a%d! x\n", i);
	assert_refused(text.data, text.length, "f:101: more than 100 %TAG directives");

	buffer_puts(&wide, "\xff\xfe");
	for (const char *at = text.data; *at; at++)
		buffer_append(&wide, (char[]){ *at, 0 }, 2);
	assert_refused(wide.data, wide.length, "f:101: more than 100 %TAG directives");
}

static void an_endless_file_is_refused(void **state)
{
	struct yaml_file *file = NULL;
	struct error error;

	(void)state;
	assert_int_equal(yaml_file_read("/dev/zero", YAML_STRICT, &file, &error), -EFBIG);
	assert_string_equal(error.text, "/dev/zero: larger than the limit of 16 MiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_are_remembered),
		cmocka_unit_test(nesting_is_limited_also_through_aliases),
		cmocka_unit_test(alias_expansion_is_limited),
		cmocka_unit_test(tag_directives_are_limited_in_either_encoding),
		cmocka_unit_test(an_endless_file_is_refused),
	};

	return RUN_TABLE(readable, check_readable) | RUN_TABLE(as_kubectl, check_as_kubectl) |
	       RUN_TABLE(unreadable, check_unreadable) | cmocka_run_group_tests(tests, NULL, NULL);
}
