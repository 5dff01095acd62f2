#include "check.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "config/command_line.h"
#include "config/option_table.h"

/* Parses `flags`, split at spaces, after a --config that holds `file` if that is not NULL. */
static int parse(enum command_bit command, const char *flags, const char *file,
		 struct options *options, struct error *error)
{
	AUTO(close_fd) int fd = memfd_create("config", 0);
	AUTO(free_memory) char *config = xasprintf("--config=/proc/self/fd/%d", fd);
	AUTO(free_memory) char *words = xstrdup(flags);
	char *argv[32] = { "run" };
	int argc = 1;

	if (file) {
		assert_int_equal(write(fd, file, strlen(file)), strlen(file));
		argv[argc++] = config;
	}
	for (char *word = strtok(words, " "); word; word = strtok(NULL, " "))
		argv[argc++] = word;
	return options_parse(command, argc, argv, options, error);
}

static struct options accepted(enum command_bit command, const char *flags, const char *file)
{
	struct options options;
	struct error error;

	if (parse(command, flags, file, &options, &error) < 0)
		fail_msg("%s", error.text);
	return options;
}

static void the_defaults_observe_only(void **state)
{
	AUTO(options_free) struct options options = accepted(FOR_RUN, "", NULL);

	(void)state;
	assert_int_equal(options.enforce, 0);
	assert_string_equal(options.listen.host, "127.0.0.1");
	assert_int_equal(options.listen.port, 9478);
	assert_string_equal(options.ledger.pin_dir, "/sys/fs/bpf/nodetally");
	assert_int_equal(options.ledger.max_inodes, 0);
	assert_null(options.ledger.nodefs);
	assert_int_equal(options.log_level, LOG_LEVEL_INFO);
	assert_true(options.eviction.hard.follows[NODE_INODES]);
	assert_true(options.eviction.soft.follows[NODE_INODES]);
	assert_int_equal(options.eviction.kubelet.source, KUBELET_UNREAD);
	assert_int_equal(options.eviction.soft_grace.ms[FS_NODE], 120000);
	assert_int_equal(options.eviction.transition_ms, 300000);
	assert_int_equal(options.eviction.horizon_ms, 5000);
	assert_int_equal(options.eviction.max_pod_grace_s, 30);
	assert_int_equal(options.eviction.protect_priority, 2000000000);
	assert_int_equal(options.eviction.pod_limit[FS_INODES], 0);
	assert_string_equal(options.taint.prefix, "nodetally/");
	assert_true(options.taint.high.items[0].percent == 70);
	assert_true(options.taint.severe.items[0].percent == 95);
	assert_true(options.taint.margin == 10);
	assert_int_equal(options.taint.clear_after_ms, 120000);
	assert_int_equal(taint_cap_nodes(&options.taint.cap, 100), 33);
	assert_int_equal(taint_cap_nodes(&options.taint.cap, 3), 1);
}

static void a_threshold_that_is_set_leaves_the_others_following(void **state)
{
	AUTO(options_free)
	struct options options =
		accepted(FOR_RUN, "--eviction-hard=auto --kubelet-inodes-free=20k",
			 "eviction-hard: nodefs.inodesFree<9%\neviction-soft: ''\n");

	(void)state;
	assert_true(options.eviction.hard.follows[NODE_INODES]);
	assert_false(options.eviction.soft.follows[NODE_INODES]);
	assert_true(options.eviction.kubelet_inodes_free.given);
	assert_int_equal(options.eviction.kubelet.image_minimum_age_ms, 120000);
	assert_int_equal(options.eviction.kubelet_inodes_free.amount.count, 20000);
}

