#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/commands.h"

static int cmd_version(int argc, char **argv)
{
	if (argc > 1)
		return cli_fail("version takes no arguments; drop '%s'", argv[1]);
	puts("nodetally " NODETALLY_VERSION);
	return EXIT_OK;
}

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "run", cmd_run, "run the agent" },
	{ "top", cmd_top, "watch the inodes and CPU of pods and cgroups" },
	{ "rank", cmd_rank, "print who holds the inodes, and who would be evicted" },
	{ "fit", cmd_fit, "say where a pod can land, and why not elsewhere" },
	{ "doctor", cmd_doctor, "check this host and the access to the API server" },
	{ "cleanup", cmd_cleanup, "remove pins, taints and Leases" },
	{ "version", cmd_version, "print the version" },
};

static int print_usage(void)
{
	puts("Usage: nodetally COMMAND [FLAGS]\n\n"
	     "Counts inodes and CPU time per pod in the kernel, evicts the pod that is using up a\n"
	     "node's inodes, and soft-taints an overutilized node.\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-9s %s\n", commands[i].name, commands[i].summary);
	puts("\n'nodetally COMMAND --help' lists a command's flags.");
	return EXIT_OK;
}

static int dispatch(int argc, char **argv)
{
	const char *name = streq(argv[0], "--version") ? "version" : argv[0];

	if (streq(name, "help") || streq(name, "--help") || streq(name, "-h"))
		return print_usage();
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (streq(name, commands[i].name))
			return commands[i].run(argc, argv);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_distance(name, commands[i].name) <= 2)
			return cli_fail("unknown command '%s'; did you mean '%s'?", name,
					commands[i].name);
	return cli_fail("unknown command '%s'; 'nodetally --help' lists them", name);
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 2)
		return cli_fail("no command given; 'nodetally --help' lists them");
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout))
		return cli_fail("cannot write the output: %s", strerror(errno));
	return status;
}
