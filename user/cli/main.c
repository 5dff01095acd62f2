#include <errno.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/kubectl.h"
#include "config/command_line.h"
#include "config/option_table.h"

#define HELP_INDENT 6
#define HELP_WIDTH  80

static const struct command {
	const char *name;
	command_main *run;
	enum command_bit bit;
	const char *summary;
	const char *about; /* the start of its --help */
} commands[] = {
	{ "run", cmd_run, FOR_RUN, "run the agent",
	  "Runs the agent: counts disk use and CPU time in the kernel, ranks pods, and serves\n"
	  "/metrics, /healthz, /readyz and /v1/rank. It acts only as far as --enforce says." },
	{ "top", cmd_top, FOR_TOP, "watch the disk use and CPU of pods and cgroups",
	  "A live view of pods and cgroups: bytes, inodes, what an eviction would reclaim,\n"
	  "each one's steady climb, the rate per second, and cores used and requested.\n"
	  "Keys: i, g, r, c and n sort; p shows pods only; j, k and the arrows scroll; q quits." },
	{ "rank", cmd_rank, FOR_RANK, "print who fills the disk, and who would be evicted",
	  "Prints pods by what evicting them would give back, with the largest\n"
	  "directory of each and why it would or would not go. Other holders follow." },
	{ "history", cmd_history, FOR_HISTORY, "list what the agent has decided, and why",
	  "Lists evictions, would-be evictions, holds, image removals and taints, oldest\n"
	  "first, with their evidence. TARGET is NAMESPACE, NAMESPACE/POD,\n"
	  "NAMESPACE/WORKLOAD or NAMESPACE/KIND/WORKLOAD. After a week of observing,\n"
	  "--cluster --summary says what enforcing would have evicted." },
	{ "explain", cmd_explain, FOR_EXPLAIN, "show how a pod grows, and in which directories",
	  "Shows the verdict on a holder, its limit, a chart of its growth, and the directories\n"
	  "that hold its files, with the command that writes there. TARGET is one of:\n\n"
	  "  NAMESPACE/NAME       a pod; else a workload or a PersistentVolumeClaim\n"
	  "  NAMESPACE/KIND/NAME  such as shop/deployment/web\n"
	  "  /PATH                a volume or a cgroup\n\n"
	  "Without one it is whatever fills the node. The agent walks the directories for\n"
	  "6 seconds at most." },
	{ "fit", cmd_fit, FOR_FIT, "say where a pod can land, and why not elsewhere",
	  "Says on which nodes a pod can land, and why not on the others. It reads the\n"
	  "cluster that kubectl would use, or a saved copy, and changes nothing. The exit\n"
	  "status is 1 if a workload of the manifest fits nowhere." },
	{ "doctor", cmd_doctor, FOR_DOCTOR, "check this host and the access to the API server",
	  "Checks whether 'nodetally run' would work here with the same flags, and gives a\n"
	  "remedy for what would not. It changes nothing, and may run beside an agent. The\n"
	  "exit status is 1 if a check fails." },
	{ "cleanup", cmd_cleanup, FOR_CLEANUP, "remove pins, taints and Leases",
	  "Removes what a stopped agent leaves on this host: its pinned maps and programs,\n"
	  "any freeze of a pod and, given a node name and credentials, that node's taints and\n"
	  "Lease. With --cluster it removes the taints and Leases of every node, from anywhere.\n"
	  "It finds credentials as kubectl does. Stop the agents first, or they will taint again." },
	{ "version", .summary = "print the version" },
};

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

static int print_help(const struct command *command)
{
	const char *heading = NULL;

	printf("Usage: nodetally %s %s[FLAGS]\n\n%s\n", command->name,
	       command->bit & TARGET_COMMANDS ? "[TARGET] " : "", command->about);
	for (size_t i = 0; i < option_count; i++) {
		heading = option_table[i].section ?: heading;
		if (!(option_table[i].commands & command->bit))
			continue;
		if (heading)
			printf("\n%s:\n", heading);
		heading = NULL;
		print_flag(&option_table[i]);
	}
	return EXIT_OK;
}

static int print_usage(void)
{
	puts("Usage: nodetally COMMAND [FLAGS]\n\n"
	     "Counts disk space, inodes and CPU time per pod in the kernel, evicts the pod that is\n"
	     "filling a node, and soft-taints an overutilized node.\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-9s %s\n", commands[i].name, commands[i].summary);
	puts("\n'nodetally COMMAND --help' lists a command's flags.");
	return EXIT_OK;
}

static int command_run(const struct command *command, int argc, char **argv,
		       struct options *options, struct error *error)
{
	int r;

	if (streq(command->name, "version")) {
		if (argc > 1)
			return error_set(error, -EINVAL,
					 "version takes no arguments; drop '%.100s'", argv[1]);
		puts("nodetally " NODETALLY_VERSION);
		return EXIT_OK;
	}
	r = options_parse(command->bit, argc, argv, options, error);
	if (r < 0)
		return r;
	if (kubectl_is_caller(program_invocation_name))
		kubectl_qualify(command->bit, options);
	return options->help ? print_help(command) : command->run(options, error);
}

/* argv[0] is the command's name. */
static int dispatch(int argc, char **argv, struct options *options, struct error *error)
{
	const char *name;

	if (argc < 1)
		return error_set(error, -EINVAL, "no command given; 'nodetally --help' lists them");
	name = streq(argv[0], "--version") ? "version" : argv[0];
	if (streq(name, "help") || streq(name, "--help") || streq(name, "-h"))
		return print_usage();
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (streq(name, commands[i].name))
			return command_run(&commands[i], argc, argv, options, error);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_distance(name, commands[i].name) <= 2)
			return error_set(error, -EINVAL, "unknown command '%s'; did you mean '%s'?",
					 name, commands[i].name);
	return error_set(error, -EINVAL, "unknown command '%.100s'; 'nodetally --help' lists them",
			 name);
}

int main(int argc, char **argv)
{
	AUTO(options_free) struct options options = { 0 };
	struct error error;
	AUTO(arena_free) struct arena arena = { 0 };
	struct strings words = { argv + 1, (size_t)MAX(argc - 1, 0) };
	int r;

	if (kubectl_is_caller(program_invocation_name))
		words = kubectl_arguments(&arena, argc - 1, argv + 1);
	r = dispatch((int)words.count, words.items, &options, &error);
	if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
		r = error_set(&error, -EIO, "cannot write the output: %s", strerror(errno));
	if (r < 0)
		log_fatal(&error);
	log_background_stop(); /* last, so that a stalled standard error cannot hold up the exit */
	return r < 0 ? EXIT_ERROR : r;
}
