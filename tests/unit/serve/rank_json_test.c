#include "check.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "sample.h"
#include "serve/rank_json.h"

static const struct row {
	const char *name; /* a path into the ranking */
	const char *json; /* NULL if nothing is there */
} rows[] = {
	{ "enforce", "[\"evict\"]" },
	{ "filesystems.0.trigger", "\"hard\"" },
	{ "filesystems.0.held", "\"none\"" },
	{ "filesystems.0.exhaustion_seconds", "35" },
	{ "filesystems.0.victim",
	  "{\"kind\":\"pod\",\"namespace\":\"default\",\"pod\":\"leaker\",\"uid\":\"u2\",\"grace_seconds\":1,\"freeze\":false}" },
	{ "filesystems.0.threshold_seconds.hard", "0" },
	{ "filesystems.0.cause.workload", "{\"kind\":\"StatefulSet\",\"name\":\"leak\"}" },
	{ "filesystems.0.cause.climb.pods", "1" },
	{ "filesystems.0.holders.0.blame", "\"growing\"" },
	{ "filesystems.0.holders.0.obstacle", "\"none\"" },
	{ "filesystems.0.holders.1.climb", "null" },
	{ "filesystems.0.holders.3.obstacle", "\"host\"" },
	{ "filesystems.0.cause.pod", "\"leaker\"" },
	{ "filesystems.0.holders.0.rank", "1" },
	{ "filesystems.0.holders.0.reclaimable", "600000" },
	{ "filesystems.0.holders.0.growth", "500000" },
	{ "filesystems.0.holders.0.would_go", "true" },
	{ "filesystems.0.holders.0.largest_dir.path", "\"/pods/u2/scratch\\u001b]0;x\\u0007\"" },
	{ "filesystems.0.holders.1.reason", "\"quiet\"" },
	{ "filesystems.0.holders.1.inodes.layer", "700" },
	{ "filesystems.0.holders.1.largest_dir", "null" },
	{ "filesystems.0.holders.2.uid", "\"u3\"" },
	{ "filesystems.0.holders.3.cgroup", "\"/a\\\"b\\\\c\\n\\u001b[2J\\ufffdff\"" },
	{ "filesystems.0.holders.4", NULL },
	{ "filesystems.0.unattributed", "328097" },
	{ "filesystems.0.images", "{\"in_use\":20000,\"unused\":8000,\"complete\":true}" },
	{ "filesystems.0.bytes.total", "107374182400" },
	{ "filesystems.0.bytes.available", "42949672960" },
	{ "filesystems.0.bytes.exact", "true" },
	{ "filesystems.0.bytes.images.unused", "26843545600" },
	{ "filesystems.0.bytes.trigger", "\"none\"" },
	{ "filesystems.0.bytes.cause.bytes", "21474836480" },
	{ "filesystems.0.bytes.cause.growing_in.container", "null" },
	{ "filesystems.0.bytes.cause.growing_in.command", "\"log\\u0007\"" },
	{ "filesystems.0.holders.0.growing_in.container", "\"app\"" },
	{ "filesystems.0.holders.1.growing_in", "null" },
	{ "filesystems.0.bytes.cause.growing_in.host_path",
	  "\"/var/log/a\\u001b[2J\\n\\ufffdff.log\"" },
	{ "filesystems.0.bytes.holders.0.bytes.layer", "3221225472" },
	{ "filesystems.0.bytes.holders.0.reclaimable", "3222274048" },
	{ "filesystems.0.bytes.holders.0.largest_dir.bytes", "3221225472" },
	{ "filesystems.0.bytes.holders.0.inodes", NULL },
	{ "filesystems.0.bytes.holders.4", NULL },
	{ "run",
	  "{\"inodes\":800000,\"inodes_free\":790000,\"bytes\":{\"total\":2147483648,\"available\":104857600}}" },
	{ "cpu.holders.4", NULL },
	{ "cpu.usage_ratio", "0.425" },
	{ "cpu.holders.0.seconds", "1.500000001" },
	{ "cpu.holders.0.wait_seconds", NULL },
	{ "cpu.holders.0.requested_cores", "0.25" },
	{ "taints.1", "{\"key\":\"t/severe\",\"wanted\":true,\"active\":false}" },
};

static void check_row(void **state)
{
	const struct row *row = *state;
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	AUTO(free_memory) char *path = xstrdup(row->name);
	json_auto_t *ranking = sample_ranking(sample);
	json_auto_t *wanted = json_loads(row->json, JSON_DECODE_ANY, NULL);
	const json_t *value = ranking;

	for (const char *step = strtok(path, "."); step; step = strtok(NULL, "."))
		value = json_is_array(value) ? json_array_get(value, strtoul(step, NULL, 10))
					     : json_object_get(value, step);
	if (row->json ? !json_equal(value, wanted) : value != NULL)
		fail_msg("it is %s", json_dumps(value, JSON_ENCODE_ANY));
}

static void strings_are_ascii_and_numbers_are_short(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	AUTO(buffer_free) struct buffer text = { 0 };

	(void)state;
	sample->report.node_name = "é😀\xc2\x9b[";
	sample->holders[SAMPLE_QUIET].holdings[NODE_INODES].created = UINT64_MAX;
	sample->holders[SAMPLE_QUIET].cpu_ns = 100000000;
	sample->holders[SAMPLE_LEAKER].cpu_ns = 999999123456789;
	rank_json_render(sample_report(sample), &text);
	assert_non_null(strstr(text.data, "\"node\":\"\\u00E9\\uD83D\\uDE00\\u009B[\","));
	assert_non_null(strstr(text.data, "\"created\":9223372036854775807,"));
	assert_non_null(strstr(text.data, "\"seconds\":0.1,"));
	assert_non_null(strstr(text.data, "\"seconds\":999999.123456789}"));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		strings_are_ascii_and_numbers_are_short) };

	return RUN_TABLE(rows, check_row) | cmocka_run_group_tests(tests, NULL, NULL);
}
