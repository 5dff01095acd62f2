#include "check.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "fit/dump.h"
#include "policy/resource_math.h"
#include "unit/kube/objects.h"

/* Throughout, ' stands for ". */
#define LIST(items)	"{'items':[" items "]}\n"
#define BARE_NODE(name) "'metadata':{'name':'" name "'},'status':{'allocatable':{}}"
#define BARE_POD(node, cpu)                                                                        \
	"'metadata':{'name':'p','namespace':'ns'},"                                                \
	"'spec':{'nodeName':'" node "','containers':[{'resources':{'requests':{'cpu':" cpu "}}}]}"
#define NODE(name)     "{'kind':'Node'," BARE_NODE(name) "}"
#define POD(node, cpu) "{'kind':'Pod'," BARE_POD(node, cpu) "}"

/* clang-format off */
static const struct dump_case {
	const char *name, *text;
	const char *want; /* each node with its millicores, or the start of the error */
} cases[] = {
	{ "pods before their nodes", LIST(POD("b", "'1'") "," NODE("b") "," NODE("a") "," POD("b", "0.1")),
	  "a=0 b=1100 " },
	{ "unbound pods, pods of a lost node, other kinds",
	  LIST(NODE("a") "," POD("", "1") "," POD("gone", "1") ",{'kind':'Service'}"), "a=0 " },
	{ "the API server's own lists", LIST("{" BARE_NODE("a") "}") LIST("{" BARE_POD("a", "2") "}"),
	  "a=2000 " },
	{ "objects in a row, after a byte order mark", "\xef\xbb\xbf" NODE("a") "\r\n" POD("a", "1"),
	  "a=1000 " },
	{ "an empty cluster", LIST(""), "" },
	{ "an empty file", "", "f: no nodes in it; save" },
	{ "pods alone", LIST(POD("a", "1")), "f: no nodes in it; save" },
	{ "YAML", "apiVersion: v1\n", "f:1: not valid JSON: expected an object; save the cluster" },
	{ "an error reply", "{'kind':'Status'}", "f:1: not a list of objects" },
	{ "one page", "{'metadata':{'continue':'x'},'items':[" NODE("a") "]}", "f:1: this is one page" },
	{ "cut short", "{'items':[\n" NODE("a") ",\n", "f:3: the JSON is cut short" },
	{ "a mangled kind", LIST(NODE("a") ",{'kind':'pod'," BARE_POD("a", "1") "}"),
	  "f:1: ns/p: its \"kind\" must be Node or Pod" },
	{ "a node twice", LIST(NODE("a")) LIST(NODE("a")), "f:2: a: the node is listed twice" },
	{ "a bad quantity", LIST(NODE("a") ",\n" POD("a", "'1x'")), "f:2: ns/p: cpu: \"1x\" is not" },
	{ "a pod that cannot be read", LIST(NODE("a") "," POD("a", "tru")),
	  "f:1: ns/p: not valid JSON" },
};
/* clang-format on */

static void assert_dump(char *bytes, size_t size, const char *want)
{
	AUTO(close_file) FILE *stream = fmemopen(bytes, size, "r");
	AUTO(cluster_free) struct cluster cluster = { 0 };
	AUTO(buffer_free) struct buffer got = { 0 };
	struct error error;

	for (size_t i = 0; i < size; i++)
		if (bytes[i] == '\'')
			bytes[i] = '"';
	if (dump_read(stream, "f", &cluster, &error) < 0) {
		if (!*want || !skip_prefix(error.text, want))
			fail_msg("got: %s", error.text);
		return;
	}
	for (const struct node_info *entry = cluster.nodes; entry; entry = entry->hh.next)
		buffer_printf(&got, "%s=%lld ", entry->name,
			      (long long)resources_get(&entry->occupancy.requests, "cpu"));
	assert_string_equal(buffer_text(&got), want);
}

static void check_case(void **state)
{
	const struct dump_case *row = *state;
	AUTO(free_memory) char *text = xstrdup(row->text);

	assert_dump(text, strlen(text), row->want);
}

static void utf16_as_powershell_saves_it(void **state)
{
	AUTO(buffer_free) struct buffer bytes = { 0 };

	(void)state;
	buffer_puts(&bytes, "\xff\xfe");
	for (int i = 0; i < 1000; i++) /* several reads' worth */
		for (const char *at = i ? POD("a", "1") : NODE("a"); *at; at++)
			buffer_append(&bytes, (char[]){ *at, 0 }, 2);
	assert_dump(bytes.data, bytes.length, "a=999000 ");
}

static void put_utf16be(struct buffer *bytes, const char *ascii)
{
	for (; *ascii; ascii++)
		buffer_append(bytes, (char[]){ 0, *ascii }, 2);
}

static void a_surrogate_pair_may_straddle_two_reads(void **state)
{
	(void)state;
	for (int shift = 0; shift < 2; shift++) {
		AUTO(buffer_free) struct buffer bytes = { 0 };

		buffer_puts(&bytes, "\xfe\xff");
		put_utf16be(&bytes, shift ? " {\"items\":[],\"x\":\"" : "{\"items\":[],\"x\":\"");
		for (int i = 0; i < 40000; i++)
			buffer_puts(&bytes, "\xd8\x3d\xde\x01");
		put_utf16be(&bytes, "\"}" NODE("a") POD("a", "1"));
		assert_dump(bytes.data, bytes.length, "a=1000 ");
	}
}

static void utf16_needs_its_mark_and_whole_pairs(void **state)
{
	char unmarked[] = "{\0}", half_a_pair[] = "\xff\xfe{\0\x3d\xd8}";

	(void)state;
	assert_dump(unmarked, sizeof(unmarked), "f:1: not UTF-8, or UTF-16 with a byte order mark");
	assert_dump(half_a_pair, sizeof(half_a_pair), "f:1: not valid UTF-16");
}

static void a_list_that_starts_again_counts_pods_once(void **state)
{
	json_auto_t *node = object_from_yaml("%s", NODE("a"));
	json_auto_t *pod = object_from_yaml("%s", POD("a", "1"));
	AUTO(cluster_free) struct cluster cluster = { 0 };
	struct error error;

	(void)state;
	assert_int_equal(cluster_add(&cluster, LIST_NODES, node, &error), 0);
	assert_int_equal(cluster_add(&cluster, LIST_PODS, pod, &error), 0);
	cluster_forget_pods(&cluster);
	assert_int_equal(cluster_add(&cluster, LIST_PODS, pod, &error), 0);
	assert_int_equal(cluster.pod_count, 1);
	assert_resources(&cluster.nodes->occupancy.requests, "cpu=1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(utf16_as_powershell_saves_it),
		cmocka_unit_test(a_surrogate_pair_may_straddle_two_reads),
		cmocka_unit_test(utf16_needs_its_mark_and_whole_pairs),
		cmocka_unit_test(a_list_that_starts_again_counts_pods_once),
	};

	return RUN_TABLE(cases, check_case) | cmocka_run_group_tests(tests, NULL, NULL);
}
