/* The fleet's ranking, its frames, and the command lines that ask for it. */
#include "check.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/fleet_frame.h"
#include "cli/kubectl.h"
#include "cli/top_frame.h"
#include "config/command_line.h"

#define AT_LIMIT                                                                                   \
	"{'kind':'pod','namespace':'ci','pod':'job','uid':'9','creates_refused':7,"                \
	"'containment':{'state':'active','trigger':'limit','seconds':5}}"
#define WEB(pod, amount)                                                                           \
	"{'kind':'pod','namespace':'shop','pod':'" pod "','uid':'" pod "',"                        \
	"'inodes':{'layer':" amount "},'workload':{'kind':'Deployment','name':'web'},"             \
	"'climb':{'gain':30,'seconds':60}}"

/* `members`, with ' for ", are those of a filesystem of 1,000 inodes. */
static void add(struct fleet_ranking *ranking, const char *node, const char *members)
{
	AUTO(buffer_free) struct buffer page = { 0 };

	buffer_printf(
		&page,
		"{'seeded':true,'filesystems':[{'fs':'nodefs','counted':true,'inodes':1000,%s}]}",
		members);
	for (char *quote = page.data; (quote = strchr(quote, '\''));)
		*quote = '"';
	fleet_ranking_add(&(struct agent_reply){ node, 200, &page, NULL }, ranking);
}

static void nodes_go_by_pressure_then_time_then_room(void **state)
{
	static const char *const worst_first[] = {
		"'inodes_free':40,'pressure':'active','threshold_seconds':{'hard':0,'kubelet':0}",
		"'inodes_free':70,'pressure':'active','threshold_seconds':{'hard':0,'kubelet':9}",
		"'inodes_free':60,'pressure':'active'",
		"'inodes_free':900,'bytes':{'total':100,'available':10,'pressure':'grace'}",
		"'inodes_free':200,'pressure':'easing'",
		"'inodes_free':900,'pressure':'none','trigger':'limit'",
		"'inodes_free':800,'threshold_seconds':{'hard':600}",
		("'inodes_free':990,'holders':[" AT_LIMIT "]"),
		"'inodes_free':300,'threshold_seconds':{'hard':86400}",
		"'inodes_free':900,'bytes':{'total':100,'available':16,'pressure':'active','routine':true}",
		"'inodes_free':500",
		"'inodes_free':600,'threshold_seconds':{'hard':90000000}",
	};
	AUTO(fleet_ranking_free) struct fleet_ranking ranking = { 0 };

	(void)state;
	for (size_t i = ARRAY_SIZE(worst_first); i-- > 0;)
		add(&ranking, (char[]){ (char)('z' - i), '\0' }, worst_first[i]);
	fleet_ranking_sort(&ranking);
	assert_int_equal(ranking.node_count, ARRAY_SIZE(worst_first));
	for (size_t i = 0; i < ranking.node_count; i++)
		assert_int_equal(*ranking.nodes[i].name, 'z' - i);
}

static void a_climb_counts_once_on_each_node_and_outranks_size(void **state)
{
	AUTO(fleet_ranking_free) struct fleet_ranking ranking = { 0 };
	const struct fleet_workload *web;

	(void)state;
	add(&ranking, "a",
	    "'holders':[{'kind':'pod','namespace':'shop','pod':'db','uid':'1',"
	    "'inodes':{'layer':800}},{'kind':'cgroup','cgroup':'/x/y'}]");
	add(&ranking, "b", "'holders':[" WEB("web-1", "10") "," WEB("web-2", "20") "]");
	add(&ranking, "c", "'holders':[" WEB("web-3", "40") "]");
	fleet_ranking_sort(&ranking);
	web = ranking.workloads;
	assert_int_equal(HASH_COUNT(web), 2);
	assert_string_equal(web->key, "shop/deployment/web");
	assert_int_equal(web->pods, 3);
	assert_int_equal(web->nodes, 2);
	assert_int_equal(web->sums[FS_INODES].amount, 70);
	assert_int_equal(web->sums[FS_INODES].climb, 60);
	assert_string_equal(web->worst_node, "c");
}

static void a_pod_over_its_limit_does_not_hide_a_leak(void **state)
{
#define CI "{'kind':'pod','namespace':'ci','pod':'big','uid':'1','inodes':{'layer':200}}"
	AUTO(fleet_ranking_free) struct fleet_ranking ranking = { 0 };

	(void)state;
	add(&ranking, "a",
	    "'trigger':'limit','threshold_seconds':{'hard':120},'cause':" CI ",'holders':[" CI
	    "," WEB("web-1", "40") "]");
	fleet_ranking_sort(&ranking);
	assert_string_equal(ranking.nodes->cause, "shop/web-1 +30 in 60 seconds");
	assert_string_equal(ranking.workloads->key, "shop/deployment/web");
	assert_int_equal(ranking.workloads->blamed, 1);
}

static void a_pod_at_its_limit_puts_no_blame_on_the_largest(void **state)
{
	AUTO(fleet_ranking_free) struct fleet_ranking ranking = { 0 };

	(void)state;
	add(&ranking, "a", "'cause':" CI ",'holders':[" CI "," AT_LIMIT "]");
	fleet_ranking_sort(&ranking);
	assert_string_equal(ranking.nodes->cause, "ci/job at limit");
	assert_string_equal(ranking.workloads->key, "ci/big");
	assert_int_equal(ranking.workloads->blamed, 0);
}

