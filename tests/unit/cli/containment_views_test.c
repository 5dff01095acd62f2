/* Containment as the real policy decides it on a simulated node, through the JSON, in every view.
 */
#include "check.h"

#include <stdio.h>

#include "../policy/inode_sim.h"
#include "../serve/sample.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "cli/explain_view.h"
#include "cli/fleet_frame.h"
#include "cli/rank_table.h"
#include "cli/top_frame.h"
#include "serve/explain_json.h"
#include "serve/rank_json.h"

#define SERVICE "/system.slice/log\033[2J\xff.service"
#define CROWD	40
#define LEAK	.rate = 3000
#define AGENT	.pod.controller = { "apps/v1", "DaemonSet", "agent", "c1" }

static struct label exempt[] = { { "exempt", "" } };

enum view {
	JSON,
	RANK,
	TOP,
	FLEET,
	FLEET_JSON,
	EXPLAIN,
	VIEWS
};

/* A node of a million inodes, whose hard threshold a leak reaches in about half a minute. */
static const struct scene {
	const char *name;
	struct actor actor;
	enum contain_state contain;
	bool observes, standalone, of_bytes;
	bool crowded;	    /* by CROWD more like the actor */
	const char *target; /* of explain, if it is not the actor */
	const char *namespaces;
	uint64_t limit, later_limit; /* of the flag */
	const char *has[VIEWS][3];
	const char *never; /* in any view */
} scenes[] = {
	{ "a DaemonSet is contained",
	  { "leak", LEAK, AGENT },
	  CONTAIN_READY,
	  .has[JSON] = { "\"enforce\":[\"evict\",\"contain\"],\"contain\":{\"state\":\"ready\"",
			 "\"containment\":{\"state\":\"active\",\"trigger\":\"hard\",\"part\":\"own\",\"seconds\":",
			 "\"held\":\"contained\"" },
	  .has[RANK] = { "contained: default/leak. Its creates in its own directories on nodefs fail",
			 "contained: belongs to a DaemonSet contained for ", " creates refused" },
	  .has[TOP] = { "contained default/leak, for ", "VERDICT default/leak ",
			" contained default/big" },
	  .has[FLEET] = { "1 contained, 0 at limit, 0 not", " default/leak contained ",
			  "default/leak node1 contained " },
	  .has[FLEET_JSON] = { "\"containments\":[{\"node\":\"node1\",\"fs\":\"nodefs\",\"resource\":\"inodes\",\"kind\":\"pod\"",
			       "\"state\":\"active\"" },
	  .has[EXPLAIN] = { "on node1 Contained, for ", "fail with EDQUOT (Disk quota exceeded)",
			    "for the node's pressure. The last was " },
	  .never = "not_contained" },
	{ "a neighbour learns that it is not the one",
	  { "leak", LEAK, AGENT },
	  CONTAIN_READY,
	  .target = "default/big",
	  .has[EXPLAIN] = { "nodetally has refused none of its creates.",
			    "contained: default/leak, for " } },
	{ "a small pod at its limit is listed",
	  { "leak", .rate = 100, .pod.inode_limit = "500" },
	  CONTAIN_READY,
	  .has[JSON] = { "\"quota\":500,\"containment\":{\"state\":\"active\",\"trigger\":\"limit\"",
			 "\"refusals\":{\"hard\":0,\"limit\":" },
	  .has[RANK] = { "at limit: has reached its inode limit of 500, set by its own annotation" },
	  .has[TOP] = { "at limit default/leak, for ", "VERDICT default/leak " },
	  .has[FLEET] = { "node1 limit ", " default/leak at limit " },
	  .has[EXPLAIN] = { "At limit, for ", "until it deletes files or the limit is raised",
			    "it is not evicted for it" },
	  .never = "would go" },
	{ "a crowd at its limit leaves room for the table",
	  { "leak", .rate = 100, .pod.inode_limit = "50" },
	  CONTAIN_READY,
	  .crowded = true,
	  .has[RANK] = { "The table has 36 more.", " default/p39 50 0 " },
	  .has[TOP] = { " and 38 more ", "VERDICT default/leak " },
	  .has[FLEET] = { "0 contained, 41 at limit" } },
	{ "refusals outlast a limit that is raised",
	  { "leak", .rate = 100 },
	  CONTAIN_READY,
	  .limit = 500,
	  .later_limit = 90000,
	  .has[RANK] = { " creates refused, the last 20 seconds ago" },
	  .has[EXPLAIN] = { "Creates refused with EDQUOT (Disk quota exceeded): 4,5",
			    "It can make files again now." },
	  .never = "at limit" },
	{ "a pod under its quota",
	  { "leak", 400, .pod.inode_limit = "500" },
	  CONTAIN_READY,
	  .has[EXPLAIN] = { "80% of its limit of 500. That is a quota" },
	  .never = "at limit" },
	{ "a limit that is only observed",
	  { "leak", .rate = 100, .pod.inode_limit = "500" },
	  CONTAIN_READY,
	  .namespaces = "shop",
	  .has[RANK] = { "would contain: default/leak. Add its namespace to --enforce-namespaces." },
	  .has[EXPLAIN] = { "would fail with EDQUOT" },
	  .never = "That is a quota" },
	{ "a limit that the kernel cannot enforce",
	  { "leak", 400, .pod.inode_limit = "500" },
	  CONTAIN_UNABLE,
	  .has[RANK] = { "Nothing can be contained on this node: add bpf to lsm=." },
	  .has[TOP] = { "(cannot contain)" },
	  .has[FLEET] = { "Nodes that cannot contain: 1." },
	  .never = "That is a quota" },
	{ "the switch is off",
	  { "leak", LEAK, AGENT },
	  CONTAIN_OFF,
	  .has[JSON] = { "\"state\":\"observed\"", "\"not_contained\":{\"reason\":\"off\"",
			 "\"creates_refused\":0" },
	  .has[RANK] = { "would contain: default/leak. Run the agent with --enforce=contain." },
	  .has[TOP] = { "would contain default/leak, for ", " would contain default/big" },
	  .has[FLEET] = { "off, as on node1: Run the agent with --enforce=contain." },
	  .has[EXPLAIN] = { "Would contain, for ", "--enforce=contain" },
	  .never = "creates refused" },
	{ "the kernel is unable",
	  { "leak", LEAK, AGENT },
	  CONTAIN_UNABLE,
	  .has[JSON] = { "\"state\":\"unable\",\"trigger\"", "\"reason\":\"unable\"" },
	  .has[TOP] = { " cannot contain default/big", "add bpf to lsm=." },
	  .has[EXPLAIN] = { "add bpf to lsm=." } },
	{ "the namespace is not enforced",
	  { "leak", LEAK, AGENT },
	  CONTAIN_READY,
	  .namespaces = "shop",
	  .has[RANK] = { "would contain: default/leak. Add its namespace to --enforce-namespaces." },
	  .never = "--enforce=contain" },
	{ "a label that the DaemonSet would hide",
	  { "leak", LEAK, AGENT, .pod.labels = exempt, .pod.label_count = 1 },
	  CONTAIN_READY,
	  .has[RANK] = { "not contained: default/leak. It has a label of --protect-label" },
	  .has[FLEET] = { " not contained - - label " } },
	{ "an unlisted service",
	  { SERVICE, LEAK },
	  CONTAIN_READY,
	  .target = SERVICE,
	  .has[RANK] = { ".service. Add the cgroup to --contain-cgroups. " },
	  .has[TOP] = { "not contained /system.slice/log", "--contain-cgroups" },
	  .has[EXPLAIN] = { "Not contained, though it fills nodefs. Add the cgroup" } },
	{ "one that needs both flags",
	  { SERVICE, LEAK },
	  CONTAIN_OFF,
	  .target = SERVICE,
	  .has[RANK] = { "Add the cgroup to --contain-cgroups. Run the agent with --enforce=contain." } },
	{ "the kubelet",
	  { SERVICE, LEAK, .standing = STANDING_VITAL },
	  CONTAIN_OFF,
	  .target = SERVICE,
	  .has[RANK] = { "No flag lets the kubelet be contained." },
	  .never = "--enforce=contain" },
	{ "a service that exited at its EDQUOT",
	  { SERVICE, LEAK, .standing = STANDING_LISTED, .restart_ms = 600000 },
	  CONTAIN_READY,
	  .target = SERVICE,
	  .has[RANK] = { "contained: is not a pod" },
	  .has[TOP] = { "contained /system.slice/log", " contained /system.slice " },
	  .has[EXPLAIN] = { "Contained, for " },
	  .never = "not contained:" },
	{ "the writer of a volume",
	  { "leak", LEAK, .volume = "/mnt/data" },
	  CONTAIN_READY,
	  .target = "/mnt/data",
	  .has[JSON] = { "\"part\":\"elsewhere\"" },
	  .has[FLEET] = { " default/leak contained " },
	  .has[EXPLAIN] = { "contained: default/leak, for " } },
	{ "containment without eviction",
	  { "leak", LEAK },
	  CONTAIN_READY,
	  .observes = true,
	  .has[TOP] = { " contained default/big" },
	  .has[EXPLAIN] = { "Verdict on nodefs: contained: " },
	  .never = "only " },
	{ "a quota without a cluster",
	  { "leak", .rate = 100, .unlisted = true },
	  CONTAIN_READY,
	  .target = "leak",
	  .limit = 30000,
	  .observes = true,
	  .standalone = true,
	  .has[EXPLAIN] = { "of its limit of 30,000. That is a quota" } },
	{ "bytes",
	  { "leak", LEAK, AGENT },
	  CONTAIN_READY,
	  .of_bytes = true,
	  .has[RANK] = { "not contained: default/leak. Only new inodes can be refused" },
	  .has[EXPLAIN] = { "Only new inodes can be refused" } },
	{ "a pod that is evicted raises no question",
	  { "leak", LEAK, .never_stops = true },
	  CONTAIN_READY,
	  .never = "not_contained" },
};

