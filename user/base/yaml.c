#include "base/yaml.h"

#include <errno.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/yaml_events.h"

/* Where a value was written, and whether as a scalar without quotes. */
struct yaml_place {
	unsigned line;
	bool bare;
};

struct yaml_file {
	char *name;
	json_t *documents;
	json_t *places;	    /* by place_id(): jansson's values have no room for them */
	json_t *containers; /* all that were made, held so that no address is used twice */
};

struct yaml_loader {
	struct yaml_file *file;
	enum yaml_dialect dialect;
	struct error *error;
	struct yaml_events events;
	json_t *anchors;      /* of this document: from a name to [value, bare] */
	size_t values, bytes; /* so far, with aliases expanded */
};

#define FAIL(loader, line, ...) yaml_error((loader)->file, (line), (loader)->error, __VA_ARGS__)

/* `key` is a member's name or an item's index in decimal. NULL stands for the container itself. */
static char *place_id(const json_t *container, const char *key)
{
	return xasprintf("%p%s%s", (const void *)container, key ? "/" : "", key ?: "");
}

static void place_set(struct yaml_file *file, const json_t *container, const char *key,
		      struct yaml_place place)
{
	AUTO(free_memory) char *id = place_id(container, key);

	json_object_set_new_nocheck(file->places, id, json_integer(2LL * place.line + place.bare));
}

/* That of the container, if it has no such key. */
static struct yaml_place place_get(const struct yaml_file *file, const json_t *container,
				   const char *key)
{
	AUTO(free_memory) char *id = place_id(container, key), *outer = place_id(container, NULL);
	json_int_t packed = json_integer_value(json_object_get(file->places, id)
						       ?: json_object_get(file->places, outer));

	return (struct yaml_place){ (unsigned)MAX(packed / 2, 1), packed % 2 };
}

static unsigned event_line(const struct yaml_loader *loader)
{
	return (unsigned)loader->events.current.start_mark.line + 1;
}

static int next_event(struct yaml_loader *loader)
{
	if (yaml_events_next(&loader->events) < 0)
		return FAIL(loader, loader->events.fault_line, "%s", loader->events.fault.text);
	return 0;
}

/* Counts one value against the limits. A container is part of its own `depth`. */
static int count_value(struct yaml_loader *loader, size_t bytes, unsigned depth)
{
	loader->bytes += bytes;
	if (depth > YAML_MAX_DEPTH)
		return FAIL(loader, event_line(loader), "nested more than %d levels deep",
			    YAML_MAX_DEPTH);
	if (++loader->values > YAML_MAX_VALUES)
		return FAIL(loader, event_line(loader),
			    "more than %d values, counting what aliases expand to",
			    YAML_MAX_VALUES);
	if (loader->bytes > YAML_MAX_BYTES)
		return FAIL(loader, event_line(loader),
			    "aliases or tags expand to more than %d MiB", YAML_MAX_BYTES >> 20);
	return 0;
}

/* An alias shares its anchor's value, but whoever reads the file meets all of that again. */
static int count_expansion(struct yaml_loader *loader, json_t *value, unsigned depth)
{
	const char *key;
	json_t *inner;
	size_t i;
	int r;

	depth += json_is_array(value) || json_is_object(value);
	r = count_value(loader, json_string_length(value), depth);
	json_array_foreach(value, i, inner)
		r = r ?: count_expansion(loader, inner, depth);
	json_object_foreach(value, key, inner)
		r = r ?: count_value(loader, strlen(key), depth) ?: count_expansion(loader, inner, depth);
	return r;
}

static json_t *resolve_bare(const char *text)
{
	char canonical[24];
	long long number;

	if (!*text || streq(text, "~") || streq(text, "null") || streq(text, "Null") ||
	    streq(text, "NULL"))
		return json_null();
	if (streq(text, "true") || streq(text, "True") || streq(text, "TRUE"))
		return json_true();
	if (streq(text, "false") || streq(text, "False") || streq(text, "FALSE"))
		return json_false();
	number = strtoll(text, NULL, 10);
	snprintf(canonical, sizeof(canonical), "%lld", number);
	return streq(text, canonical) ? json_integer(number) : json_string(text);
}

static int load_scalar(struct yaml_loader *loader, json_t **out, bool *bare)
{
	const yaml_event_t *event = &loader->events.current;
	const char *text = (const char *)event->data.scalar.value;
	const char *tag = (const char *)event->data.scalar.tag;

	if (strlen(text) != event->data.scalar.length)
		return FAIL(loader, event_line(loader), "a string holds a NUL character");
	if (tag)
		*bare = streq(tag, YAML_INT_TAG) || streq(tag, YAML_FLOAT_TAG) ||
			streq(tag, YAML_BOOL_TAG) || streq(tag, YAML_NULL_TAG);
	else
		*bare = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
	*out = *bare ? resolve_bare(text) : json_string(text);
	if (!*out)
		return FAIL(loader, event_line(loader), "a string is not valid UTF-8");
	return count_value(loader, event->data.scalar.length, 0);
}

