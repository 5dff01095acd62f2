#include "sample.h"

#include "check.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "serve/rank_json.h"
#include "timeline/sim.h"

static struct resource requests[] = { { "cpu", 250 }, { "memory", INT64_C(9007199254740993) } };
static struct resource offers[] = { { "cpu", 4000 }, { "example.com/gpu", 2 }, { "pods", 110 } };
static const struct resources requested = { requests, ARRAY_SIZE(requests) };
static const struct resources allocatable = { offers, ARRAY_SIZE(offers) };

static const struct pod quiet = {
	.namespace = "default",
	.name = "quiet",
	.uid = "u1",
	.host_uid = "u1",
	.requests = { requests, ARRAY_SIZE(requests) },
};
static const struct pod leaker = {
	.namespace = "default",
	.name = "leaker",
	.uid = "u2",
	.host_uid = "u2",
	.controller = { "apps/v1", "StatefulSet", "leak", "c1" },
};

static const struct spot host_spot = { HOSTILE_FILE, .command = "log\a" };
static const struct spot pod_spot = { "/pods/u2/scratch/a", "app",
				      "/scratch/a\xe2\x80\xae\xe2\x80\xac", "php\033" };

static const struct holder holders[SAMPLE_HOLDERS] = {
	{ .id = "u1",
	  .pod = &quiet,
	  .running = true,
	  .cpu_ns = 1500000001,
	  .wait_ns = 2250000000,
	  .throttled_ns = 500000000,
	  .holdings[NODE_INODES] = { .amount[LOCATION_LAYER] = 700, .created = 900 } },
	{ .id = "u2",
	  .pod = &leaker,
	  .running = true,
	  .holdings[NODE_INODES] = { .amount[LOCATION_EMPTYDIR] = 600000,
				     .largest_dir = "/pods/u2/scratch\033]0;x\a",
				     .largest_dir_amount = 600000,
				     .spots[PART_OWN] = &pod_spot,
				     .largest_dir_location = LOCATION_EMPTYDIR } },
	{ .id = "u3", .holdings[NODE_INODES].amount[LOCATION_LOGS] = 3 },
	{ .kind = HOLDER_CGROUP,
	  .id = HOSTILE_CGROUP,
	  .running = true,
	  .holdings[NODE_INODES].amount[LOCATION_ELSEWHERE] = 1200 },
	{ .kind = HOLDER_IMAGES, .id = IMAGES_ID },
};

static const struct tainter_status tainter = {
	.taints = { { "t/high", true, true },
		    { "t/severe", true, false },
		    { "t/inodes", false, false } },
	.readings = { { "cpu.usage", true, 42.5 }, { "cpu.pressure", false, 0 } },
	.reading_count = 2,
};

static const struct gauge nodefs = {
	.present = true,
	.counted = true,
	.type = "ext4",
	.path = "/var/lib/kubelet",
	.total = 1000000,
	.free = 70000,
	.unattributed = 328097,
};

static const struct room run[FS_RESOURCES] = { { 800000, 790000 }, { 2 * GIB, 100 * MIB } };

static void add_bytes(struct sample *sample)
{
	struct gauge *inodes = &sample->snapshot.gauges[NODE_INODES];
	struct holder *images = &sample->holders[SAMPLE_IMAGES];

	sample->snapshot.gauges[NODE_BYTES] = (struct gauge){
		.present = true,
		.counted = true,
		.exact = true,
		.type = nodefs.type,
		.path = nodefs.path,
		.total = 100 * GIB,
		.free = 40 * GIB,
		.unattributed = 7 * GIB,
		.images_unused = 25 * GIB,
		.images_unused_most = 25 * GIB,
	};
	sample->holders[SAMPLE_QUIET].holdings[NODE_BYTES] = (struct holding){
		.amount[LOCATION_LAYER] = 3 * GIB,
		.metadata[PART_OWN] = MIB,
		.largest_dir = "/layers/7",
		.largest_dir_amount = 3 * GIB,
	};
	sample->holders[SAMPLE_CGROUP].holdings[NODE_BYTES] = (struct holding){
		.amount[LOCATION_ELSEWHERE] = 20 * GIB,
		.spots[PART_ELSEWHERE] = &host_spot,
	};
	images->holdings[NODE_BYTES].amount[LOCATION_ELSEWHERE] = 30 * GIB;
	images->holdings[NODE_INODES].amount[LOCATION_ELSEWHERE] = 28000;
	inodes->unattributed -= 28000;
	inodes->images_unused = inodes->images_unused_most = 8000;
}