static struct sim *scene_play(const struct scene *scene)
{
	struct sim *sim =
		sim_new(scene->of_bytes ? FS_BYTES : FS_INODES, 1000000, 780000, CROWD + 2);

	sim->snapshot.contain = scene->contain;
	sim->snapshot.contain_problem = scene->contain == CONTAIN_UNABLE ? "add bpf to lsm=" : NULL;
	sim->snapshot.clustered = !scene->standalone;
	sim->snapshot.gauges[NODE_INODES].present = true;
	sim->config.observes = scene->observes;
	sim->config.enforce_namespaces = scene->namespaces;
	sim->config.protect_label = "exempt";
	sim->config.pod_limit[FS_INODES] = scene->limit;
	sim_add(sim, &(struct actor){ "big", 20000, .unlisted = scene->standalone });
	sim_add(sim, &scene->actor);
	for (size_t i = 0; scene->crowded && i < CROWD; i++) {
		static char names[CROWD][8];
		struct actor other = scene->actor;

		snprintf(names[i], sizeof(names[i]), "p%zu", i);
		other.name = names[i];
		sim_add(sim, &other);
	}
	sim_run(sim, scene->crowded ? 5000 : 50000);
	if (scene->later_limit) {
		sim->config.pod_limit[FS_INODES] = scene->later_limit;
		sim_run(sim, 20000);
	}
	sim_verdict(sim);
	for (size_t i = 0; i < sim->snapshot.holder_count; i++)
		if (sim->snapshot.holders[i].standing == STANDING_VITAL)
			sim->snapshot.holders[i].vital_as = "the kubelet";
	return sim;
}