static int load_value(struct yaml_loader *loader, unsigned depth, json_t **out, bool *bare);

static int load_item(struct yaml_loader *loader, unsigned depth, json_t *array)
{
	struct yaml_place place = { .line = event_line(loader) };
	AUTO(free_memory) char *index = xasprintf("%zu", json_array_size(array));
	json_auto_t *item = NULL;
	int r = load_value(loader, depth, &item, &place.bare);

	if (r < 0)
		return r;
	place_set(loader->file, array, index, place);
	json_array_append(array, item);
	return 0;
}

/* Copies in the value of a "<<" key. Of a list of mappings, the first to have a key wins. */
static int merge(struct yaml_loader *loader, json_t *object, json_t *value, unsigned line)
{
	json_auto_t *sources = json_array(), *merged = json_object();
	json_t *source, *member;
	const char *key;
	size_t i;

	if (json_array_extend(sources, value) < 0)
		json_array_append(sources, value);
	json_array_foreach(sources, i, source) {
		if (!json_is_object(source))
			return FAIL(loader, line, "\"<<\" takes a mapping or a list of mappings");
		json_object_foreach(source, key, member) {
			if (json_object_get(loader->dialect == YAML_STRICT ? object : merged, key))
				continue;
			json_object_set(merged, key, member);
			json_object_set(object, key, member);
			place_set(loader->file, object, key, place_get(loader->file, source, key));
		}
	}
	return 0;
}

/* `own` gathers the keys that are written out in the mapping. */
static int load_member(struct yaml_loader *loader, unsigned depth, json_t *object, json_t *own)
{
	struct yaml_place place = { .line = event_line(loader) };
	json_auto_t *key = NULL, *value = NULL;
	AUTO(free_memory) char *name = NULL;
	bool key_is_bare = false;
	int r = load_value(loader, depth, &key, &key_is_bare);

	if (r < 0)
		return r;
	name = json_is_null(key) ? xstrdup("null") : yaml_to_text(key);
	if (!name) /* YAML reads {{ x }} as a mapping whose key is a mapping */
		return FAIL(loader, place.line, "a key must be text%s",
			    json_object_size(key) &&
					    yaml_key_line(loader->file, object, NULL) == place.line
				    ? "; if this is a template, render it first"
				    : "");
	if (loader->dialect == YAML_STRICT && json_object_get(own, name))
		return FAIL(loader, place.line, "\"%.64s\" is already set on line %u", name,
			    yaml_key_line(loader->file, object, name));
	r = next_event(loader) ?: load_value(loader, depth, &value, &place.bare);
	if (r < 0)
		return r;

	if (key_is_bare && streq(name, "<<"))
		return merge(loader, object, value, place.line);
	place_set(loader->file, object, name, place);
	json_object_set(object, name, value);
	json_object_set(own, name, json_true());
	return 0;
}

static int load_container(struct yaml_loader *loader, unsigned depth, json_t *container)
{
	const yaml_event_t *event = &loader->events.current;
	json_auto_t *own = json_object();
	int r = count_value(loader, 0, depth);

	json_array_append(loader->file->containers, container);
	place_set(loader->file, container, NULL, (struct yaml_place){ .line = event_line(loader) });
	while (r == 0 && (r = next_event(loader)) == 0 && event->type != YAML_SEQUENCE_END_EVENT &&
	       event->type != YAML_MAPPING_END_EVENT)
		r = json_is_array(container) ? load_item(loader, depth, container)
					     : load_member(loader, depth, container, own);
	return r;
}

/* Loads the value that starts at the current event. The caller drops `*out`, also on failure. */
static int load_value(struct yaml_loader *loader, unsigned depth, json_t **out, bool *bare)
{
	const yaml_event_t *event = &loader->events.current;
	/* The events of all values start alike: with the anchor and, but for an alias, the tag. */
	const char *anchor = (const char *)event->data.scalar.anchor;
	AUTO(free_memory) char *name = anchor ? xstrdup(anchor) : NULL;
	const json_t *known;
	int r;

	if (event->type == YAML_ALIAS_EVENT) {
		known = json_object_get(loader->anchors, name);
		if (!known)
			return FAIL(loader, event_line(loader),
				    "*%.64s has no complete anchor before it in this document",
				    name);
		*out = json_incref(json_array_get(known, 0));
		*bare = json_is_true(json_array_get(known, 1));
		return count_expansion(loader, *out, depth);
	}
	/* A %TAG directive's prefix is copied into every tag that uses it. */
	if (event->data.scalar.tag)
		loader->bytes += strlen((const char *)event->data.scalar.tag);
	if (event->type == YAML_SCALAR_EVENT) {
		r = load_scalar(loader, out, bare);
	} else {
		*out = event->type == YAML_SEQUENCE_START_EVENT ? json_array() : json_object();
		r = load_container(loader, depth + 1, *out);
	}
	if (r == 0 && name)
		json_object_set_new(loader->anchors, name, json_pack("[Ob]", *out, *bare));
	return r;
}

