#include "config/options.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "config/config_file.h"
#include "config/option_table.h"

struct command_line {
	enum command_bit command;
	char **argv; /* argv[0] is the command's name */
	int argc;
	int next;
	char **given; /* by the index in option_table; NULL if not given */
};

static const struct option_spec *find_flag(const char *flag, enum command_bit command)
{
	for (size_t i = 0; i < option_count; i++) {
		const struct option_spec *spec = &option_table[i];

		if ((spec->commands & command) &&
		    (flag[1] == '-' ? streq(flag + 2, spec->name)
				    : spec->letter && flag[1] == spec->letter))
			return spec;
	}
	return NULL;
}

static int unknown_flag(const struct command_line *line, const char *flag, struct error *error)
{
	size_t distance;
	const struct option_spec *nearest = option_nearest(flag, line->command, &distance);

	if (distance <= 3 && strlen(flag) > 4)
		return error_set(error, -EINVAL, "unknown flag %.100s; did you mean --%s?", flag,
				 nearest->name);
	return error_set(error, -EINVAL, "unknown flag %.100s; 'nodetally %s --help' lists them",
			 flag, line->argv[0]);
}

static void remember(struct command_line *line, const struct option_spec *spec, const char *value)
{
	char **slot = &line->given[spec - option_table];
	AUTO(free_memory) char *earlier = *slot;

	*slot = earlier && spec->is_list ? xasprintf("%s,%s", earlier, value) : xstrdup(value);
}

/* Reads one of --name=value, --name value, --switch, -x value, -xvalue and -x=value. */
static int read_flag(struct command_line *line, struct error *error)
{
	const char *word = line->argv[line->next++];
	size_t length = strcspn(word, "=");
	AUTO(free_memory) char *flag = xstrndup(word, length);
	const struct option_spec *spec;
	const char *value;

	if (word[0] != '-')
		return error_set(
			error, -EINVAL,
			"unexpected argument '%.100s'; 'nodetally %s --help' lists the flags", word,
			line->argv[0]);
	spec = find_flag(flag, line->command);
	if (!spec)
		return unknown_flag(line, flag, error);
	if (word[1] != '-')
		length = 2;

	if (word[length])
		value = word + length + (word[length] == '=');
	else if (!spec->value)
		value = "true";
	else if (line->next < line->argc && !skip_prefix(line->argv[line->next], "--"))
		value = line->argv[line->next++];
	else
		return error_set(error, -EINVAL, "%s needs a value; write --%s=%s", flag,
				 spec->name, spec->value);
	remember(line, spec, value);
	return 0;
}

static int apply_as(const char *origin, const char *name, const struct option_spec *spec,
		    char *text, struct options *options, struct error *error)
{
	int status = option_apply(spec, text, options, error);

	return status < 0 ? error_set(error, status, "%s%s: %s", origin, name, error->text) : 0;
}

static int apply_defaults(const struct command_line *line, struct options *options,
			  struct error *error)
{
	int status = 0;

	for (size_t i = 0; i < option_count && status == 0; i++) {
		const struct option_spec *spec = &option_table[i];
		bool inherits =
			spec->environment && (spec->commands & line->command) && !line->given[i];
		const char *inherited = inherits ? getenv(spec->environment) : NULL;

		if (inherited)
			status = apply_as("$", spec->environment, spec, xstrdup(inherited), options,
					  error);
		else if (spec->fallback)
			status = apply_as("--", spec->name, spec, xstrdup(spec->fallback), options,
					  error);
	}
	return status;
}

static int apply_config(const struct command_line *line, struct options *options,
			struct error *error)
{
	const char *path =
		line->given[find_flag("--config", FOR_RUN) - option_table] ?: options->config;
	AUTO(yaml_file_free) struct yaml_file *file = NULL;

	if (!path || !*path)
		return 0;
	return config_read(path, &file, error) ?: config_apply(file, options, error);
}

static int apply_flags(struct command_line *line, struct options *options, struct error *error)
{
	int status = 0;

	for (size_t i = 0; i < option_count && status == 0; i++)
		if (line->given[i])
			status = apply_as("--", option_table[i].name, &option_table[i],
					  TAKE(line->given[i]), options, error);
	return status;
}

static void command_line_free(struct command_line *line)
{
	strings_free(line->given, option_count);
}

int options_parse(enum command_bit command, int argc, char **argv, struct options *out,
		  struct error *error)
{
	AUTO(command_line_free)
	struct command_line line = {
		.command = command,
		.argv = argv,
		.argc = argc,
		.next = 1,
		.given = xcalloc(option_count, sizeof(char *)),
	};
	int status = 0;

	*out = (struct options){ 0 };
	for (int i = 1; i < argc; i++)
		out->help |= streq(argv[i], "--help") || streq(argv[i], "-h");
	if (out->help)
		return 0;

	while (status == 0 && line.next < argc)
		status = read_flag(&line, error);
	status = status ?: apply_defaults(&line, out, error);
	status = status ?: apply_config(&line, out, error);
	status = status ?: apply_flags(&line, out, error);
	return status ?: eviction_config_check(&out->eviction, error);
}

void options_free(struct options *options)
{
	strings_free(options->strings, options->string_count);
	*options = (struct options){ 0 };
}
