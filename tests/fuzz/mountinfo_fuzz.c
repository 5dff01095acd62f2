/* Any line splits or is refused, and any path comes back whole from the kernel's escapes. */
#include "fuzz.h"

#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "host/mountinfo.h"

static struct mount_table table_of(const char *text)
{
	return (struct mount_table){ .file = fmemopen((void *)text, strlen(text), "r") };
}

static void check_lines(const char *text)
{
	AUTO(mount_table_close) struct mount_table table = table_of(text);

	for (const struct mount_entry *mount; (mount = mount_table_next(&table));) {
		AUTO(free_memory)
		char *upper = mountinfo_overlay_option(mount->options, "upperdir");
		AUTO(arena_free) struct arena arena = {};
		struct strings lowers = mountinfo_overlay_lowers(mount->options, &arena);

		for (size_t i = 0; i < lowers.count; i++)
			assert(strlen(lowers.items[i]) < strlen(mount->options));
		assert(strlen(mount->point) + strlen(mount->type) + strlen(mount->options) <
		       strlen(text));
		assert(!strpbrk(mount->type, " \n") && !strchr(mount->options, '\n'));
		assert(!upper || strlen(upper) < strlen(mount->options));
	}
}

/* As the kernel writes `text`: each of `special` as \ooo. Overlay's own backslash goes before each
 * of `quoted`. */
static void append_escaped(struct buffer *out, const char *text, const char *special,
			   const char *quoted)
{
	for (; *text; text++) {
		if (strchr(quoted, *text))
			buffer_puts(out, "\\134");
		if (strchr(special, *text))
			buffer_printf(out, "\\%03o", (unsigned char)*text);
		else
			buffer_putc(out, *text);
	}
}

static void check_path(const char *path)
{
	AUTO(buffer_free) struct buffer line = { 0 };
	AUTO(free_memory) char *upper = NULL;
	AUTO(mount_table_close) struct mount_table table = {};
	const struct mount_entry *mount;

	buffer_puts(&line, "1 1 259:1048575 / ");
	append_escaped(&line, path, " \t\n\\", "");
	buffer_puts(&line, " rw shared:1 - overlay none rw,lowerdir=/upperdir=,upperdir=");
	append_escaped(&line, path, " \t\n\\,", "\\,");
	buffer_puts(&line, ",workdir=/w\n");

	table = table_of(line.data);
	mount = mount_table_next(&table);
	assert(mount && mount->dev == makedev(259, 1048575));
	assert(streq(mount->point, path) && streq(mount->type, "overlay"));
	upper = mountinfo_overlay_option(mount->options, "upperdir");
	assert(upper && streq(upper, path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free_memory) char *text = xstrndup((const char *)data, size);

	check_lines(text);
	check_path(text);
	return 0;
}