static void assert_fits(const struct fleet_ranking *ranking, struct fleet_view view)
{
	AUTO(top_frame_free) struct top_frame frame = fleet_frame_render(ranking, &view);
	char *rest = frame.text.data;
	size_t lines = 0;

	assert_null(strpbrk(rest, "\033\r"));
	assert_null(strstr(rest, "\xe2\x80\xae"));
	for (char *line; view.width && (line = strsep(&rest, "\n")) && rest; lines++)
		assert_true(cell_width(line) <= view.width);
	assert_true(!view.height || lines <= view.height);
}

static void names_stay_text_in_a_window_of_any_size(void **state)
{
	AUTO(fleet_ranking_free) struct fleet_ranking ranking = { 0 };
	json_auto_t *json = NULL;

	(void)state;
	add(&ranking, "a",
	    "'cause':{'kind':'cgroup','cgroup':'/\\u001b[2J\\r\\n\\u202e\\u65e5'},"
	    "'holders':[{'kind':'pod','namespace':'\\u001b','pod':'\\r','uid':'1'}]");
	fleet_ranking_add(&(struct agent_reply){ "b", .problem = "cut in a character \xe6" },
			  &ranking);
	add(&ranking, "c", "not JSON");
	add(&ranking, "d",
	    "'holders':[" AT_LIMIT ",{'kind':'cgroup','cgroup':'/\\u001b',"
	    "'not_contained':{'reason':'\\r','explanation':'\\u202e'}}]");
	fleet_ranking_sort(&ranking);
	assert_fits(&ranking, (struct fleet_view){ 0 });
	assert_fits(&ranking, (struct fleet_view){ .width = 80 });
	for (size_t size = 1; size < 130; size += 4)
		for (enum fleet_pane pane = 0; pane <= PANE_SILENT; pane++)
			assert_fits(&ranking, (struct fleet_view){ size, size / 4 + 1, .pane = pane,
								   .scroll = 9 });
	json = fleet_ranking_json(&ranking);
	assert_int_equal(json_array_size(json_object_get(json, "unanswered")), 2);
}

static const struct line_case {
	const char *name; /* what follows `kubectl nodetally` */
	enum command_bit command;
	const char
		*want; /* whom it asks, the namespace and the target; or the start of the error */
} lines[] = {
	{ "rank", FOR_RANK, "cluster - -" },
	{ "-n shop --context prod top", FOR_TOP, "cluster shop -" },
	{ "--node rank top", FOR_TOP, "rank - -" },
	{ "rank --agent=:1", FOR_RANK, "agent - -" },
	{ "explain web-1 -nshop --node=n1", FOR_EXPLAIN, "n1 shop shop/web-1" },
	{ "explain -n=shop deployment/web", FOR_EXPLAIN, "cluster shop shop/deployment/web" },
	{ "explain -n shop shop/web-1", FOR_EXPLAIN, "cluster shop shop/web-1" },
	{ "explain -n shop /data", FOR_EXPLAIN, "cluster shop /data" },
	{ "history -n shop", FOR_HISTORY, "cluster shop shop" },
	{ "cleanup", FOR_CLEANUP, "host - -" },
	{ "explain a b", FOR_EXPLAIN, "unexpected argument 'b'" },
	{ "rank --cluster --node n1", FOR_RANK, "--cluster is every node" },
	{ "rank --node n1 --agent :1", FOR_RANK, "--agent goes round" },
	{ "rank --agent :1 --context prod", FOR_RANK, "--context names a cluster" },
	{ "rank --node n1 -n shop", FOR_RANK, "--namespace picks" },
	{ "rank -n", FOR_RANK, "--namespace needs a value" },
};

static void check_line(void **state)
{
	const struct line_case *row = *state;
	AUTO(options_free) struct options options = { 0 };
	AUTO(arena_free) struct arena arena = { 0 };
	struct strings words = { 0 };
	struct error got;

	for (char *word = strtok(arena_strdup(&arena, row->name), " "); word;
	     word = strtok(NULL, " "))
		strings_add(&arena, &words, word);
	words = kubectl_arguments(&arena, (int)words.count, words.items);
	if (options_parse(row->command, (int)words.count, words.items, &options, &got) == 0)
		error_set(&got, 0, "%s %s %s",
			  options.cluster ? "cluster" : options.node ?: options.agent ? "agent" : "host",
			  options.namespace ?: "-", options.target ?: "-");
	if (!skip_prefix(got.text, row->want))
		fail_msg("%s", got.text);
}

static void the_plugin_gives_a_namespace_only_to_a_bare_name(void **state)
{
	(void)state;
	assert_true(kubectl_lacks_namespace("web-1"));
	assert_false(kubectl_lacks_namespace("shop/web-1"));
	assert_false(kubectl_lacks_namespace("images"));
	assert_false(kubectl_lacks_namespace("60bc9d36-47b4-4548-a303-cabf5fbaa38e"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nodes_go_by_pressure_then_time_then_room),
		cmocka_unit_test(a_climb_counts_once_on_each_node_and_outranks_size),
		cmocka_unit_test(a_pod_at_its_limit_puts_no_blame_on_the_largest),
		cmocka_unit_test(a_pod_over_its_limit_does_not_hide_a_leak),
		cmocka_unit_test(the_plugin_gives_a_namespace_only_to_a_bare_name),
		cmocka_unit_test(names_stay_text_in_a_window_of_any_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) | RUN_TABLE(lines, check_line);
}
