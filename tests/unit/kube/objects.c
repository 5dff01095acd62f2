#include "objects.h"

#include "check.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "policy/resource_math.h"

json_t *object_from_yaml(const char *format, ...)
{
	AUTO(free_memory) char *text = FORMATTED(format);
	AUTO(yaml_file_free) struct yaml_file *file = NULL;
	struct error error;

	if (yaml_file_parse("f", text, strlen(text), YAML_KUBECTL, &file, &error) < 0)
		fail_msg("%s in %s", error.text, text);
	return json_incref(json_array_get(yaml_file_documents(file), 0));
}

int manifest_from_text(const char *text, struct manifest *out, struct error *error)
{
	AUTO(yaml_file_free) struct yaml_file *file = NULL;

	return yaml_file_parse("f", text, strlen(text), YAML_KUBECTL, &file, error)
		       ?: manifest_from_files(&(const struct yaml_file *){ file }, 1, out, error);
}

void assert_resources(const struct resources *resources, const char *want)
{
	AUTO(buffer_free) struct buffer text = { 0 };

	for (size_t i = 0; i < resources->count; i++) {
		const struct resource *item = &resources->items[i];

		buffer_printf(&text, "%s%s=%s", i ? " " : "", item->name,
			      resource_format(item->name, item->amount).text);
	}
	assert_string_equal(buffer_text(&text), want);
}
