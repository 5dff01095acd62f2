/* What `nodetally history` asks for, and what it makes of the replies of one node and of many. */
#include "cli/history_table.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "check.h"
#include "cli/page_text.h"

#define AT(time) "'first':'2027-01-31T" time "Z','last':'2027-01-31T" time "Z','count':1"
#define POD(result, workload)                                                                      \
	"'action':'evict','result':'" result                                                       \
	"','trigger':'limit','resource':'inodes','namespace':'shop','pod':'p',"                    \
	"'workload':'" workload                                                                    \
	"','workload_kind':'Deployment','reason':'over_limit','amount':2000"

/* The decisions are written with ' for ". */
PRINTF(4, 5)
static void reply(struct history_view *view, const char *node, size_t matched, const char *format,
		  ...)
{
	AUTO(free_memory) char *decisions = FORMATTED(format);
	AUTO(buffer_free) struct buffer body = { 0 };

	buffer_printf(
		&body,
		"{'version':1,'began':'2027-01-01T00:00:00.000Z','matched':%zu,'decisions':[%s]}",
		matched, decisions);
	for (char *quote = body.data; (quote = strchr(quote, '\''));)
		*quote = '"';
	history_view_add(&(struct agent_reply){ node, 200, &body, NULL }, view);
}

static char *table_of(struct history_view *view)
{
	struct buffer table = { 0 };

	history_view_finish(view);
	history_table_render(view, &table);
	return buffer_take(&table);
}

static void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("no '%s' in:\n%s", part, text);
}

static void the_evidence_is_shown_and_stays_text(void **state)
{
	AUTO(history_view_free) struct history_view view = { .limit = 10 };
	AUTO(free_memory) char *table = NULL;

	(void)state;
	reply(&view, NULL, 1,
	      "{'first':'2027-01-30T01:00:00.000Z','last':'2027-01-31T09:05:00.250Z','count':3," POD(
		      "blocked",
		      "web") ","
			     "'fs':'nodefs','free':70000,'total':1000000,'threshold':80000,'limit':1000,'limit_source':'namespace','climb':5000,'climb_seconds':7200,'climb_pods':3,"
			     "'growing_in':{'container':'app','path':'/a\\u001b[2J\\nb\\u202e','command':'php\\u009b'},"
			     "'runner_up':{'holder':'cgroup /x','amount':40,'climb':30,'climb_seconds':120},'answer':'no\\r'}");
	table = table_of(&view);
	assert_string_equal(
		table,
		"LAST (UTC)           ACTION  RESULT   TRIGGER  SUBJECT\n"
		"2027-01-31 09:05:00  evict   blocked  limit    pod shop/p of Deployment web\n"
		"    when       3 times since 2027-01-30 01:00:00\n"
		"    why        is over its inode limit; held 2000 inodes; its 3 replicas gained 5000 in 2 hours\n"
		"    limit      1000, set by its Namespace\n"
		"    where      app: /a\\x1b[2J\\x0ab\\xe2\\x80\\xae, written by php\\xc2\\x9b\n"
		"    nodefs     70000 of 1000000 inodes free, against a threshold of 80000\n"
		"    runner-up  cgroup /x, which held 40 inodes, and gained 30 in 2 minutes\n"
		"    answer     no\\x0d\n\n"
		"The history of this host is complete since 2027-01-01 00:00:00 UTC.\n");
}

static void five_thousand_nodes_are_merged_by_time_in_bounded_memory(void **state)
{
	AUTO(history_view_free)
	struct history_view view = { .limit = 100, .since_utc_ms = 1798761600000 /* 2027 */ };
	AUTO(free_memory) char *table = NULL;

	(void)state;
	for (int i = 0; i < 5000; i++) {
		int rank = i * 7919 % 5000;
		AUTO(free_memory) char *node = xasprintf("n%d", rank);

		reply(&view, node, 1, "{'last':'2027-01-31T09:05:%02d.%03dZ'}", rank / 1000,
		      rank % 1000);
		assert_true(view.count <= 2 * view.limit + 2);
	}
	table = table_of(&view);
	assert_int_equal(view.count, 100);
	for (size_t i = 0; i < view.count; i++)
		assert_int_equal(strtoul(member_text(view.decisions[i].json, "node") + 1, NULL, 10),
				 4900 + i);
	assert_has(table, "the newest 100 of 5000");
	assert_has(table, "more.\nThe histories of all 5000 nodes cover that time.\n");
}

