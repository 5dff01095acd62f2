#include "config/command_line.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "config/config_file.h"
#include "config/option_table.h"
#include "config/thresholds.h"

static int unknown_flag(enum command_bit command, const char *name, const char *flag,
			struct error *error)
{
	size_t distance;
	const struct option_spec *nearest = option_nearest(flag, command, &distance);

	if (distance <= 3 && strlen(flag) > 4)
		return error_set(error, -EINVAL, "unknown flag %.100s; did you mean --%s?", flag,
				 nearest->name);
	return error_set(error, -EINVAL, "unknown flag %.100s; 'nodetally %s --help' lists them",
			 flag, name);
}

/* What getopt_long returns for it. */
static int code_of(const struct option_spec *spec)
{
	return spec->letter ?: UCHAR_MAX + 1 + (int)(spec - option_table);
}

static const struct option_spec *spec_of(enum command_bit command, int code)
{
	for (size_t i = 0; i < option_count; i++)
		if (option_table[i].commands & command && code_of(&option_table[i]) == code)
			return &option_table[i];
	return NULL;
}

static int take_argument(enum command_bit command, const char *name, const char *argument,
			 struct options *options, struct error *error)
{
	if (!(command & TARGET_COMMANDS) || options->target)
		return error_set(
			error, -EINVAL,
			"unexpected argument '%.100s'; 'nodetally %s --help' lists the flags",
			argument, name);
	options->target = arena_strdup(&options->arena, argument);
	return 0;
}

/* Puts the value of each flag in `given`, at its index in the table. */
static int flags_collect(enum command_bit command, int argc, char **argv, const char **given,
			 struct options *options, struct error *error)
{
	struct arena *arena = &options->arena;
	AUTO(free_memory) struct option *longs = xcalloc(option_count + 1, sizeof(*longs));
	AUTO(buffer_free) struct buffer letters = { 0 };
	size_t count = 0;
	int r = 0;

	buffer_puts(&letters, "-:"); /* an argument comes in its turn, as code 1 */
	for (const struct option_spec *spec = option_table; spec < option_table + option_count;
	     spec++) {
		if (!(spec->commands & command))
			continue;
		longs[count++] =
			(struct option){ spec->name,
					 spec->value ? required_argument : optional_argument,
					 .val = code_of(spec) };
		if (spec->letter)
			buffer_printf(&letters, "%c:", spec->letter);
	}

	optind = 0;
	for (int at = 1, code; (code = getopt_long(argc, argv, letters.data, longs, NULL)) != -1;
	     at = optind) {
		AUTO(free_memory) char *flag = xstrndup(argv[at], strcspn(argv[at], "="));
		const struct option_spec *spec = spec_of(command, code == ':' ? optopt : code);
		const char *value = optarg ?: "true";
		const char *earlier;

		if (code == 1) {
			r = take_argument(command, argv[0], value, options, error);
			if (r < 0)
				return r;
			continue;
		}
		/* getopt_long takes abbreviations, which any new flag could make ambiguous. */
		if (!spec || (flag[1] == '-' && !streq(flag + 2, spec->name)))
			return unknown_flag(command, argv[0], flag, error);
		if (code == ':' ||
		    (at + 1 < argc && value == argv[at + 1] && skip_prefix(value, "--")))
			return error_set(error, -EINVAL, "%s needs a value; write --%s=%s", flag,
					 spec->name, spec->value);
		value += value == argv[at] + 2 && *value == '='; /* -o=json, as kubectl takes it */
		earlier = given[spec - option_table];
		given[spec - option_table] = earlier && spec->is_list
						     ? arena_printf(arena, "%s,%s", earlier, value)
						     : value;
	}
	for (int at = optind; at < argc && r == 0; at++)
		r = take_argument(command, argv[0], argv[at], options, error);
	return r;
}

/* As in kubectl: -n shop web-1 is shop/web-1. A path has no namespace. */
static void qualify_target(enum command_bit command, struct options *options)
{
	const char *namespace = options->namespace, *target = options->target, *rest;

	if (!namespace || !(command & TARGET_COMMANDS))
		return;
	if (!target) {
		options->target = command == FOR_HISTORY ? namespace : NULL;
		return;
	}
	rest = skip_prefix(target, namespace);
	if (*target != '/' && !(rest && *rest == '/'))
		options->target = arena_printf(&options->arena, "%s/%s", namespace, target);
}

static int check_scope(enum command_bit command, const struct options *options, struct error *error)
{
	bool remote = options->cluster || options->node;

	if (!(command & ASKING_COMMANDS))
		return 0;
	if (options->cluster && options->node)
		return error_set(error, -EINVAL, "--cluster is every node; drop it, or --node");
	if (remote && options->agent)
		return error_set(error, -EINVAL,
				 "--agent goes round the API server; drop it, or --%s",
				 options->node ? "node" : "cluster");
	if (!options->cluster && options->namespace && !(command & TARGET_COMMANDS))
		return error_set(
			error, -EINVAL,
			"--namespace picks among the workloads of --cluster; add that, or drop it");
	if (!remote && options->context)
		return error_set(error, -EINVAL,
				 "--context names a cluster; add --cluster, or --node=NAME");
	return 0;
}

static int apply(const struct option_spec *spec, const char *text, const char *variable,
		 struct options *options, struct error *error)
{
	struct error cause;
	int r = option_apply(spec, text, options, &cause);

	if (r < 0)
		return error_set(error, r, "%s%s: %s", variable ? "$" : "--",
				 variable ?: spec->name, cause.text);
	return 0;
}

/* Each source of settings overwrites the one before it. */
static int apply_all(enum command_bit command, const char **given, struct options *options,
		     struct error *error)
{
	int r = 0;

	for (size_t i = 0; i < option_count && r == 0; i++) {
		const struct option_spec *spec = &option_table[i];
		const char *variable = spec->commands & command ? spec->environment : NULL;
		const char *inherited = variable ? getenv(variable) : NULL;

		if (given[i] && !option_is_key(spec)) /* such as --config, which is needed next */
			r = apply(spec, given[i], NULL, options, error);
		else if (inherited && !given[i])
			r = apply(spec, inherited, variable, options, error);
		else if (spec->fallback)
			r = apply(spec, spec->fallback, NULL, options, error);
	}
	if (r == 0 && options->config)
		r = config_file_apply(options->config, options, error);
	for (size_t i = 0; i < option_count && r == 0; i++)
		if (given[i] && option_is_key(&option_table[i]))
			r = apply(&option_table[i], given[i], NULL, options, error);
	return r ?: thresholds_check(&options->eviction, error);
}

int options_parse(enum command_bit command, int argc, char **argv, struct options *out,
		  struct error *error)
{
	AUTO(free_memory) const char **given = xcalloc(option_count, sizeof(*given));
	int r;

	*out = (struct options){ .eviction.kubelet = KUBELET_THRESHOLDS_UNREAD };
	for (int i = 1; i < argc; i++)
		out->help |= streq(argv[i], "--help") || streq(argv[i], "-h");
	if (out->help)
		return 0;
	r = flags_collect(command, argc, argv, given, out, error)
		    ?: apply_all(command, given, out, error);
	if (r < 0)
		return r;
	/* `doctor`, `rank` and `top` read the agent's config file, and open ledgers of their own.
	 */
	out->ledger.contain = command == FOR_RUN && out->enforce & ENFORCE_CONTAIN;
	qualify_target(command, out);
	return check_scope(command, out, error);
}

void options_free(struct options *options)
{
	arena_free(&options->arena);
	*options = (struct options){ 0 };
}
