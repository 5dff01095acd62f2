/* A volume with a hostile path in every view: JSON, metrics, `rank` and `top`. */
#include "check.h"

#include "../policy/inode_sim.h"
#include "../serve/sample.h"
#include "base/cleanup.h"
#include "cli/rank_table.h"
#include "cli/top_frame.h"
#include "serve/metrics.h"
#include "serve/rank_json.h"

#define PATH	  "/mnt/\"a\033[2J\n\xff\xe2\x80\x8f"
#define JSON_PATH "\"/mnt/\\\"a\\u001B[2J\\n\\uFFFDff\\u200F\""
#define IDENTITY  "{\"kind\":\"volume\",\"path\":" JSON_PATH ",\"claim\":\"shop/data\","

enum view {
	JSON,
	METRICS,
	RANK,
	TOP,
	VIEWS
};

static const struct row {
	const char *name;
	enum view view;
	const char *part;
} rows[] = {
	{ "the cause", JSON, "\"cause\":" IDENTITY "\"inodes\":125000," },
	{ "its inodes", JSON,
	  "\"volumes\":[" IDENTITY
	  "\"inodes\":125000,\"unattributed\":45000,\"growth\":120000,\"rate\":2000," },
	{ "its bytes", JSON, "\"volumes\":[" IDENTITY "\"bytes\":512000000," },
	{ "its writers", JSON,
	  "\"pod\":\"new\",\"uid\":\"new\",\"inodes\":80000},{\"kind\":\"pod\"" },
	{ "former ones", JSON, "\"former_writers\":\"default/old\"" },
	{ "what no pod or cgroup has", JSON, "\"unattributed\":845000," },
	{ "what no eviction frees", JSON, "\"immovable\":925000," },
	{ "its series", METRICS, "\",namespace=\"shop\",claim=\"data\",fs=\"nodefs\"} 125000\n" },
	{ "that of bytes", METRICS,
	  "\",namespace=\"shop\",claim=\"data\",fs=\"nodefs\"} 512000000\n" },
	{ "the unattributed series", METRICS, "unattributed{fs=\"nodefs\"} 845000\n" },
	{ "its row", RANK,
	  "  written by default/new, and earlier by default/old\n        of claim shop/data\n" },
	{ "the rest, without it", RANK, " 800000  -" },
	{ "its row in top", TOP, "\nvolume /mnt/\"a\\x1b[2J" },
};

/* The simulated ledger has a volume on one gauge. */
static void bytes_add(struct sim *sim)
{
	sim->snapshot.gauges[NODE_INODES].type = "ext4";
	sim->snapshot.gauges[NODE_BYTES] = (struct gauge){ .present = true,
							   .counted = true,
							   .type = "ext4",
							   .total = 100 * GIB,
							   .free = 50 * GIB };
	sim_measure(sim);
	for (size_t i = 0; i < sim->snapshot.holder_count; i++) {
		struct holding *holdings = sim->snapshot.holders[i].holdings;

		holdings[NODE_BYTES].amount[LOCATION_ELSEWHERE] =
			4096 * holding_elsewhere(&holdings[NODE_INODES]);
	}
	record_observe(&sim->record, &sim->snapshot);
}

static struct buffer views[VIEWS];

static void views_render(void)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	AUTO(rank_reply_free) struct rank_reply reply = { 0 };
	AUTO(top_frame_free) struct top_frame frame = { 0 };
	struct sim *sim = sim_node(1000000, 800000);

	sim_add(sim, &(struct actor){ "reader", 5000, .volume = PATH, .claim = "shop/data" });
	sim_add(sim, &(struct actor){ "old", .volume = PATH, .rate = 2000, .stops_ms = 20000 });
	sim_add(sim, &(struct actor){ "new", .volume = PATH, .rate = 2000, .start_s = 20 });
	sim_run(sim, 60000);
	bytes_add(sim);
	eviction_judge(&sim->policy, &sim->snapshot, &sim->verdict);
	sample->report.snapshot = &sim->snapshot;
	sample->report.verdict = &sim->verdict;
	rank_json_render(&sample->report, &views[JSON]);
	metrics_render(&sample->report, &views[METRICS]);
	assert_int_equal(rank_reply_decode(&views[JSON], &reply), 0);
	rank_table_render(&reply, 0, &views[RANK]);
	frame = top_frame_render(&reply, &(struct rank_reply){ 0 },
				 &(struct top_view){ .width = 200 });
	buffer_puts(&views[TOP], buffer_text(&frame.text));

	assert_int_equal(reply.gauges[0].holder_count, 2);
	assert_int_equal(reply.cpu_holder_count, 2);
	sim_free(sim);
}

static void check_row(void **state)
{
	const struct row *row = *state;
	const char *text;

	if (!views[JSON].length)
		views_render();
	text = buffer_text(&views[row->view]);
	if (!strstr(text, row->part))
		fail_msg("'%s' is not in:\n%s", row->part, text);
	assert_null(strchr(text, '\xff'));
	if (row->view != METRICS)
		assert_true(!strchr(text, '\033') && !strstr(text, "\xe2\x80\x8f"));
}

int main(void)
{
	return RUN_TABLE(rows, check_row);
}
