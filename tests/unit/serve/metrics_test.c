#include "check.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "sample.h"
#include "serve/metrics.h"

#define EVICTED_WEB                                                                                \
	"namespace=\"shop\",workload=\"web\",action=\"evict\",trigger=\"hard\",result=\"evicted\""
#define QUIET  "namespace=\"default\",pod=\"quiet\",uid=\"u1\""
#define LEAKER "namespace=\"default\",pod=\"leaker\",uid=\"u2\""
#define LEAK                                                                                       \
	"fs=\"nodefs\",resource=\"inodes\",part=\"reclaimable\",namespace=\"default\","            \
	"workload=\"leak\",workload_kind=\"StatefulSet\""

static void on_btrfs(struct sample *sample)
{
	sample->snapshot.gauges[NODE_INODES] = (struct gauge){ .present = true, .type = "btrfs" };
}

static void without_bytes(struct sample *sample)
{
	sample->snapshot.gauges[NODE_BYTES].counted = false;
}

static void short_of_bytes(struct sample *sample)
{
	sample->snapshot.gauges[NODE_INODES].free = 900000;
	sample->snapshot.gauges[NODE_BYTES].free = GIB;
	sample->snapshot.clustered = false;
}

static void full_of_images(struct sample *sample)
{
	sample->snapshot.gauges[NODE_BYTES].free = 16 * GIB;
}

static void without_run(struct sample *sample)
{
	sample->report.run = NULL;
}

static void with_imagefs(struct sample *sample)
{
	sample->snapshot.gauges[IMAGE_INODES] = sample->snapshot.gauges[NODE_INODES];
	sample->holders[SAMPLE_QUIET].holdings[IMAGE_INODES].amount[LOCATION_LAYER] = 55;
}

static void standalone(struct sample *sample)
{
	sample->snapshot.clustered = sample->snapshot.pods_synced = false;
	sample->holders[SAMPLE_QUIET].pod = sample->holders[SAMPLE_LEAKER].pod = NULL;
	sample->report.requested = sample->report.allocatable = NULL;
}

static void with_namesakes(struct sample *sample)
{
	static const struct pod namesake = {
		.namespace = "default",
		.name = "quiet",
		.uid = "u1",
		.controller = { "example.com/v1", "StatefulSet", "leak", "c2" },
	};
	struct holder *holder = &sample->holders[SAMPLE_QUIET];

	holder->pod = &namesake;
	holder->holdings[NODE_INODES].amount[LOCATION_LAYER] += 3000;
	holder->holdings[NODE_INODES].growth[PART_OWN].gained = 3000;
	sample->snapshot.now_ms += 1000;
}

static void with_waits(struct sample *sample)
{
	sample->snapshot.times_waits = true;
}

static void unlisted_pod_runs(struct sample *sample)
{
	sample->holders[SAMPLE_UNLISTED].running = true;
}

static void after_a_loss(struct sample *sample)
{
	sample->snapshot.degraded = true;
	sample->snapshot.lost_events[LOSS_INODES_FULL] = 9;
}

static void with_a_quota(struct sample *sample)
{
	sample->snapshot.contain = CONTAIN_READY;
	sample->holders[SAMPLE_QUIET].quota = 5000;
}

static void after_refusals(struct sample *sample)
{
	sample->holders[SAMPLE_QUIET].refusals = (struct refusals){ 7, { 20, 300 }, 1 };
}

static void with_a_listed_cgroup(struct sample *sample)
{
	sample->snapshot.contain = CONTAIN_READY;
	sample->holders[SAMPLE_CGROUP].standing = STANDING_LISTED;
}

static void unable_to_contain(struct sample *sample)
{
	sample->snapshot.contain = CONTAIN_UNABLE;
}

