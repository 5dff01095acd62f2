#include "cli/kubectl.h"

#include "host/cgroup_path.h"
#include "kube/kubeconfig.h"
#include "model/snapshot.h"

bool kubectl_is_caller(const char *program)
{
	return streq(basename(program), "kubectl-nodetally");
}

static bool is_flag(const char *word, const char *flag)
{
	const char *rest = skip_prefix(word, flag);

	return rest && (!*rest || *rest == '=');
}

/* The index of the first word that is neither a flag nor a flag's value, or `argc`. */
static int find_command(int argc, char **argv)
{
	int at = 0;

	while (at < argc && argv[at][0] == '-') {
		const char *word = argv[at++];

		if (!streq(word, "--cluster") && !streq(word, "--help") && !streq(word, "-h") &&
		    (word[1] == '-' ? !strchr(word, '=') : strlen(word) == 2))
			at++;
	}
	return MIN(at, argc);
}

struct strings kubectl_arguments(struct arena *arena, int argc, char **argv)
{
	static const char *const asking[] = { "rank", "top", "explain", "history" };
	int command = find_command(argc, argv);
	struct strings words = { 0 };
	bool needs_scope = false;

	for (size_t i = 0; i < ARRAY_SIZE(asking) && command < argc; i++)
		needs_scope |= streq(argv[command], asking[i]);
	for (int at = 0; at < argc; at++)
		needs_scope &= !is_flag(argv[at], "--node") && !is_flag(argv[at], "--agent");
	if (command < argc)
		strings_add(arena, &words, argv[command]);
	if (needs_scope)
		strings_add(arena, &words, "--cluster");
	for (int at = 0; at < argc; at++) {
		const char *value = skip_prefix(argv[at], "-n");

		if (value)
			strings_add(arena, &words,
				    arena_printf(arena, "--namespace%s%s",
						 *value && *value != '=' ? "=" : "", value));
		else if (at != command)
			strings_add(arena, &words, argv[at]);
	}
	return words;
}

bool kubectl_lacks_namespace(const char *target)
{
	char uid[POD_UID_SIZE];

	return !strchr(target, '/') && !streq(target, IMAGES_ID) &&
	       !pod_uid_parse(target, strlen(target), uid);
}

void kubectl_qualify(enum command_bit command, struct options *options)
{
	struct credentials *credentials;
	struct error later; /* asking the agents will fail in the same way */

	if (command != FOR_EXPLAIN || !options->target ||
	    !kubectl_lacks_namespace(options->target) ||
	    credentials_for_cli(options->kubeconfig, options->context, &credentials, &later) < 0)
		return;
	options->target = arena_printf(&options->arena, "%s/%s",
				       credentials->namespace ?: "default", options->target);
	credentials_free(credentials);
}