static void the_footer_of_a_large_cluster_is_a_few_lines(void **state)
{
	AUTO(history_view_free) struct history_view view = { .limit = 1, "web-1", 1 };
	AUTO(free_memory) char *table = NULL;
	const struct buffer none = { 0 };
	size_t lines = 0;

	(void)state;
	for (int i = 0; i < 5000; i++) {
		AUTO(free_memory) char *node = xasprintf("n%d", i);
		AUTO(free_memory) char *own = xasprintf("cannot dial %s", node);

		if (i < 1000)
			reply(&view, node, 0, "%s", "");
		else
			history_view_add(&(struct agent_reply){ node, 0, &none,
								i < 3000 ? "timed out" : own },
					 &view);
	}
	table = table_of(&view);
	assert_has(table, "No decisions in the namespace web-1.\n");
	assert_has(table, "1000 of 1000 nodes have a shorter history than that");
	assert_has(table, "n1009 and 1990 more: timed out\n");
	assert_has(table, "No answer from 1991 more nodes, for other reasons");
	for (const char *at = table; *at; at++)
		lines += *at == '\n';
	assert_in_range(lines, 1, 16);
}

static void a_narrow_terminal_gets_no_longer_line(void **state)
{
	(void)state;
	for (int summarizes = 0; summarizes < 2; summarizes++) {
		AUTO(history_view_free)
		struct history_view view = { summarizes, .limit = 10, .width = 80 };
		AUTO(free_memory) char *table = NULL;

		for (int i = 0; i < 2; i++)
			reply(&view, i ? "ip-10-0-0-1.ec2.internal" : "b", 1, "%s",
			      "{" AT("01:00:00.000") ",'climb':123456,'climb_seconds':7200," POD(
				      "observed", "checkout-frontend-canary") "}");
		table = table_of(&view);
		assert_has(table, "checkout-frontend-canary");
		assert_has(table, summarizes ? "over_limit (limit)" : "gained 123456");
		for (char *rest = table, *line; (line = strsep(&rest, "\n"));)
			if (strlen(line) > 80)
				fail_msg("too long: %s", line);
	}
}

static void a_summary_has_the_worst_first_and_says_what_is_missing(void **state)
{
	AUTO(history_view_free) struct history_view view = { true, .limit = 1 };
	struct buffer none = { 0 }, garbage = { "<html>\033", 7, 8 };
	AUTO(free_memory) char *table = NULL;
	json_auto_t *json = NULL;

	(void)state;
	reply(&view, "a", 4,
	      "{" AT("01:00:00.000") ",'action':'hold','result':'no_suspect','trigger':'soft','holder':'cgroup /x','resource':'bytes','amount':1024},"
				     "{" AT("01:00:00.000") ",'action':'taint','result':'added'},"
							    "{" AT("02:00:00.000") "," POD("observed", "db") "},{" AT(
								    "05:00:00.000") "," POD("observed",
											    "web") "}");
	reply(&view, "b", 2,
	      "{" AT("03:00:00.000") "," POD("observed", "web") "},{" AT("04:00:00.000") "," POD(
		      "evicted", "web") "}");
	reply(&view, "c", 0, "%s", "");
	history_view_add(&(struct agent_reply){ "e", 200, &garbage, NULL }, &view);
	history_view_add(&(struct agent_reply){ "d", 0, &none, "timed out" }, &view);
	table = table_of(&view);
	assert_has(
		table,
		"WORKLOAD             WOULD GO  EVICTED  REFUSED  HELD  NODES   INODES    BYTES  LAST (UTC)           WHY\n"
		"shop/Deployment/web         2        1        0     0      2     2000        -  2027-01-31 05:00:00  over_limit (limit)\n"
		"shop/Deployment/db          1        0        0     0      1     2000        -  2027-01-31 02:00:00  over_limit (limit)\n"
		"cgroup /x                   0        0        0     1      1        -     1KiB  2027-01-31 01:00:00  no_suspect (soft)\n\n"
		"Enforcing would have evicted 3 pods of 2 workloads, on 2 nodes.\n");
	assert_has(
		table,
		"2 of 5 nodes did not answer, and their decisions are missing.\nNo answer from e: its answer is no history");
	assert_has(table, "\nNo answer from d: timed out\n");
	json = history_view_json(&view);
	assert_string_equal(
		member_text(json_array_get(json_object_get(json, "workloads"), 0), "workload"),
		"web");
	assert_int_equal(json_array_size(json_object_get(json, "nodes")), 3);
	assert_int_equal(json_array_size(json_object_get(json, "unanswered")), 2);
}

#define CONTAIN(result, rest)                                                                      \
	"{" AT("01:00:00.000") ",'action':'contain','result':'" result "'," rest "}"