static void sample_observe(struct sample *sample)
{
	record_observe(&sample->record, &sample->snapshot);
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		sample->snapshot.gauges[id].used_growth.gained = 0;
		for (size_t i = 0; i < SAMPLE_HOLDERS; i++)
			for (enum part part = 0; part < PARTS; part++)
				sample->holders[i].holdings[id].growth[part].gained = 0;
	}
}

static void add_evictions(struct sample *sample, const char *resource, int count)
{
	json_auto_t *fields =
		json_pack("{ss ss ss ss ss ss}", "action", "evict", "result", "evicted", "trigger",
			  "hard", "resource", resource, "namespace", "shop", "workload", "web");

	while (count--)
		counters_add(&sample->history.counters, fields, 1, UINT64_C(1800000000250));
}

static struct sample *sample_make(bool with_bytes)
{
	struct sample *sample = xcalloc(1, sizeof(*sample));

	memcpy(sample->holders, holders, sizeof(holders));
	sample->snapshot = (struct snapshot){
		.now_ms = 750000,
		.gauges[NODE_INODES] = nodefs,
		.holders = sample->holders,
		.holder_count = SAMPLE_HOLDERS,
		.seeded = true,
		.clustered = true,
		.pods_synced = true,
	};
	if (with_bytes)
		add_bytes(sample);
	sample->config = sim_default_config();
	record_init(&sample->record);
	sample->policy = (struct eviction_policy){ &sample->config, .record = &sample->record };
	for (size_t i = 0; i < SAMPLE_HOLDERS; i++)
		sample->holders[i].key = hash_text(holders[i].id);
	sample_observe(sample);
	sample->snapshot.dated = true;
	sample->snapshot.now_ms += 250000;
	sample->snapshot.gauges[NODE_INODES].used_growth.gained = 500000;
	sample->holders[SAMPLE_LEAKER].holdings[NODE_INODES].growth[PART_OWN].gained = 500000;
	if (with_bytes) {
		sample->snapshot.gauges[NODE_BYTES].used_growth.gained = 15 * GIB;
		sample->holders[SAMPLE_CGROUP].holdings[NODE_BYTES].growth[PART_ELSEWHERE].gained =
			15 * GIB;
	}
	sample_observe(sample);
	history_init(&sample->history);
	add_evictions(sample, "inodes", 3);
	add_evictions(sample, "bytes", 5);
	sample->report = (struct report){
		.snapshot = &sample->snapshot,
		.verdict = &sample->verdict,
		.config = &sample->config,
		.run = with_bytes ? run : NULL,
		.evicts = true,
		.counters = &sample->history.counters,
		.tainter = &tainter,
		.node_name = "node1",
		.requested = &requested,
		.allocatable = &allocatable,
		.api_healthy = true,
	};
	return sample;
}

struct sample *sample_new(void)
{
	return sample_make(false);
}

struct sample *sample_new_with_bytes(void)
{
	return sample_make(true);
}

void sample_free(struct sample **sample)
{
	verdict_free(&(*sample)->verdict);
	history_free(&(*sample)->history);
	record_free(&(*sample)->record);
	free(*sample);
}

const struct report *sample_report(struct sample *sample)
{
	verdict_free(&sample->verdict);
	sample_observe(sample);
	eviction_judge(&sample->policy, &sample->snapshot, &sample->verdict);
	return &sample->report;
}

json_t *sample_ranking(struct sample *sample)
{
	AUTO(buffer_free) struct buffer text = { 0 };
	json_error_t error;
	json_t *ranking;

	rank_json_render(sample_report(sample), &text);
	ranking = json_loads(text.data, JSON_REJECT_DUPLICATES, &error);
	if (!ranking)
		fail_msg("%s in %s", error.text, text.data);
	return ranking;
}
