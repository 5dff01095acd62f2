#include "cli/flags.h"

#include <stdio.h>

#include "cli/commands.h"
#include "config/option_table.h"

#define HELP_INDENT 6
#define HELP_WIDTH  80

static void print_wrapped(const char *text)
{
	while (*text) {
		size_t length = strlen(text);

		if (length > HELP_WIDTH - HELP_INDENT) {
			const char *space = memrchr(text, ' ', HELP_WIDTH - HELP_INDENT + 1);

			length = space ? (size_t)(space - text) : length;
		}
		printf("%*s%.*s\n", HELP_INDENT, "", (int)length, text);
		text += length + (text[length] == ' ');
	}
}

static void print_flag(const struct option_spec *spec)
{
	fputs("  ", stdout);
	if (spec->letter)
		printf("-%c, ", spec->letter);
	printf("--%s%s%s\n", spec->name, spec->value ? "=" : "", spec->value ?: "");
	print_wrapped(spec->help);
	if (spec->environment)
		printf("%*sDefault: $%s\n", HELP_INDENT, "", spec->environment);
	else if (spec->fallback)
		printf("%*sDefault: %s\n", HELP_INDENT, "", spec->fallback);
}

static void print_help(enum command_bit command, const char *name, const char *about)
{
	const char *heading = NULL;

	printf("Usage: nodetally %s [FLAGS]\n\n%s\n", name, about);
	for (size_t i = 0; i < option_count; i++) {
		heading = option_table[i].section ?: heading;
		if (!(option_table[i].commands & command))
			continue;
		if (heading)
			printf("\n%s:\n", heading);
		heading = NULL;
		print_flag(&option_table[i]);
	}
}

int flags_read(enum command_bit command, const char *about, int argc, char **argv,
	       struct options *options)
{
	struct error error;

	if (options_parse(command, argc, argv, options, &error) < 0)
		return cli_fail("%s", error.text);
	if (!options->help)
		return -1;
	print_help(command, argv[0], about);
	return EXIT_OK;
}
