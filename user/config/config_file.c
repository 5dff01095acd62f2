#include "config/config_file.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/yaml.h"
#include "config/option_table.h"

/* A tenth of this holds every key with its comment. Parsed, it takes up to 150 times its size. */
#define FILE_MAX_BYTES (128 << 10)

/* Far above any real value. Without it, aliases could repeat a long string 250,000 times. */
#define VALUE_MAX_BYTES (64 << 10)

static int append_scalar(struct buffer *out, const json_t *value, struct error *error)
{
	AUTO(free_memory) char *text = yaml_to_text(value);
	const char *trimmed = text ? text_trim(text) : NULL;

	if (!trimmed)
		return error_set(error, -EINVAL,
				 "an entry is empty or nested; write a plain value there");
	if (out->length + strlen(trimmed) > VALUE_MAX_BYTES)
		return error_set(error, -EINVAL, "the value is too long; keep it under %d bytes",
				 VALUE_MAX_BYTES);
	buffer_puts(out, trimmed);
	return 0;
}

/* The value as it would be written after the flag. */
static int value_to_text(const struct option_spec *spec, json_t *value, struct buffer *out,
			 struct error *error)
{
	const char *key;
	json_t *item;
	size_t index;
	int r = 0;

	if (json_is_array(value) && spec->is_list) {
		json_array_foreach(value, index, item) {
			buffer_puts(out, index ? "," : "");
			r = r ?: append_scalar(out, item, error);
		}
		return r;
	}
	if (json_is_object(value) && spec->pair) {
		json_object_foreach(value, key, item) {
			buffer_printf(out, "%s%s%c", out->length ? "," : "", key, spec->pair);
			r = r ?: append_scalar(out, item, error);
		}
		return r;
	}
	if (json_is_array(value) || json_is_object(value))
		return error_set(error, -EINVAL, "a %s will not do; write %s",
				 json_is_array(value) ? "list" : "mapping",
				 spec->is_list ? "a list" : "a single value");
	return append_scalar(out, value, error);
}

static int apply_key(const struct yaml_file *file, json_t *root, const char *key,
		     struct options *options, struct error *error)
{
	unsigned line = yaml_key_line(file, root, key);
	AUTO(buffer_free) struct buffer text = { 0 };
	json_t *value = json_object_get(root, key);
	size_t distance;
	const struct option_spec *spec = option_nearest(key, FOR_RUN, &distance);
	struct error cause;

	if (!option_is_key(spec))
		return yaml_error(file, line, error,
				  "unknown key '%.100s'; a file cannot name another, so remove it",
				  key);
	if (!streq(spec->name, key))
		return yaml_error(file, line, error, "unknown key '%.100s'; did you mean '%s'?",
				  key, spec->name);
	if (json_is_null(value))
		return spec->null_is_empty ? option_apply(spec, "", options, error) : 0;
	if (value_to_text(spec, value, &text, &cause) < 0 ||
	    option_apply(spec, buffer_text(&text), options, &cause) < 0)
		return yaml_error(file, line, error, "%s: %s", key, cause.text);
	return 0;
}

static int apply_document(const struct yaml_file *file, struct options *options,
			  struct error *error)
{
	json_t *documents = yaml_file_documents(file);
	json_t *root = json_array_get(documents, 0), *value;
	const char *key;

	if (json_array_size(documents) > 1)
		return yaml_error(file, yaml_item_line(file, documents, 1), error,
				  "a second document starts here; put all keys in one");
	if (root && !json_is_object(root))
		return yaml_error(file, yaml_item_line(file, documents, 0), error,
				  "this is not a mapping; write one 'key: value' a line");
	json_object_foreach(root, key, value) {
		int r = apply_key(file, root, key, options, error);

		if (r < 0)
			return r;
	}
	return 0;
}

int config_file_apply(const char *path, struct options *options, struct error *error)
{
	AUTO(buffer_free) struct buffer bytes = { 0 };
	AUTO(yaml_file_free) struct yaml_file *file = NULL;
	int r = buffer_read_file(&bytes, path, FILE_MAX_BYTES);

	if (r == -EFBIG)
		return error_set(
			error, r,
			"%s is larger than the limit of %d KiB; check that --config names the right file",
			path, FILE_MAX_BYTES >> 10);
	if (r < 0)
		return error_set(error, r, "cannot read %s: %s; check --config", path,
				 strerror(-r));
	return yaml_file_parse(path, buffer_text(&bytes), bytes.length, YAML_STRICT, &file, error)
		       ?: apply_document(file, options, error);
}