static void put_frame(struct top_frame frame, struct buffer *out)
{
	buffer_puts(out, buffer_text(&frame.text));
	top_frame_free(&frame);
}

static void explain_render(const struct report *report, const char *target, struct buffer *out)
{
	AUTO(explanation_free) struct explanation explanation;
	AUTO(buffer_free) struct buffer body = { 0 };
	json_auto_t *page = NULL;

	assert_non_null(explanation_begin(&explanation, report, target));
	explanation_end(&explanation, WALK_NOT_ASKED, NULL, &body);
	page = json_loads(body.data, JSON_REJECT_DUPLICATES, NULL);
	explain_view_full(page, false, out);
}

static void ranking_render(struct buffer views[VIEWS])
{
	AUTO(rank_reply_free) struct rank_reply reply = { 0 };
	AUTO(fleet_ranking_free) struct fleet_ranking fleet = { 0 };
	AUTO(free_memory) char *dumped = NULL;
	json_auto_t *json = NULL;

	assert_int_equal(rank_reply_decode(&views[JSON], &reply), 0);
	rank_table_render(&reply, 1, &views[RANK]);
	put_frame(top_frame_render(&reply, &reply, &(struct top_view){ 80, .height = 24 }),
		  &views[TOP]);
	fleet_ranking_add(&(struct agent_reply){ "node1", 200, &views[JSON], NULL }, &fleet);
	fleet_ranking_sort(&fleet);
	put_frame(fleet_frame_render(&fleet, &(struct fleet_view){ .width = 80 }), &views[FLEET]);
	json = fleet_ranking_json(&fleet);
	dumped = json_dumps(json, JSON_COMPACT);
	buffer_puts(&views[FLEET_JSON], dumped);
}