static const struct row {
	const char *name;
	void (*change)(struct sample *sample);
	const char *present; /* a whole line, after the prefix */
	const char *absent;  /* the start of one */
} rows[] = {
	{ "a pod's inodes",
	  .present = "pod_inodes{" LEAKER ",fs=\"nodefs\",location=\"emptydir\"} 600000",
	  .absent = "fs_inodes{fs=\"imagefs\"" },
	{ "a pod's bytes are du's, without the inodes' own",
	  .present = "pod_bytes{" QUIET ",fs=\"nodefs\",location=\"layer\"} 3221225472" },
	{ "available bytes", .present = "fs_bytes_available{fs=\"nodefs\"} 42949672960" },
	{ "the exact hooks", .present = "fs_bytes_exact{fs=\"nodefs\"} 1" },
	{ "images are no cgroup", .present = "image_inodes{fs=\"nodefs\",state=\"in_use\"} 20000",
	  .absent = "cgroup_inodes{cgroup=\"images" },
	{ "unused images", .present = "image_bytes{fs=\"nodefs\",state=\"unused\"} 26843545600" },
	{ "unattributed inodes include the images",
	  .present = "fs_inodes_unattributed{fs=\"nodefs\"} 328097" },
	{ "inode pressure is not of bytes",
	  .present = "fs_bytes_pressure{fs=\"nodefs\",state=\"active\"} 0" },
	{ "a hold of bytes is not of inodes", short_of_bytes,
	  "disk_eviction_held{fs=\"nodefs\",reason=\"standalone\"} 1",
	  "eviction_held{fs=\"nodefs\",reason=\"standalone\"} 1" },
	{ "84% full with unused images is routine", full_of_images,
	  .present = "fs_bytes_pressure_routine{fs=\"nodefs\"} 1" },
	{ "bytes that are not counted are not zero", without_bytes,
	  "fs_bytes{fs=\"nodefs\"} 107374182400", "pod_bytes{" },
	{ "inodes in /run", .present = "run_inodes_free 790000" },
	{ "bytes in /run", .present = "run_bytes_available 104857600" },
	{ "a /run that is not known is not full", without_run, "seeded 1", "run_" },
	{ "a pod's workload",
	  .present = "pod_info{" LEAKER ",workload=\"leak\",workload_kind=\"StatefulSet\"} 1",
	  .absent = "pod_info{uid=" },
	{ "a pod that stands alone",
	  .present = "pod_info{" QUIET ",workload=\"quiet\",workload_kind=\"Pod\"} 1" },
	{ "a workload's climb", .present = "climb_rate{" LEAK "} 2000" },
	{ "a climb past the threshold", .present = "climb_threshold_seconds{" LEAK "} 0" },
	{ "workloads of one name make one series", with_namesakes,
	  "climb_threshold_seconds{" LEAK "} 0", "climb_threshold_seconds{" LEAK "} +Inf" },
	{ "a climb with a hostile name",
	  .present = "climb_seconds{fs=\"nodefs\",resource=\"bytes\",part=\"elsewhere\","
		     "path=\"/a\\\"b\\\\c\\n\033[2J\xef\xbf\xbd"
		     "ff\"} 250" },
	{ "its rank", .present = "pod_eviction_rank{" QUIET ",fs=\"nodefs\"} 2" },
	{ "what it created", .present = "pod_inodes_created_total{" QUIET ",fs=\"nodefs\"} 900" },
	{ "CPU to the nanosecond", .present = "pod_cpu_seconds_total{" QUIET "} 1.500000001" },
	{ "its wait", with_waits, .present = "pod_cpu_wait_seconds_total{" QUIET "} 2.25" },
	{ "its throttling", with_waits,
	  .present = "pod_cpu_throttled_seconds_total{" QUIET "} 0.5" },
	{ "no wait where the kernel records none",
	  .present = "pod_cpu_seconds_total{" QUIET "} 1.500000001",
	  .absent = "pod_cpu_wait_seconds_total{" },
	{ "and no throttling", .present = "pod_cpu_seconds_total{" QUIET "} 1.500000001",
	  .absent = "pod_cpu_throttled_seconds_total{" },
	{ "cores requested",
	  .present = "pod_requested{" QUIET ",resource=\"cpu\",unit=\"core\"} 0.25" },
	{ "more bytes than a double holds",
	  .present = "node_requested{resource=\"memory\",unit=\"byte\"} 9007199254740993" },
	{ "what nobody asks for is zero",
	  .present = "node_requested{resource=\"example.com/gpu\",unit=\"integer\"} 0",
	  .absent = "node_requested{resource=\"pods\"" },
	{ "whole cores", .present = "node_allocatable{resource=\"cpu\",unit=\"core\"} 4" },
	{ "a pod that is not listed", unlisted_pod_runs,
	  .present = "pod_cpu_seconds_total{uid=\"u3\"} 0" },
	{ "a pod that ended before the agent began has no counters",
	  .present = "pod_inodes{uid=\"u3\",fs=\"nodefs\",location=\"logs\"} 3",
	  .absent = "pod_cpu_seconds_total{uid=\"u3\"" },
	{ "a hostile name", .present = "cgroup_inodes{cgroup=\"/a\\\"b\\\\c\\n\033[2J\xef\xbf\xbd"
				       "ff\",fs=\"nodefs\"} 1200" },
	{ "the time left", .present = "fs_exhaustion_seconds{fs=\"nodefs\"} 35" },
	{ "the pressure", .present = "fs_pressure{fs=\"nodefs\",state=\"active\"} 1" },
	{ "the node's CPU", .present = "node_cpu_usage_ratio 0.425" },
	{ "evictions", .present = "evictions_total{trigger=\"hard\",result=\"evicted\"} 3" },
	{ "evictions for bytes",
	  .present = "disk_evictions_total{trigger=\"hard\",result=\"evicted\"} 5" },
	{ "decisions", .present = "decisions_total{" EVICTED_WEB "} 8" },
	{ "the last decision",
	  .present = "last_decision_timestamp_seconds{" EVICTED_WEB "} 1800000000.25" },
	{ "a taint that is only wanted", .present = "taint_active{key=\"t/severe\"} 0" },
	{ "a signal that is missing is not zero",
	  .present = "taint_signal_available{signal=\"cpu.pressure\"} 0",
	  .absent = "taint_signal_ratio{signal=\"cpu.pressure\"" },
	{ "lost events", after_a_loss, .present = "lost_events_total{reason=\"inodes_full\"} 9" },
	{ "degraded counts", after_a_loss, .present = "degraded 1" },
	{ "a second filesystem", with_imagefs,
	  .present = "pod_inodes{" QUIET ",fs=\"imagefs\",location=\"layer\"} 55" },
	{ "what is not counted is not zero", on_btrfs, "fs_counted{fs=\"nodefs\",type=\"btrfs\"} 0",
	  "pod_inodes{" },
	{ "no exhaustion in sight", on_btrfs, "fs_exhaustion_seconds{fs=\"nodefs\"} +Inf",
	  "fs_inodes_unattributed" },
	{ "without the switch nothing is available or refused",
	  .present = "enforcing{action=\"contain\"} 0", .absent = "containment_available" },
	{ "a kernel that cannot contain", unable_to_contain, "containment_available 0",
	  "pod_creates_refused_total" },
	{ "a quota's counter is there before its first refusal", with_a_quota,
	  "pod_creates_refused_total{" QUIET ",trigger=\"limit\"} 0",
	  "pod_creates_refused_total{" QUIET ",trigger=\"hard\"" },
	{ "so is a cause's", with_a_quota,
	  "pod_creates_refused_total{" LEAKER ",trigger=\"hard\"} 0",
	  "cgroup_creates_refused_total" },
	{ "and a listed cgroup's", with_a_listed_cgroup,
	  "cgroup_creates_refused_total{cgroup=\"/a\\\"b\\\\c\\n\033[2J\xef\xbf\xbd"
	  "ff\",trigger=\"hard\"} 0",
	  "pod_last_refusal" },
	{ "refusals outlast the containment, on both filesystems", after_refusals,
	  "pod_creates_refused_total{" QUIET ",trigger=\"hard\"} 320", "pod_contained" },
	{ "standalone", standalone, "eviction_held{fs=\"nodefs\",reason=\"standalone\"} 1",
	  "node_requested" },
};

