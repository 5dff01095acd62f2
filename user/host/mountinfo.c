#include "host/mountinfo.h"

#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/paths.h"

/* The kernel writes blanks, commas and backslashes as \ooo. */
static void unescape_octal(char *text)
{
	char *out = text;

	for (; *text; text++) {
		if (text[0] == '\\' && strspn(text + 1, "01234567") >= 3 && text[1] <= '3') {
			*out++ = (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 |
					(text[3] - '0'));
			text += 3;
		} else {
			*out++ = *text;
		}
	}
	*out = '\0';
}

/* Splits `line` in place. */
static bool parse_line(char *line, struct mount_entry *out)
{
	enum {
		ID,
		PARENT_ID,
		DEV,
		ROOT,
		POINT,
		FLAGS,
		FIXED_FIELDS
	};
	char *fields[FIXED_FIELDS], *field, *type, *end;
	unsigned long major, minor;

	line[strcspn(line, "\n")] = '\0';
	for (int i = 0; i < FIXED_FIELDS; i++)
		fields[i] = strsep(&line, " ");
	do
		field = strsep(&line, " ");
	while (field && !streq(field, "-"));
	type = strsep(&line, " ");
	strsep(&line, " "); /* the source, which may be empty */
	if (!line)
		return false;

	major = strtoul(fields[DEV], &end, 10);
	if (*end != ':')
		return false;
	minor = strtoul(end + 1, &end, 10);
	if (*end)
		return false;
	unescape_octal(fields[ROOT]);
	unescape_octal(fields[POINT]);
	*out = (struct mount_entry){ .id = strtoul(fields[ID], NULL, 10),
				     .parent_id = strtoul(fields[PARENT_ID], NULL, 10),
				     .dev = makedev((unsigned)major, (unsigned)minor),
				     .root = fields[ROOT],
				     .point = fields[POINT],
				     .writable = skip_prefix(fields[FLAGS], "rw"),
				     .type = type,
				     .options = line };
	return true;
}

struct mount_table mount_table_open(pid_t pid)
{
	AUTO(free_memory) char *path = xasprintf("/proc/%d/mountinfo", pid);

	return (struct mount_table){ .file = fopen(pid ? path : "/proc/self/mountinfo", "re") };
}

void mount_table_close(struct mount_table *table)
{
	close_file(&table->file);
	free(table->top);
	free(table->line);
}

const struct mount_entry *mount_table_next(struct mount_table *table)
{
	struct mount_entry *mount = &table->entry;

	while (table->file && getline(&table->line, &table->size, table->file) > 0) {
		if (!parse_line(table->line, mount))
			continue;
		if (table->top)
			mount->point = path_below(table->top, mount->point);
		if (mount->point)
			return mount;
	}
	return NULL;
}

char *mountinfo_overlay_option(const char *options, const char *name)
{
	for (const char *at = options; at; at = strchr(at, ',')) {
		const char *value;
		char *copy, *out;

		at += *at == ',';
		value = skip_prefix(at, name);
		if (!value || *value++ != '=')
			continue;
		copy = out = xstrndup(value, strcspn(value, ","));
		unescape_octal(copy);
		/* Overlay shows the path as it was given, with its own escapes for commas. */
		for (const char *in = copy; *in; in++) {
			in += in[0] == '\\' && in[1];
			*out++ = *in;
		}
		*out = '\0';
		return copy;
	}
	return NULL;
}

/* Colons separate them, and two come before those that hold only data. */
static void split_lowers(char *list, struct arena *arena, struct strings *lowers)
{
	while (*list) {
		char *start = list, *out = list;

		for (; *list && *list != ':'; list++) {
			list += list[0] == '\\' && list[1];
			*out++ = *list;
		}
		list += *list == ':';
		*out = '\0';
		if (*start)
			strings_add(arena, lowers, start);
	}
}

struct strings mountinfo_overlay_lowers(const char *options, struct arena *arena)
{
	AUTO(free_memory) char *copy = xstrdup(options);
	struct strings lowers = {};

	for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
		const char *name = strsep(&value, "=");

		if (!value)
			continue;
		unescape_octal(value);
		if (streq(name, "lowerdir"))
			split_lowers(value, arena, &lowers);
		else if (streq(name, "lowerdir+") || streq(name, "datadir+"))
			strings_add(arena, &lowers, value);
	}
	return lowers;
}