#define LOGS                                                                                       \
	"'trigger':'limit','resource':'inodes','namespace':'ops','pod':'p','workload':'logs','workload_kind':'DaemonSet'"
#define LOGS_HELD LOGS ",'reason':'at_limit','amount':1000"
#define SPOOL	  "'trigger':'hard','holder':'cgroup /spool','reason':'host','amount':70"

static char *containments_table(struct history_view *view)
{
	reply(view, "a", 3, "%s,%s,%s", CONTAIN("contained", LOGS_HELD),
	      CONTAIN("released", LOGS ",'creates_refused':41,'explanation':'It is gone.'"),
	      CONTAIN("observed", SPOOL));
	reply(view, "b", 2, "%s,%s", CONTAIN("contained", LOGS_HELD), CONTAIN("failed", SPOOL));
	return table_of(view);
}

static void containments_are_listed_and_summed_over_nodes(void **state)
{
	AUTO(history_view_free) struct history_view list = { .limit = 10 };
	AUTO(history_view_free) struct history_view wide = { true, .limit = 1 };
	AUTO(history_view_free) struct history_view narrow = { true, .limit = 1, .width = 130 };
	AUTO(free_memory) char *listed = containments_table(&list);
	AUTO(free_memory) char *columns = containments_table(&wide);
	AUTO(free_memory) char *words = containments_table(&narrow);
	json_auto_t *json = history_view_json(&wide);

	(void)state;
	assert_has(listed, "contain  contained  limit    pod ops/p of DaemonSet logs\n"
			   "    why        is at its inode limit; held 1000 inodes\n");
	assert_has(listed,
		   "    why        It is gone.\n    refused    41 of its creates by then\n");
	assert_has(
		columns,
		"WORKLOAD            WOULD GO  EVICTED  REFUSED  HELD  WOULD CONTAIN  CONTAINED  NODES   INODES    BYTES  LAST (UTC)           WHY\n"
		"ops/DaemonSet/logs         0        0        0     0              0          2      2     1000        -  2027-01-31 01:00:00  at_limit (limit)\n"
		"cgroup /spool              0        0        0     0              1          0      2       70        -  2027-01-31 01:00:00  host (hard); 1 that the kernel could not contain\n\n"
		"Enforcing would have evicted no further pod.\nIt would have contained 1 pod or cgroup.\n");
	assert_has(words, "    at_limit (limit), contained 2, 1000 inodes, on 2 nodes");
	assert_int_equal(member_amount(json_array_get(json_object_get(json, "workloads"), 1),
				       "cannot_contain"),
			 1);
}

static const struct target_case {
	const char *name;
	const char *arguments; /* NULL: it is refused */
} targets[] = {
	{ "shop", "&namespace=shop" },
	{ "shop/a&b", "&namespace=shop&name=a%26b" },
	{ "shop/deployment/web", "&namespace=shop&kind=Deployment&name=web" },
	{ "shop/deploy/web", "&namespace=shop&kind=Deployment&name=web" },
	{ "shop/statefulsets.apps/db", "&namespace=shop&kind=StatefulSet&name=db" },
	{ "shop/rollout/web", "&namespace=shop&kind=rollout&name=web" },
	{ "shop/pod/web-1", "&namespace=shop&name=web-1" },
	{ "shop/pvc/data", NULL },
	{ "shop/", NULL },
	{ "shop//web", NULL },
	{ "/var/spool", NULL },
	{ "a/b/c/d", NULL },
	{ "", NULL },
};

static void check_target(void **state)
{
	const struct target_case *row = *state;
	const struct options options = { .target = row->name, .limit = 5, .since_ms = 90000 };
	AUTO(free_memory)
	char *wanted = xasprintf("/v1/history?limit=5%s&since=1m30s", row->arguments ?: "");
	struct error error;
	AUTO(free_memory) char *page = history_page_for(&options, &error);

	assert_string_equal(page ?: "refused", row->arguments ? wanted : "refused");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_evidence_is_shown_and_stays_text),
		cmocka_unit_test(five_thousand_nodes_are_merged_by_time_in_bounded_memory),
		cmocka_unit_test(the_footer_of_a_large_cluster_is_a_few_lines),
		cmocka_unit_test(a_narrow_terminal_gets_no_longer_line),
		cmocka_unit_test(containments_are_listed_and_summed_over_nodes),
		cmocka_unit_test(a_summary_has_the_worst_first_and_says_what_is_missing),
	};

	return RUN_TABLE(targets, check_target) + cmocka_run_group_tests(tests, NULL, NULL);
}