static void check_row(void **state)
{
	const struct row *row = *state;
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	AUTO(buffer_free) struct buffer page = { 0 };
	AUTO(free_memory) char *line = xasprintf("\n" METRIC_PREFIX "%s\n", row->present);
	AUTO(free_memory) char *start = xasprintf("\n" METRIC_PREFIX "%s", row->absent ?: "");

	if (row->change)
		row->change(sample);
	metrics_render(sample_report(sample), &page);
	if (!strstr(page.data, line) || (row->absent && strstr(page.data, start)))
		fail_msg("the page is:\n%s", page.data);
}

static void every_metric_appears_once_with_its_type(void **state)
{
	static const struct volume volume = { .path = "/mnt/data" };
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	AUTO(buffer_free) struct buffer page = { 0 };

	(void)state;
	with_imagefs(sample);
	sample->holders[SAMPLE_IMAGES].kind = HOLDER_VOLUME;
	sample->holders[SAMPLE_IMAGES].volume = &volume;
	sample->holders[SAMPLE_IMAGES].key++;
	with_waits(sample);
	with_a_listed_cgroup(sample);
	after_refusals(sample);
	sample_report(sample);
	for (size_t i = 0; i < sample->verdict.gauges[NODE_INODES].row_count; i++)
		sample->verdict.gauges[NODE_INODES].rows[i].containment =
			(struct containment){ CONTAINMENT_ACTIVE, .trigger = TRIGGER_HARD };
	metrics_render(&sample->report, &page);
	for (size_t i = 0; i < metric_source_count; i++) {
		AUTO(free_memory)
		char *type =
			xasprintf("# TYPE " METRIC_PREFIX "%s ", metric_sources[i].metric.name);
		const char *first = strstr(page.data, type);

		assert_true(first && !strstr(first + 1, type));
	}
	assert_non_null(strstr(page.data, "# TYPE nodetally_evictions_total counter\n"));
	assert_non_null(strstr(page.data, "# TYPE nodetally_pod_inodes gauge\n"));
}

