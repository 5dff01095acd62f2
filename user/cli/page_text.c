#include "cli/page_text.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/json.h"

void page_print(const json_t *json)
{
	json_dumpf(json, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	putchar('\n');
}

int64_t member_amount(const json_t *object, const char *key)
{
	return MAX(json_integer_value(json_object_get(object, key)), 0);
}

void place_put_path(const json_t *place, struct buffer *out)
{
	const char *path = member_text(place, "path");

	if (*member_text(place, "container"))
		buffer_printf(out, "%s: ", member_text(place, "container"));
	buffer_puts(out, *path ? path : member_text(place, "host_path"));
}

void place_put_command(const json_t *place, struct buffer *out)
{
	if (*member_text(place, "command"))
		buffer_printf(out, ", written by %s", member_text(place, "command"));
}

char *page_holder_name(const json_t *holder)
{
	const char *kind = member_text(holder, "kind");

	if (json_object_get(holder, "pod"))
		return xasprintf("%s/%s", member_text(holder, "namespace"),
				 member_text(holder, "pod"));
	return xstrdup(streq(kind, "images")
			       ? kind
			       : member_text(holder, streq(kind, "pod")	     ? "uid"
						     : streq(kind, "volume") ? "path"
									     : "cgroup"));
}