/* Each row says the same thing in another way. */
static const struct spelling {
	const char *name;
	const char *flags;
	const char *file;
} spellings[] = {
	{ "flags with equals signs",
	  "--enforce=evict,taint --eviction-hard=nodefs.inodesFree<100,imagefs.inodesFree<200 "
	  "--protect-priority=-5 --evict-writers=true --protect-namespaces=a,b --pin-dir=none",
	  NULL },
	{ "flags with spaces, and repeated",
	  "--enforce taint --enforce evict --eviction-hard nodefs.inodesFree<100 --eviction-hard "
	  "imagefs.inodesFree<200 --protect-priority 1 --protect-priority -5 --evict-writers "
	  "--protect-namespaces a --protect-namespaces b --pin-dir none",
	  NULL },
	{ "a file of strings", "",
	  "enforce: evict, taint\neviction-hard: nodefs.inodesFree<100,imagefs.inodesFree<200\n"
	  "protect-priority: -5\nevict-writers: true\nprotect-namespaces: a,b\npin-dir: none\n" },
	{ "a file of sequences and mappings", "",
	  "---\nenforce: [evict, taint]\neviction-hard:\n  nodefs.inodesFree: 100\n"
	  "  imagefs.inodesFree: '200'\nprotect-priority: -5\nevict-writers: yes\n"
	  "protect-namespaces:\n- a\n- b\npin-dir: >\n  none\nlisten:\n" },
	{ "a file saved on Windows", "",
	  "\xef\xbb\xbf# ours\r\nenforce: evict,taint # both\r\n\r\n"
	  "eviction-hard: \"nodefs.inodesFree<100,imagefs.inodesFree<200\"\r\n"
	  "protect-priority: \"-5\"\r\nevict-writers: \"True\"\r\nprotect-namespaces: a,b\r\n"
	  "pin-dir: none" },
	{ "a file of JSON", "",
	  "{\"enforce\": [\"evict\", \"taint\"], \"protect-priority\": -5, \"evict-writers\": true,"
	  "\"eviction-hard\": [\"nodefs.inodesFree<100\", \"imagefs.inodesFree<200\"],"
	  "\"protect-namespaces\": \"a,b\", \"pin-dir\": \"none\"}" },
	{ "flags over a file", "--protect-priority=-5 --protect-namespaces=a,b --evict-writers",
	  "enforce: evict,taint\neviction-hard: nodefs.inodesFree<100,imagefs.inodesFree<200\n"
	  "protect-priority: 9\nevict-writers: false\nprotect-namespaces: c\npin-dir: none\n" },
};

static void check_spelling(void **state)
{
	const struct spelling *row = *state;
	AUTO(options_free) struct options options = accepted(FOR_RUN, row->flags, row->file);

	assert_int_equal(options.enforce, ENFORCE_EVICT | ENFORCE_TAINT);
	assert_int_equal(options.eviction.hard.of[FS_NODE].count, 100);
	assert_int_equal(options.eviction.hard.of[FS_IMAGE].count, 200);
	assert_int_equal(options.eviction.protect_priority, -5);
	assert_true(options.eviction.evict_writers);
	assert_string_equal(options.eviction.protect_namespaces, "a,b");
	assert_null(options.ledger.pin_dir);
	assert_int_equal(options.listen.port, 9478);
}

