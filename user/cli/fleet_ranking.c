#include "cli/fleet_ranking.h"

#include <ctype.h>
#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "cli/amounts.h"

#define CONTAINED_AS_SECONDS 3600

static enum fleet_urgency urgency_of(const struct rank_gauge *gauge)
{
	if (!gauge->routine && streq(gauge->pressure, "active"))
		return URGENCY_ACTIVE;
	if (!gauge->routine && streq(gauge->pressure, "grace"))
		return URGENCY_GRACE;
	if (!gauge->routine && streq(gauge->pressure, "easing"))
		return URGENCY_EASING;
	return streq(member_text(gauge->json, "trigger"), "limit") ? URGENCY_LIMIT : URGENCY_NONE;
}

static double seconds_left(const struct rank_gauge *gauge)
{
	json_t *times = json_object_get(gauge->json, "threshold_seconds");
	double seconds = gauge->hard_seconds > 0 ? gauge->hard_seconds : gauge->kubelet_seconds;
	bool known = seconds > 0 || json_is_number(json_object_get(times, "kubelet"));

	return known && seconds <= FLEET_SIGHT_SECONDS ? seconds : INFINITY;
}

static double share(int64_t amount, const struct room *room)
{
	return room->total ? (double)amount / (double)room->total : 0;
}

/* Pods rest at their quotas for days, and must not bury a node that is about to fill up. */
static double seconds_to_sort_by(const struct fleet_node *node)
{
	return node->contains ? fmin(node->seconds, CONTAINED_AS_SECONDS) : node->seconds;
}

static int compare_danger(const struct fleet_node *a, const struct fleet_node *b)
{
	return ORDER(b->urgency, a->urgency)
		       ?: ORDER(seconds_to_sort_by(a), seconds_to_sort_by(b))
		       ?: ORDER(share((int64_t)a->room.free, &a->room),
				share((int64_t)b->room.free, &b->room));
}

/* The gravest holder that has a containment, or NULL. */
static const struct rank_holder *first_contained(const struct rank_gauge *gauge)
{
	for (size_t i = 0; i < gauge->contained_count; i++)
		if (gauge->contained[i]->containment.timed)
			return gauge->contained[i];
	return NULL;
}

static struct fleet_node node_by(const struct rank_gauge *gauge)
{
	return (struct fleet_node){ .urgency = urgency_of(gauge),
				    .contains = first_contained(gauge),
				    .seconds = seconds_left(gauge),
				    .room = gauge->room,
				    .resource = gauge->resource };
}

static char *name_cause(const json_t *cause)
{
	const char *kind = member_text(cause, "kind");

	if (*member_text(cause, "pod"))
		return xasprintf("%s/%s", member_text(cause, "namespace"),
				 member_text(cause, "pod"));
	if (streq(kind, "pod"))
		return xasprintf("pod %s", member_text(cause, "uid"));
	if (streq(kind, "cgroup") || streq(kind, "volume"))
		return xstrdup(member_text(cause, streq(kind, "volume") ? "path" : "cgroup"));
	return xasprintf("(%s)", *kind ? kind : "unknown");
}

/*
 * A pod over its limit is its node's cause, and an observed one stays so for days. It must not hide
 * another that is taking the node to a threshold. NULL if there is no such other.
 */
static const struct rank_holder *hidden_climber(const struct rank_gauge *gauge)
{
	const struct rank_holder *best = NULL;

	if (!streq(member_text(gauge->json, "trigger"), "limit") || !isfinite(seconds_left(gauge)))
		return NULL;
	for (size_t i = 0; i < gauge->holder_count; i++) {
		const struct rank_holder *holder = &gauge->holders[i];

		if (holder->climb.gain > (best ? best->climb : gauge->cause_climb).gain)
			best = holder;
	}
	return best && !best->is_cause ? best : NULL;
}

/* The contained holder that stands for the node: its cause, or any if nothing else is amiss. */
static const struct rank_holder *contained_cause(const struct rank_gauge *gauge)
{
	bool is_calm = !urgency_of(gauge) && !isfinite(seconds_left(gauge));

	for (size_t i = 0; i < gauge->contained_count; i++)
		if (gauge->contained[i]->is_cause && gauge->contained[i]->containment.timed)
			return gauge->contained[i];
	return is_calm || streq(member_text(gauge->json, "held"), "contained")
		       ? first_contained(gauge)
		       : NULL;
}

static char *describe_cause(const struct rank_gauge *gauge)
{
	json_t *cause = json_object_get(gauge->json, "cause");
	json_t *amount = json_object_get(cause, fs_resource_name(gauge->resource));
	const struct rank_holder *climber = hidden_climber(gauge);
	const struct rank_holder *contained = climber ? NULL : contained_cause(gauge);
	const struct rank_climb *climb = climber ? &climber->climb : &gauge->cause_climb;
	AUTO(free_memory) char *name = climber ? xstrdup(climber->id.name) : name_cause(cause);

	if (!gauge->counted)
		return xstrdup("(not counted)");
	if (contained && contained->containment.active)
		return xasprintf("%s %s", contained->id.name, contained->containment.word);
	if (climb->gain)
		return xasprintf("%s %s in %s", name,
				 amount_change(gauge->resource, climb->gain).text,
				 figure_span(climb->seconds).text);
	return xasprintf("%s holds %s", name,
			 amount_figure(gauge->resource, MAX(json_integer_value(amount), 0)).text);
}