static int load_document(struct yaml_loader *loader)
{
	const yaml_event_t *event = &loader->events.current;
	int r = next_event(loader);

	if (r < 0)
		return r;
	json_object_clear(loader->anchors);
	if (event->type == YAML_SCALAR_EVENT && !event->data.scalar.length)
		return count_value(loader, 0, 0);
	return load_item(loader, 0, loader->file->documents);
}

int yaml_file_parse(const char *name, const void *bytes, size_t size, enum yaml_dialect dialect,
		    struct yaml_file **out, struct error *error)
{
	AUTO(yaml_file_free) struct yaml_file *file = xcalloc(1, sizeof(*file));
	json_auto_t *anchors = json_object();
	struct yaml_loader loader = { file, dialect, error, .anchors = anchors };
	int r = 0;

	*file = (struct yaml_file){ xstrdup(name), json_array(), json_object(), json_array() };
	if (yaml_events_open(&loader.events, bytes, size) < 0)
		return FAIL(&loader, loader.events.fault_line, "%s", loader.events.fault.text);
	while (r == 0 && loader.events.current.type != YAML_STREAM_END_EVENT) {
		r = next_event(&loader);
		if (r == 0 && loader.events.current.type == YAML_DOCUMENT_START_EVENT)
			r = load_document(&loader);
	}
	yaml_events_close(&loader.events);
	if (r == 0)
		*out = TAKE(file);
	return r;
}

int yaml_file_read(const char *path, enum yaml_dialect dialect, struct yaml_file **out,
		   struct error *error)
{
	AUTO(buffer_free) struct buffer bytes = { 0 };
	const char *name = streq(path, "-") ? "standard input" : path;
	int r = streq(path, "-") ? buffer_read_fd(&bytes, STDIN_FILENO, YAML_MAX_BYTES)
				 : buffer_read_file(&bytes, path, YAML_MAX_BYTES);

	if (r == -EFBIG)
		return error_set(error, r, "%s: larger than the limit of %d MiB", name,
				 YAML_MAX_BYTES >> 20);
	if (r < 0)
		return error_set(error, r, "cannot read %s: %s", name, strerror(-r));
	return yaml_file_parse(name, buffer_text(&bytes), bytes.length, dialect, out, error);
}

void yaml_file_free(struct yaml_file **file)
{
	if (!*file)
		return;
	json_decref((*file)->places);
	json_decref((*file)->containers);
	json_decref((*file)->documents);
	free((*file)->name);
	free(TAKE(*file));
}

const char *yaml_file_name(const struct yaml_file *file)
{
	return file->name;
}

json_t *yaml_file_documents(const struct yaml_file *file)
{
	return file->documents;
}

unsigned yaml_key_line(const struct yaml_file *file, const json_t *object, const char *key)
{
	return place_get(file, object, key).line;
}

unsigned yaml_item_line(const struct yaml_file *file, const json_t *array, size_t index)
{
	char key[24];

	snprintf(key, sizeof(key), "%zu", index);
	return place_get(file, array, key).line;
}

bool yaml_is_bare(const struct yaml_file *file, const json_t *object, const char *key)
{
	return place_get(file, object, key).bare;
}

int yaml_error(const struct yaml_file *file, unsigned line, struct error *error, const char *format,
	       ...)
{
	AUTO(free_memory) char *printable = text_take_printable(FORMATTED(format));

	return error_set(error, -EINVAL, "%s:%u: %s", file->name, line, printable);
}

char *yaml_to_text(const json_t *value)
{
	if (json_is_string(value))
		return xstrdup(json_string_value(value));
	if (json_is_integer(value))
		return xasprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	if (json_is_boolean(value))
		return xstrdup(json_is_true(value) ? "true" : "false");
	return NULL;
}

int yaml_to_bool(const json_t *value, bool *out)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "n", "y" };
	AUTO(free_memory) char *text = yaml_to_text(value);

	for (size_t i = 0; text && i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*out = i % 2;
			return 0;
		}
	}
	return -EINVAL;
}