/* With one space for each run of spaces and line breaks. */
static char *squeezed(const char *text)
{
	struct buffer out = { 0 };

	for (; *text; text++)
		if (!strchr(" \n", *text) || !strchr(" \n", text[1]))
			buffer_putc(&out, (char)(*text == '\n' ? ' ' : *text));
	return buffer_take(&out);
}

static void view_check(const struct scene *scene, enum view view, char *text)
{
	AUTO(free_memory) char *words = squeezed(text);

	for (size_t i = 0; i < ARRAY_SIZE(scene->has[view]) && scene->has[view][i]; i++)
		if (!strstr(words, scene->has[view][i]))
			fail_msg("'%s' is not in:\n%s", scene->has[view][i], text);
	if (scene->never && strstr(words, scene->never))
		fail_msg("'%s' is in:\n%s", scene->never, text);
	assert_null(strpbrk(text, "\033\xff"));
	for (char *line; (view == FLEET || view == EXPLAIN) && (line = strsep(&text, "\n"));)
		assert_in_range(cell_width(line), 0, 80);
}

static void check_scene(void **state)
{
	const struct scene *scene = *state;
	AUTO(sample_free) struct sample *sample = sample_new();
	struct sim *sim = scene_play(scene);
	struct report report = sample->report;
	struct buffer views[VIEWS] = { 0 };

	report.snapshot = &sim->snapshot;
	report.verdict = &sim->verdict;
	report.config = &sim->config;
	report.evicts = !scene->observes;
	rank_json_render(&report, &views[JSON]);
	ranking_render(views);
	explain_render(&report, scene->target ?: "default/leak", &views[EXPLAIN]);
	for (enum view view = 0; view < VIEWS; view++) {
		view_check(scene, view, views[view].data);
		buffer_free(&views[view]);
	}
	sim_free(sim);
}

/* On XFS, for the space that its inodes take. The verdict is made by hand. */
static void a_containment_for_disk_space_is_shown_too(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	const struct report *report = sample_report(sample);
	const struct scene scene = { .has[RANK] = { "contained: default/quiet. " },
				     .has[TOP] = { "contained default/quiet, for 7 seconds" },
				     .has[FLEET] = { "default/quiet node1 contained 7s " },
				     .has[EXPLAIN] = { "Contained, for 7 seconds." } };
	struct buffer views[VIEWS] = { 0 };

	(void)state;
	sample->verdict.gauges[NODE_BYTES].rows->containment =
		(struct containment){ CONTAINMENT_ACTIVE, TRIGGER_HARD,
				      .since_ms = sample->snapshot.now_ms - 7000 };
	rank_json_render(report, &views[JSON]);
	ranking_render(views);
	explain_render(report, "default/quiet", &views[EXPLAIN]);
	for (enum view view = 0; view < VIEWS; view++) {
		view_check(&scene, view, views[view].data);
		buffer_free(&views[view]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_containment_for_disk_space_is_shown_too) };

	return RUN_TABLE(scenes, check_scene) | cmocka_run_group_tests(tests, NULL, NULL);
}
