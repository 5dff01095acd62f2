#include "serve/rank_json.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "growth/record.h"
#include "growth/workload.h"
#include "policy/explain.h"
#include "policy/levels.h"
#include "policy/resource_math.h"
#include "policy/summary.h"
#include "serve/json_writer.h"

/* The members that name a holder, wherever one appears. */
static void put_identity(struct buffer *out, const struct holder *holder)
{
	if (holder->kind == HOLDER_CGROUP) {
		put_string(out, "kind", "cgroup");
		put_string(out, "cgroup", holder->id);
		return;
	}
	put_string(out, "kind", "pod");
	if (holder->pod) {
		put_string(out, "namespace", holder->pod->namespace);
		put_string(out, "pod", holder->pod->name);
	}
	put_string(out, "uid", holder->pod ? holder->pod->uid : holder->id);
}

static void put_workload(struct buffer *out, const struct standing *standing)
{
	const struct pod *pod = standing ? standing->holder->pod : NULL;
	struct workload workload = pod ? workload_of(pod) : (struct workload){ 0 };
	AUTO(free_memory) char *name = NULL;

	if (!workload.kind) {
		put_null(out, "workload");
		return;
	}
	name = xstrndup(workload.name, workload.name_length);
	put_open(out, "workload", '{');
	put_string(out, "kind", workload.kind);
	put_string(out, "name", name);
	put_close(out, '}');
}

static void put_climb(struct buffer *out, const char *key, struct climb climb, size_t pods)
{
	if (!climb.gain) {
		put_null(out, key);
		return;
	}
	put_open(out, key, '{');
	put_count(out, "gain", climb.gain);
	put_decimal(out, "seconds", climb.span_ms, 3);
	if (pods)
		put_count(out, "pods", pods);
	put_close(out, '}');
}

/* What a holder is judged by. Either may be NULL. */
static void put_group(struct buffer *out, const struct standing *standing,
		      const struct group *group)
{
	put_workload(out, standing);
	put_climb(out, "climb", group ? group->blame : (struct climb){ 0 },
		  group && standing && standing->rank ? group->count : 0);
}

static void put_time(struct buffer *out, const char *key, uint64_t ms)
{
	if (ms == NEVER_MS)
		put_null(out, key);
	else
		put_decimal(out, key, ms, 3);
}

static void put_largest_dir(struct buffer *out, const struct holding *holding)
{
	if (!holding->largest_dir) {
		put_null(out, "largest_dir");
		return;
	}
	put_open(out, "largest_dir", '{');
	put_string(out, "path", holding->largest_dir);
	put_string(out, "location", location_name(holding->largest_dir_location));
	put_count(out, "inodes", holding->largest_dir_inodes);
	put_close(out, '}');
}

static void put_holding(struct buffer *out, const struct holding *holding, uint64_t now_ms)
{
	struct trend own = growth_trend(&holding->growth[PART_OWN], now_ms);
	struct trend elsewhere = growth_trend(&holding->growth[PART_ELSEWHERE], now_ms);

	put_open(out, "inodes", '{');
	for (enum location at = 0; at < LOCATIONS; at++)
		put_count(out, location_name(at), holding->inodes[at]);
	put_close(out, '}');
	put_count(out, "created", holding->created);
	put_integer(out, "growth", own.growth);
	put_integer(out, "rate", own.rate);
	put_integer(out, "elsewhere_growth", elsewhere.growth);
	put_integer(out, "elsewhere_rate", elsewhere.rate);
	put_largest_dir(out, holding);
}

static void put_standing(struct buffer *out, const struct fs_verdict *verdict,
			 const struct standing *standing)
{
	struct sentence sentence;

	put_open(out, NULL, '{');
	if (standing->rank)
		put_count(out, "rank", standing->rank);
	put_identity(out, standing->holder);
	put_count(out, "reclaimable", standing->reclaimable);
	put_holding(out, standing->holding, verdict->now_ms);
	put_group(out, standing, standing->group);
	put_climb(out, "own_climb", standing->climb, 0);
	if (standing->limit)
		put_count(out, "limit", standing->limit);
	if (standing->holder->walking)
		put_bool(out, "walking", true);
	put_bool(out, "would_go", standing_would_go(standing));
	put_string(out, "blame", blame_name(standing->blame));
	put_string(out, "obstacle", obstacle_name(standing->obstacle));
	put_string(out, "reason", reason_name(standing));
	put_string(out, "explanation", explain_standing(verdict, standing, &sentence));
	put_close(out, '}');
}

static void put_decision(struct buffer *out, const struct fs_verdict *verdict)
{
	struct sentence sentence;

	put_string(out, "pressure", pressure_name(verdict->pressure));
	put_string(out, "trigger", trigger_name(verdict->trigger));
	put_count(out, "shortfall", verdict->shortfall);
	put_count(out, "returning", verdict->returning);
	put_count(out, "immovable", verdict->immovable);
	put_string(out, "held", held_reason_name(verdict->held));

	if (verdict->victim) {
		put_open(out, "victim", '{');
		put_identity(out, verdict->victim->holder);
		put_integer(out, "grace_seconds", verdict->victim_grace_s);
		put_bool(out, "freeze", verdict->freeze);
		put_close(out, '}');
	} else {
		put_null(out, "victim");
	}

	put_open(out, "cause", '{');
	if (verdict->cause.standing)
		put_identity(out, verdict->cause.standing->holder);
	else
		put_string(out, "kind", "unattributed");
	put_count(out, "inodes", verdict->cause.inodes);
	put_integer(out, "growth",
		    MAX(growth_trend(verdict->cause.growth, verdict->now_ms).growth, 0));
	put_group(out, verdict->cause.standing, verdict->cause.group);
	put_bool(out, "elsewhere", verdict->cause.elsewhere);
	put_close(out, '}');

	put_string(out, "summary", explain_verdict(verdict, &sentence));
}