static const struct refusal {
	const char *name;
	const char *flags;
	const char *file;
	const char *message; /* a part of it */
} refusals[] = {
	{ "a misspelt flag", "--enfroce=evict", NULL, "--enfroce; did you mean --enforce?" },
	{ "a flag with one dash", "-listen=:1", NULL, "-listen; did you mean --listen?" },
	{ "a flag cut short", "--node=a", NULL, "did you mean --node" },
	{ "a flag like none", "--frobnicate", NULL, "'nodetally run --help' lists them" },
	{ "a flag of another command", "--sort=cpu", NULL, "unknown flag --sort" },
	{ "a lone dash", "-", NULL, "unexpected argument '-'" },
	{ "a flag cut short to one that is alone", "--enforc=evict", NULL,
	  "did you mean --enforce?" },
	{ "a flag cut short, with no value", "--enforc", NULL, "did you mean --enforce?" },
	{ "a flag after two dashes", "-- --enforce=evict", NULL, "unexpected argument" },
	{ "an argument", "--evict-writers false", NULL, "unexpected argument 'false'" },
	{ "no value at the end", "--listen", NULL, "--listen needs a value" },
	{ "no value before a flag", "--kubeconfig --enforce=evict", NULL, "needs a value" },
	{ "a bare port", "--listen=9478", NULL, "--listen: '9478' is not an address" },
	{ "an unknown action", "--enforce=evict,drain", NULL, "'drain' is not an action" },
	{ "an unknown choice", "--log-level=loud", NULL, "one of debug|info|warn|error" },
	{ "a relative path", "--kubelet-dir=kubelet", NULL, "not an absolute path" },
	{ "a runtime on the network", "--container-runtime-endpoint=tcp://a:1", NULL,
	  "not a socket's path" },
	{ "a socket with no path", "--container-runtime-endpoint=unix://", NULL,
	  "not a socket's path" },
	{ "an empty pin directory", "--pin-dir=", NULL, "--pin-dir: " },
	{ "a node name with a slash", "--node-name=a/b", NULL, "not a Kubernetes name" },
	{ "a number too large", "--protect-priority=99999999999999999999", NULL, "whole number" },
	{ "a number with a unit", "--eviction-max-pod-grace-period=30s", NULL, "whole number" },
	{ "a duration with no unit", "--taint-after=120", NULL, "--taint-after: " },
	{ "no room for inodes", "--max-inodes=0", NULL, "--max-inodes: " },
	{ "a point for thousands", "", "pod-inode-limit: 500.000",
	  ":1: pod-inode-limit: \"500.000\" is ambiguous; write 500000" },
	{ "the same in a flag", "--max-inodes=16.384", NULL, "is ambiguous; write 16384" },
	{ "in a share", "--min-victim-share=10.000", NULL, "is ambiguous" },
	{ "in a threshold", "",
	  "eviction-hard: {nodefs.inodesFree: 8%, imagefs.inodesFree: 50.000}",
	  "\"50.000\" is ambiguous" },
	{ "in a reclaim", "--eviction-minimum-reclaim=nodefs.inodesFree=1.500", NULL, "ambiguous" },
	{ "millions in lower case", "--eviction-hard=nodefs.inodesFree<1m", NULL, "write M" },
	{ "a share with no percent sign", "--eviction-hard=nodefs.inodesFree<0.080", NULL,
	  "\"0.080\" is not a whole number" },
	{ "a soft threshold with no grace", "--eviction-soft-grace-period=", NULL, "grace" },
	{ "a soft threshold of imagefs with no grace",
	  "--eviction-soft-grace-period=nodefs.inodesFree=1m30s", NULL,
	  "imagefs.inodesFree has a soft threshold" },
	{ "a pattern for a namespace", "--protect-namespaces=kube-*", NULL,
	  "--protect-namespaces: 'kube-*' will not do" },
	{ "a selector for a label", "", "protect-label: a!=b", ":1: protect-label: 'a!=b'" },
	{ "a timer for a cgroup", "", "contain-cgroups: [a, b.timer]",
	  ":1: contain-cgroups: 'b.timer' " },
	{ "a bare pattern", "", "contain-cgroups: [*.service]", "starts with * in quotes" },
	{ "no file", "--config=/nonexistent/a.yaml", NULL, "/nonexistent/a.yaml" },
	{ "a misspelt key", "", "# ours\r\nlisten: ':1'\r\ntaint-afer: 1m\r\n",
	  ":3: unknown key 'taint-afer'; did you mean 'taint-after'?" },
	{ "the kubelet's spelling", "", "evictionHard: {}", "did you mean 'eviction-hard'?" },
	{ "a key with its dashes", "", "--enforce: evict", "did you mean 'enforce'?" },
	{ "a file that names a file", "", "config: other.yaml", ":1: unknown key 'config'" },
	{ "a bad value", "", "\n\nenforce: yes\n", ":3: enforce: 'yes' is not an action" },
	{ "a bad value under a good flag", "--listen=:1", "listen: x", ":1: listen: " },
	{ "a list for one value", "", "listen: [a, b]", "a list will not do" },
	{ "a mapping for a list", "", "enforce: {evict: true}", "a mapping will not do" },
	{ "a nested list", "", "enforce: [[evict]]", "empty or nested" },
	{ "a key twice", "", "enforce: evict\nenforce: taint\n", ":2: " },
	{ "two documents", "", "enforce: evict\n---\nenforce: taint\n", "second document" },
	{ "flags in the file", "", "enforce=evict\n", "not a mapping" },
};

static void check_refusal(void **state)
{
	const struct refusal *row = *state;
	AUTO(options_free) struct options options = { 0 };
	struct error error;

	assert_true(parse(FOR_RUN, row->flags, row->file, &options, &error) < 0);
	if (!strstr(error.text, row->message) || strchr(error.text, '\n'))
		fail_msg("the message is: %s", error.text);
}

static void a_point_is_fine_where_it_has_one_meaning(void **state)
{
	AUTO(options_free) struct options options = { 0 };

	(void)state;
	options = accepted(FOR_RUN, "--eviction-hard=nodefs.inodesFree<7.125% --max-inodes=2000.0",
			   "pod-inode-limit: 1.5M");
	assert_int_equal(options.eviction.pod_limit[FS_INODES], 1500000);
}

