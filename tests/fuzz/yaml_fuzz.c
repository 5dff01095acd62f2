/* A refusal names a line, and whatever is accepted reads back the same from its JSON form. */
#include "fuzz.h"

#include "base/cleanup.h"
#include "base/yaml.h"

/* libyaml takes no longer key, and JSON spells a character in up to six. */
#define MAX_KEY 100

/* JSON may hold these as they are, where YAML forbids them or takes them for line ends. */
static bool needs_escapes(const char *json)
{
	for (const unsigned char *at = (const unsigned char *)json; *at; at++)
		if (*at == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0) ||
		    (at[0] == 0xe2 && at[1] == 0x80 && (at[2] & 0xfe) == 0xa8) ||
		    (at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe))
			return true;
	return false;
}

/* Returns whether the value is within what JSON can carry to us. */
static bool check_lines(const struct yaml_file *file, json_t *json, size_t size)
{
	bool plain = true;
	const char *key;
	json_t *value;
	size_t i;

	json_array_foreach(json, i, value) {
		assert(yaml_item_line(file, json, i) <= size + 1);
		plain &= check_lines(file, value, size);
	}
	json_object_foreach(json, key, value) {
		assert(yaml_key_line(file, json, key) <= size + 1);
		plain &= check_lines(file, value, size) && strlen(key) <= MAX_KEY;
	}
	return plain;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(yaml_file_free) struct yaml_file *file = NULL;
	AUTO(yaml_file_free) struct yaml_file *again = NULL;
	AUTO(free_memory) char *json = NULL;
	enum yaml_dialect dialect = size % 2 ? YAML_KUBECTL : YAML_STRICT;
	struct error error;
	json_t *first;

	if (yaml_file_parse("f", data, size, dialect, &file, &error) < 0) {
		assert(skip_prefix(error.text, "f:") && error.text[2] >= '1' &&
		       error.text[2] <= '9');
		assert(!strpbrk(error.text, "\n\033"));
		return 0;
	}
	first = json_array_get(yaml_file_documents(file), 0);
	json = json_dumps(first, JSON_COMPACT);
	if (json && strlen(json) <= YAML_MAX_BYTES && check_lines(file, first, size) &&
	    !needs_escapes(json)) {
		assert(yaml_file_parse("f", json, strlen(json), dialect, &again, &error) == 0);
		assert(json_equal(first, json_array_get(yaml_file_documents(again), 0)));
	}
	return 0;
}