/* As text, which takes a tenth of the memory. */
static char *entry_json(const char *name, const struct rank_reply *reply,
			const struct rank_gauge *gauge)
{
	static const char *const of_node[] = { "version", "enforce", "contain", "seeded",
					       "degraded" };
	static const char *const of_gauge[] = { "pressure", "routine", "trigger",
						"held",	    "victim",  "threshold_seconds",
						"cause",    "summary" };
	json_auto_t *json =
		json_pack("{s:s, s:s, s:s, s:I, s:I}", "node", name, "fs", gauge->name, "resource",
			  fs_resource_name(gauge->resource), "total", (json_int_t)gauge->room.total,
			  "free", (json_int_t)gauge->room.free);

	for (size_t i = 0; i < ARRAY_SIZE(of_node); i++)
		json_object_set(json, of_node[i], json_object_get(reply->json, of_node[i]));
	for (size_t i = 0; i < ARRAY_SIZE(of_gauge); i++)
		json_object_set(json, of_gauge[i], json_object_get(gauge->json, of_gauge[i]));
	return json_dumps(json, JSON_COMPACT);
}

/* NULL for what is no pod, or one that the API server does not list or the user did not ask for. */
static struct fleet_workload *workload_for(struct fleet_ranking *ranking,
					   const struct rank_holder *holder)
{
	const char *pod = holder->id.is_pod ? strchr(holder->id.name, '/') : NULL;
	AUTO(free_memory)
	char *namespace = xstrndup(holder->id.name, pod ? (size_t)(pod - holder->id.name) : 0);
	const char *owner = holder->workload;
	size_t kind_length = owner ? strcspn(owner, "/") : 0;
	AUTO(free_memory) char *key = NULL;
	struct arena *arena = &ranking->arena;
	struct fleet_workload *workload;

	if (!pod || (ranking->namespace && !streq(ranking->namespace, namespace)))
		return NULL;
	key = xasprintf("%s/%s", namespace, owner ?: pod + 1);
	for (char *kind = key + strlen(namespace) + 1, *end = kind + kind_length; kind < end;
	     kind++)
		*kind = (char)tolower((unsigned char)*kind);
	HASH_FIND_STR(ranking->workloads, key, workload);
	if (workload)
		return workload;
	workload = arena_alloc(arena, sizeof(*workload));
	workload->key = arena_strdup(arena, key);
	workload->namespace = arena_strdup(arena, namespace);
	workload->kind = owner ? arena_printf(arena, "%.*s", (int)kind_length, owner) : "Pod";
	workload->name = arena_strdup(arena, owner ? owner + kind_length + 1 : pod + 1);
	HASH_ADD_KEYPTR(hh, ranking->workloads, workload->key, strlen(workload->key), workload);
	return workload;
}

static void add_bounded(int64_t *sum, int64_t amount)
{
	*sum = MIN(*sum + MAX(amount, 0), INT64_MAX / 2);
}

static void add_holder(struct fleet_ranking *ranking, const struct rank_gauge *gauge,
		       const struct rank_holder *holder, bool is_cause,
		       struct fleet_workload *workload)
{
	const char *node = ranking->nodes[ranking->node_count - 1].name;
	struct fleet_sum *sum = &workload->sums[gauge->resource];
	double climbed = share(holder->climb.gain, &gauge->room);
	double held = share(holder->amount, &gauge->room);

	if (workload->last_node != ranking->node_count)
		workload->nodes++;
	workload->last_node = ranking->node_count;
	add_bounded(&sum->amount, holder->amount);
	workload->held_share += held;
	/* The climb of each replica is that of all on its node. */
	if (holder->climb.gain > 0 && workload->last_gauge != ranking->gauges_seen) {
		workload->last_gauge = ranking->gauges_seen;
		add_bounded(&sum->climb, holder->climb.gain);
		sum->seconds = MAX(sum->seconds, holder->climb.seconds);
		workload->climb_share += climbed;
	}
	if (is_cause && workload->last_blamed != ranking->node_count &&
	    (urgency_of(gauge) || isfinite(seconds_left(gauge)))) {
		workload->last_blamed = ranking->node_count;
		workload->blamed++;
	}
	if ((ORDER(climbed, workload->worst_climb_share)
		     ?: ORDER(held, workload->worst_held_share)) > 0 ||
	    !workload->worst_node) {
		workload->worst_node = node;
		workload->worst_climb_share = climbed;
		workload->worst_held_share = held;
	}
}