static void an_empty_list_enforces_no_namespace(void **state)
{
	static const struct {
		const char *flags, *file, *list;
	} rows[] = {
		{ "", "enforce: evict", NULL },
		{ "--enforce-namespaces=*", "enforce-namespaces: [a]", NULL },
		{ "--enforce-namespaces=a --enforce-namespaces=b", "{}", "a,b" },
		{ "--enforce-namespaces=", "{}", "" },
		{ "", "enforce-namespaces: []", "" },
		{ "", "enforce-namespaces: ['']", "" },
		{ "", "enforce-namespaces:\n# - shop", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		AUTO(options_free)
		struct options options = accepted(FOR_RUN, rows[i].flags, rows[i].file);

		assert_string_equal(options.eviction.enforce_namespaces ?: "all",
				    rows[i].list ?: "all");
	}
}

static void only_run_contains_whatever_the_config_file_says(void **state)
{
	static const enum command_bit commands[] = { FOR_RUN, FOR_TOP, FOR_RANK, FOR_DOCTOR,
						     FOR_CLEANUP };
	AUTO(options_free)
	struct options off = accepted(FOR_RUN, "--enforce=evict", "enforce: contain");

	(void)state;
	assert_false(off.ledger.contain);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		AUTO(options_free)
		struct options options = accepted(commands[i], "", "enforce: contain");

		assert_int_equal(options.ledger.contain, commands[i] == FOR_RUN);
	}
}

static void aliases_cannot_blow_up_a_value(void **state)
{
	AUTO(options_free) struct options options = { 0 };
	AUTO(buffer_free) struct buffer file = { 0 };
	struct error error;

	(void)state;
	buffer_printf(&file, "protect-namespaces: [&a a%060000d", 0);
	for (int i = 0; i < 100; i++)
		buffer_puts(&file, ",*a");
	buffer_putc(&file, ']');
	assert_true(parse(FOR_RUN, "", file.data, &options, &error) < 0);
	assert_non_null(strstr(error.text, "too long"));
}

static void every_flag_of_run_is_a_key(void **state)
{
	AUTO(options_free) struct options options = { 0 };
	AUTO(buffer_free) struct buffer file = { 0 };

	(void)state;
	for (const struct option_spec *spec = option_table; spec < option_table + option_count;
	     spec++)
		if ((spec->commands & FOR_RUN) && !streq(spec->name, "config"))
			buffer_printf(&file, "%s: '%s'\n", spec->name,
				      spec->fallback
					      ?: spec->value ? ""
							     : "false");
	options = accepted(FOR_RUN, "", file.data);
	assert_int_equal(options.eviction.transition_ms, 300000);
}

static void the_node_name_comes_last_from_the_environment(void **state)
{
	static const char *const cases[][3] = {
		{ "", "# nothing\n", "inherited" },
		{ "", "node-name: filed", "filed" },
		{ "--node-name=given", "node-name: filed", "given" },
	};

	(void)state;
	setenv("NODE_NAME", "inherited", true);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(options_free)
		struct options options = accepted(FOR_RUN, cases[i][0], cases[i][1]);

		assert_string_equal(options.node_name, cases[i][2]);
	}
	unsetenv("NODE_NAME");
}

static void the_environment_names_a_config_file_unless_a_flag_does(void **state)
{
	AUTO(options_free) struct options inherited = { 0 }, flagged = { 0 };
	struct error error;

	(void)state;
	setenv("NODETALLY_CONFIG", "/nowhere/agent.yaml", 1);
	assert_int_equal(parse(FOR_DOCTOR, "", NULL, &inherited, &error), -ENOENT);
	assert_non_null(strstr(error.text, "/nowhere/agent.yaml"));
	assert_int_equal(parse(FOR_DOCTOR, "--config=", NULL, &flagged, &error), 0);
	unsetenv("NODETALLY_CONFIG");
}

static void short_flags_take_their_value_in_three_ways(void **state)
{
	static const char *const flags[] = { "-o json", "-ojson", "-o=json" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		AUTO(options_free) struct options options = accepted(FOR_RANK, flags[i], NULL);

		assert_int_equal(options.output, OUTPUT_JSON);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_defaults_observe_only),
		cmocka_unit_test(a_point_is_fine_where_it_has_one_meaning),
		cmocka_unit_test(a_threshold_that_is_set_leaves_the_others_following),
		cmocka_unit_test(an_empty_list_enforces_no_namespace),
		cmocka_unit_test(only_run_contains_whatever_the_config_file_says),
		cmocka_unit_test(aliases_cannot_blow_up_a_value),
		cmocka_unit_test(every_flag_of_run_is_a_key),
		cmocka_unit_test(the_node_name_comes_last_from_the_environment),
		cmocka_unit_test(the_environment_names_a_config_file_unless_a_flag_does),
		cmocka_unit_test(short_flags_take_their_value_in_three_ways),
	};

	unsetenv("NODE_NAME");
	return cmocka_run_group_tests(tests, NULL, NULL) | RUN_TABLE(spellings, check_spelling) |
	       RUN_TABLE(refusals, check_refusal);
}
