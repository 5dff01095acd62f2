/*
 * Prints the parts of the manual that follow from the option table and the metric table.
 *
 *   reference update <PAGE   the page, with what lies between its markers written again
 *   reference man            the options as roff
 *   reference flags COMMAND  one a line: the flag, then the form of its value if it takes one
 */
#include <err.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "config/option_table.h"
#include "serve/metrics.h"

#define BEGIN_OPTIONS "<!-- options: written by `make docs` -->\n"
#define BEGIN_METRICS "<!-- metrics: written by `make docs` -->\n"
#define END	      "<!-- end -->\n"

static const struct {
	const char *name;
	enum command_bit bit;
} commands[] = {
	{ "run", FOR_RUN },	    { "top", FOR_TOP },		{ "rank", FOR_RANK },
	{ "doctor", FOR_DOCTOR },   { "cleanup", FOR_CLEANUP }, { "fit", FOR_FIT },
	{ "explain", FOR_EXPLAIN }, { "history", FOR_HISTORY },
};

/* Puts `mark` before each character of `special`. */
static void print_escaped(const char *text, const char *special, const char *mark)
{
	for (; *text; text++)
		printf("%s%c", strchr(special, *text) ? mark : "", *text);
}

static void print_commands(const struct option_spec *spec)
{
	const char *separator = "";

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (spec->commands & commands[i].bit) {
			printf("%s%s", separator, commands[i].name);
			separator = ", ";
		}
	}
}

static void print_option_row(const struct option_spec *spec)
{
	printf("| ");
	if (spec->letter)
		printf("`-%c`, ", spec->letter);
	printf("`--%s%s", spec->name, spec->value ? "=" : "");
	print_escaped(spec->value ?: "", "|", "\\");
	printf("` | ");
	if (spec->environment)
		printf("`$%s`", spec->environment);
	else if (spec->fallback)
		printf("`%s`", spec->fallback);
	printf(" | %s | ", spec->help);
	print_commands(spec);
	puts(" |");
}

static void print_option_tables(void)
{
	const char *head = "| Flag | Default | Meaning | Commands |\n|---|---|---|---|\n";

	for (size_t i = 0; i < option_count; i++) {
		if (!(option_table[i].commands & FOR_RUN))
			continue;
		if (option_table[i].section)
			printf("\n## %s\n\n%s", option_table[i].section, head);
		print_option_row(&option_table[i]);
	}
	printf("\n## Flags of the other commands\n\n%s", head);
	for (size_t i = 0; i < option_count; i++)
		if (!(option_table[i].commands & FOR_RUN))
			print_option_row(&option_table[i]);
	puts("");
}

static void print_metric_tables(void)
{
	static const char *const headings[] = {
		[SCOPE_POD] = "## Pods\n\nEach has the labels `namespace`, `pod` and `uid`.",
		[SCOPE_CGROUP] = "## Cgroups outside pods\n\nEach has the label `cgroup`.",
		[SCOPE_VOLUME] =
			"## Volumes\n\nEach hostPath or local volume that pods can write to has the label `path`. One with a\nclaim also has `namespace` and `claim`.",
		[SCOPE_FS] = "## Filesystems\n\nEach has the label `fs`.",
		[SCOPE_CLIMB] =
			"## Climbs\n\nThe five greatest [climbs](monitoring.md#the-forecast) of each resource on each filesystem. Each has\nthe labels `fs`, `resource` and `part` (`reclaimable` or `elsewhere`). Pods are named by `namespace`,\n`workload` and `workload_kind`, a cgroup by `path`, and a volume by `path`, `namespace` and `claim`.",
		[SCOPE_NODE] = "## The node and the agent",
	};

	for (size_t i = 0; i < metric_source_count; i++) {
		const struct metric *metric = &metric_sources[i].metric;

		if (i == 0 || metric_sources[i].scope != metric_sources[i - 1].scope)
			printf("\n%s\n\n| Metric | Type | Further labels | Meaning |\n|---|---|---|---|\n",
			       headings[metric_sources[i].scope]);
		printf("| `" METRIC_PREFIX "%s` | %s | ", metric->name, metric_type(metric));
		for (size_t l = 0; l < ARRAY_SIZE(metric->labels) && metric->labels[l]; l++)
			printf("%s`%s`", l ? ", " : "", metric->labels[l]);
		printf(" | %s |\n", metric->help);
	}
	puts("");
}

static void update_page(void)
{
	AUTO(free_memory) char *line = NULL;
	bool generated = false;
	size_t size = 0;

	while (getline(&line, &size, stdin) >= 0) {
		generated = generated && !streq(line, END);
		if (generated)
			continue;
		fputs(line, stdout);
		generated = streq(line, BEGIN_OPTIONS) || streq(line, BEGIN_METRICS);
		if (generated)
			(streq(line, BEGIN_OPTIONS) ? print_option_tables : print_metric_tables)();
	}
	if (generated)
		errx(2, "the page lacks its end marker");
}

static void print_roff(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	print_escaped(text, "-", "\\");
	fputs(after, stdout);
}

static void print_man(void)
{
	for (size_t i = 0; i < option_count; i++) {
		const struct option_spec *spec = &option_table[i];

		if (spec->section)
			printf(".SS %s\n", spec->section);
		puts(".TP");
		if (spec->letter)
			printf("\\fB\\-%c\\fR, ", spec->letter);
		print_roff("\\fB\\-\\-", spec->name, "\\fR");
		if (spec->value)
			print_roff("=\\fI", spec->value, "\\fR");
		print_roff("\n", spec->help, "\n");
		if (spec->environment)
			print_roff("Default: \\fB$", spec->environment, "\\fR.\n");
		else if (spec->fallback)
			print_roff("Default: \\fB", spec->fallback, "\\fR.\n");
		printf("For: ");
		print_commands(spec);
		puts(".");
	}
}

static void print_flags(const char *command)
{
	unsigned bit = 0;

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		bit |= streq(command, commands[i].name) ? commands[i].bit : 0;
	if (!bit)
		errx(2, "the option table has no command '%s'", command);
	for (size_t i = 0; i < option_count; i++) {
		const struct option_spec *spec = &option_table[i];
		const char *space = spec->value ? " " : "";

		if (!(spec->commands & bit))
			continue;
		printf("--%s%s%s\n", spec->name, space, spec->value ?: "");
		if (spec->letter)
			printf("-%c%s%s\n", spec->letter, space, spec->value ?: "");
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && streq(argv[1], "update"))
		update_page();
	else if (argc == 2 && streq(argv[1], "man"))
		print_man();
	else if (argc == 3 && streq(argv[1], "flags"))
		print_flags(argv[2]);
	else
		errx(2, "usage: reference update | man | flags COMMAND");
	return fflush(stdout) == 0 ? 0 : 2;
}