static void put_threshold_origin(struct buffer *out, const struct fs_verdict *verdict)
{
	AUTO(buffer_free) struct buffer words = { 0 };

	put_open(out, "kubelet", '{');
	put_string(out, "source", kubelet_source_name(verdict->kubelet_source));
	put_count(out, "soft", verdict->kubelet_soft);
	put_count(out, "hard", verdict->kubelet_hard);
	put_close(out, '}');
	put_open(out, "follows_kubelet", '{');
	put_bool(out, "soft", verdict->soft_follows);
	put_bool(out, "hard", verdict->hard_follows);
	put_close(out, '}');
	levels_describe(verdict, &words);
	put_string(out, "threshold_summary", buffer_text(&words));
}

static void put_filesystem(struct buffer *out, const struct fs_verdict *verdict)
{
	const struct filesystem *fs = verdict->fs;
	struct trend used = growth_trend(&fs->used_growth, verdict->now_ms);

	put_open(out, NULL, '{');
	put_string(out, "fs", fs_role_name(verdict->role));
	put_string(out, "type", fs->type);
	put_string(out, "path", fs->path);
	put_bool(out, "counted", fs->counted);
	if (fs->problem)
		put_string(out, "problem", fs->problem);
	put_count(out, "inodes", fs->inodes);
	put_count(out, "inodes_free", fs->inodes_free);
	put_count(out, "unattributed", fs->unattributed);
	put_integer(out, "growth", used.growth);
	put_integer(out, "rate", used.rate);
	put_time(out, "exhaustion_seconds", verdict->exhaustion_ms);

	put_open(out, "thresholds", '{');
	put_count(out, "soft", verdict->soft_threshold);
	put_count(out, "hard", verdict->hard_threshold);
	put_count(out, "kubelet", verdict->kubelet_threshold);
	put_close(out, '}');
	put_open(out, "threshold_seconds", '{');
	put_time(out, "soft", summary_time_to_ms(verdict, verdict->soft_threshold));
	put_time(out, "hard", summary_time_to_ms(verdict, verdict->hard_threshold));
	put_time(out, "kubelet", summary_time_to_ms(verdict, verdict->kubelet_threshold));
	put_close(out, '}');
	put_threshold_origin(out, verdict);
	put_decision(out, verdict);

	put_open(out, "holders", '[');
	for (size_t i = 0; i < verdict->standing_count; i++)
		put_standing(out, verdict, &verdict->standings[i]);
	put_close(out, ']');
	put_close(out, '}');
}

static void put_cpu(struct buffer *out, const struct report *report)
{
	put_open(out, "cpu", '{');
	if (report_cpu_ratio(report) >= 0)
		put_real(out, "usage_ratio", report_cpu_ratio(report));
	else
		put_null(out, "usage_ratio");

	put_open(out, "holders", '[');
	for (size_t i = 0; i < report->snapshot->holder_count; i++) {
		const struct holder *holder = &report->snapshot->holders[i];
		int64_t milli = holder->pod ? resources_get(&holder->pod->requests, "cpu") : 0;

		put_open(out, NULL, '{');
		put_identity(out, holder);
		put_decimal(out, "seconds", holder->cpu_ns, 9);
		if (milli > 0 && !holder->pod->finished)
			put_decimal(out, "requested_cores", (uint64_t)milli, 3);
		put_close(out, '}');
	}
	put_close(out, ']');
	put_close(out, '}');
}

static void put_taints(struct buffer *out, const struct report *report)
{
	put_open(out, "taints", '[');
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++) {
		put_open(out, NULL, '{');
		put_string(out, "key", report->taint[kind].key);
		put_bool(out, "wanted", report->taint[kind].wanted);
		put_bool(out, "active", report->taint[kind].active);
		put_close(out, '}');
	}
	put_close(out, ']');
}

void rank_json_render(const struct report *report, struct buffer *out)
{
	const struct snapshot *snapshot = report->snapshot;

	put_open(out, NULL, '{');
	put_string(out, "version", NODETALLY_VERSION);
	put_string(out, "node", report->node_name);
	put_open(out, "enforce", '[');
	if (report->evicts)
		put_string(out, NULL, "evict");
	if (report->taints)
		put_string(out, NULL, "taint");
	put_close(out, ']');
	put_count(out, "monotonic_ms", snapshot->now_ms);
	put_bool(out, "seeded", snapshot->seeded);
	put_bool(out, "degraded", snapshot->degraded);
	if (snapshot->clustered)
		put_bool(out, "api_healthy", report->api_healthy);

	put_open(out, "filesystems", '[');
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		if (snapshot->fs[role].present)
			put_filesystem(out, &report->verdict->fs[role]);
	put_close(out, ']');
	put_cpu(out, report);
	put_taints(out, report);
	put_close(out, '}');
	buffer_putc(out, '\n');
}