static void add_workloads(struct fleet_ranking *ranking, const struct rank_reply *reply)
{
	bool has_pods = false; /* every gauge lists them all */

	for (size_t g = 0; g < reply->gauge_count; g++) {
		const struct rank_gauge *gauge = &reply->gauges[g];
		const struct rank_holder *climber = hidden_climber(gauge);

		ranking->gauges_seen++;
		for (size_t i = 0; i < gauge->holder_count; i++) {
			const struct rank_holder *holder = &gauge->holders[i];
			struct fleet_workload *workload = workload_for(ranking, holder);

			if (!workload)
				continue;
			workload->pods += !has_pods;
			add_holder(ranking, gauge, holder, holder->is_cause || holder == climber,
				   workload);
		}
		has_pods |= gauge->holder_count > 0;
	}
}

/* Returns what is wrong with the reply, or NULL. */
static const char *add_node(struct fleet_ranking *ranking, const struct agent_reply *answer)
{
	AUTO(rank_reply_free) struct rank_reply reply = { 0 };
	struct arena *arena = &ranking->arena;
	const struct rank_gauge *worst = NULL;
	struct fleet_node node = { 0 };

	if (answer->status != 200)
		return arena_printf(arena, "its agent answered %u", answer->status);
	if (rank_reply_decode(answer->body, &reply) < 0)
		return "its reply is not a ranking";
	for (size_t i = 0; i < reply.gauge_count; i++) {
		struct fleet_node candidate = node_by(&reply.gauges[i]);

		if (candidate.room.total && (!worst || compare_danger(&candidate, &node) < 0)) {
			worst = &reply.gauges[i];
			node = candidate;
		}
	}
	if (!worst)
		return "its agent has measured no filesystem";
	node.name = arena_strdup(arena, answer->node);
	node.fs = arena_strdup(arena, worst->name);
	node.cause = arena_take(arena, describe_cause(worst));
	node.caveat = reply.caveat;
	node.json = arena_take(arena, entry_json(node.name, &reply, worst));
	*APPEND(ranking->nodes, ranking->node_count) = node;
	add_workloads(ranking, &reply);
	fleet_containments_add(&ranking->containments, node.name, &reply);
	return NULL;
}

void fleet_ranking_add(const struct agent_reply *reply, void *context)
{
	struct fleet_ranking *ranking = context;
	const char *problem = reply->problem ?: add_node(ranking, reply);

	if (problem)
		unanswered_add(&ranking->unanswered, reply->node, problem);
}

static int compare_nodes(const void *left, const void *right)
{
	const struct fleet_node *a = left, *b = right;

	return compare_danger(a, b) ?: strverscmp(a->name, b->name);
}

static int compare_workloads(const struct fleet_workload *a, const struct fleet_workload *b)
{
	return ORDER(b->blamed, a->blamed)
		       ?: ORDER(b->climb_share, a->climb_share)
		       ?: ORDER(b->held_share, a->held_share) ?: strcmp(a->key, b->key);
}

void fleet_ranking_sort(struct fleet_ranking *ranking)
{
	if (ranking->nodes)
		qsort(ranking->nodes, ranking->node_count, sizeof(*ranking->nodes), compare_nodes);
	fleet_containments_sort(&ranking->containments);
	unanswered_sort(&ranking->unanswered);
	HASH_SORT(ranking->workloads, compare_workloads);
}

static json_t *sum_json(const struct fleet_sum *sum)
{
	json_t *climb = sum->climb ? json_pack("{s:I, s:f}", "gain", (json_int_t)sum->climb,
					       "seconds", sum->seconds)
				   : json_null();

	return json_pack("{s:I, s:o}", "amount", (json_int_t)sum->amount, "climb", climb);
}

static json_t *workload_json(const struct fleet_workload *workload)
{
	return json_pack("{s:s, s:s, s:s, s:I, s:I, s:I, s:s, s:o, s:o}", "namespace",
			 workload->namespace, "kind", workload->kind, "name", workload->name,
			 "pods", (json_int_t)workload->pods, "nodes", (json_int_t)workload->nodes,
			 "cause_on", (json_int_t)workload->blamed, "worst_node",
			 workload->worst_node, "inodes", sum_json(&workload->sums[FS_INODES]),
			 "bytes", sum_json(&workload->sums[FS_BYTES]));
}

json_t *fleet_ranking_json(const struct fleet_ranking *ranking)
{
	json_t *nodes = json_array(), *workloads = json_array();

	for (size_t i = 0; i < ranking->node_count; i++)
		json_array_append_new(nodes, json_loads(ranking->nodes[i].json, 0, NULL));
	for (const struct fleet_workload *each = ranking->workloads; each; each = each->hh.next)
		json_array_append_new(workloads, workload_json(each));
	return json_pack("{s:o, s:o, s:o, s:o}", "nodes", nodes, "workloads", workloads,
			 "containments", fleet_containments_json(&ranking->containments),
			 "unanswered", unanswered_json(&ranking->unanswered));
}

void fleet_ranking_free(struct fleet_ranking *ranking)
{
	HASH_CLEAR(hh, ranking->workloads);
	arena_free(&ranking->arena);
	free(ranking->nodes);
	fleet_containments_free(&ranking->containments);
	unanswered_free(&ranking->unanswered);
	*ranking = (struct fleet_ranking){ .namespace = ranking->namespace };
}