/* The policy gives such a cgroup a row, with a holder that is not the snapshot's. */
static void a_contained_cgroup_that_has_exited_has_one_series(void **state)
{
	static const struct holder exited = { "/spool", 7, .kind = HOLDER_CGROUP };
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	AUTO(buffer_free) struct buffer page = { 0 };
	const char *series;

	(void)state;
	sample_report(sample);
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++) {
		struct gauge_verdict *verdict =
			&sample->verdict.gauges[gauge_of(resource, FS_NODE)];
		struct holder_row *row = &verdict->rows[verdict->row_count - 1];

		row->holder = &exited;
		row->containment =
			(struct containment){ CONTAINMENT_ACTIVE, .trigger = TRIGGER_HARD };
	}
	metrics_render(&sample->report, &page);
	series = strstr(page.data,
			"cgroup_contained{cgroup=\"/spool\",fs=\"nodefs\",trigger=\"hard\"} 1\n");
	assert_non_null(series);
	assert_ptr_equal(strstr(page.data, "{cgroup=\"/spool"), strchr(series, '{'));
	assert_null(strstr(strchr(series, '\n'), "{cgroup=\"/spool"));
}

static void decimals_are_exact(void **state)
{
	static const struct {
		uint64_t value;
		unsigned places;
		const char *text;
	} cases[] = {
		{ 0, 0, "0" },
		{ 0, 9, "0" },
		{ 100, 0, "100" },
		{ 100, 3, "0.1" },
		{ 1, 9, "0.000000001" },
		{ 20000, 3, "20" },
		{ 10501, 3, "10.501" },
		{ UINT64_MAX, 0, "18446744073709551615" },
		{ UINT64_MAX, 19, "1.8446744073709551615" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(buffer_free) struct buffer buffer = { 0 };
		AUTO(free_memory) char *line = xasprintf(METRIC_PREFIX "x %s\n", cases[i].text);
		struct metric_family family = { &(struct metric){ .name = "x" }, &buffer,
						.started = true };

		family_decimal(&family, NULL, cases[i].value, cases[i].places);
		assert_string_equal(buffer.data, line);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_metric_appears_once_with_its_type),
		cmocka_unit_test(a_contained_cgroup_that_has_exited_has_one_series),
		cmocka_unit_test(decimals_are_exact),
	};

	return RUN_TABLE(rows, check_row) | cmocka_run_group_tests(tests, NULL, NULL);
}
