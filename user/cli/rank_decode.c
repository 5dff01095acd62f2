#include "cli/rank_decode.h"

#include <errno.h>

#include "base/json.h"

/* Bounded, so that sums of a few cannot overflow. */
static int64_t integer(const json_t *object, const char *key)
{
	const int64_t bound = INT64_C(1) << 48;
	int64_t value = json_integer_value(json_object_get(object, key));

	return MAX(MIN(value, bound), -bound);
}

static double number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static bool flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static const char *key_of(const json_t *holder)
{
	return member_text(holder, streq(member_text(holder, "kind"), "pod") ? "uid" : "cgroup");
}

static struct rank_identity decode_identity(struct arena *arena, const json_t *json)
{
	struct rank_identity id = { key_of(json),
				    .is_pod = streq(member_text(json, "kind"), "pod") };
	const char *pod = member_text(json, "pod");

	id.name = *pod ? arena_printf(arena, "%s/%s", member_text(json, "namespace"), pod)
		       : arena_printf(arena, "%s%s", id.is_pod ? "pod " : "", id.key);
	return id;
}

static struct rank_climb decode_climb(const json_t *json)
{
	return (struct rank_climb){ integer(json, "gain"), number(json, "seconds"),
				    integer(json, "pods") };
}

static struct rank_holder decode_holder(struct arena *arena, const json_t *json, const json_t *fs)
{
	const json_t *workload = json_object_get(json, "workload");
	const json_t *dir = json_object_get(json, "largest_dir");
	const json_t *victim = json_object_get(fs, "victim");
	json_t *inodes = json_object_get(json, "inodes");
	struct rank_holder holder = {
		.id = decode_identity(arena, json),
		.rank = integer(json, "rank"),
		.elsewhere = integer(inodes, "elsewhere"),
		.reclaimable = integer(json, "reclaimable"),
		.rate = integer(json, "rate") + integer(json, "elsewhere_rate"),
		.climb = decode_climb(json_object_get(json, "climb")),
		.own_climb = decode_climb(json_object_get(json, "own_climb")),
		.largest_dir = member_text(dir, "path"),
		.largest_dir_location = member_text(dir, "location"),
		.largest_dir_amount = integer(dir, "inodes"),
		.would_go = flag(json, "would_go"),
		.is_cause = streq(key_of(json), key_of(json_object_get(fs, "cause"))),
		.is_victim = json_is_object(victim) && streq(key_of(json), key_of(victim)),
		.reason = member_text(json, "reason"),
		.explanation = member_text(json, "explanation"),
	};

	for (void *at = json_object_iter(inodes); at; at = json_object_iter_next(inodes, at))
		holder.inodes += integer(inodes, json_object_iter_key(at));
	if (json_is_object(workload))
		holder.workload = arena_printf(arena, "%s/%s", member_text(workload, "kind"),
					       member_text(workload, "name"));
	return holder;
}

static struct rank_fs decode_fs(struct arena *arena, const json_t *json)
{
	const json_t *times = json_object_get(json, "threshold_seconds"), *holder;
	struct rank_fs fs = {
		.name = member_text(json, "fs"),
		.type = member_text(json, "type"),
		.path = member_text(json, "path"),
		.counted = flag(json, "counted"),
		.has_victim = json_is_object(json_object_get(json, "victim")),
		.inodes = integer(json, "inodes"),
		.inodes_free = integer(json, "inodes_free"),
		.unattributed = integer(json, "unattributed"),
		.rate = integer(json, "rate"),
		.hard_seconds = number(times, "hard"),
		.kubelet_seconds = number(times, "kubelet"),
		.pressure = member_text(json, "pressure"),
		.summary = member_text(json, "summary"),
		.threshold_summary = member_text(json, "threshold_summary"),
	};
	size_t i;

	json_array_foreach(json_object_get(json, "holders"), i, holder)
		*ARENA_APPEND(arena, fs.holders, fs.holder_count) =
			decode_holder(arena, holder, json);
	return fs;
}

static const char *caveat_of(const json_t *json)
{
	if (flag(json, "degraded"))
		return "Events were lost: counts are not exact until the repair ends.";
	if (!flag(json, "seeded"))
		return "The first walk is under way: counts are still too low.";
	if (json_is_false(json_object_get(json, "api_healthy")))
		return "The API server is out of reach: what is known of pods may be stale.";
	return NULL;
}

int rank_reply_decode(const struct buffer *text, struct rank_reply *out)
{
	json_auto_t *json = json_loadb(buffer_text(text), text->length, 0, NULL);
	const json_t *cpu = json_object_get(json, "cpu"), *item;
	struct arena *arena = &out->arena;
	size_t i;

	if (!json_is_array(json_object_get(json, "filesystems")))
		return -EBADMSG;
	*out = (struct rank_reply){
		.json = json_incref(json),
		.node = member_text(json, "node"),
		.caveat = caveat_of(json),
		.monotonic_ms = integer(json, "monotonic_ms"),
		.cpu_usage = json_is_number(json_object_get(cpu, "usage_ratio"))
				     ? number(cpu, "usage_ratio")
				     : -1,
	};
	json_array_foreach(json_object_get(json, "enforce"), i, item) {
		const char *action = json_string_value(item) ?: "";

		buffer_printf(&out->enforce, "%s%s", i ? "," : "", action);
		out->evicts |= streq(action, "evict");
	}
	json_array_foreach(json_object_get(json, "taints"), i, item)
		if (flag(item, "active") || flag(item, "wanted"))
			buffer_printf(&out->taints, "%s%s%s", out->taints.length ? ", " : "",
				      member_text(item, "key"),
				      flag(item, "active") ? "" : " (wanted)");
	json_array_foreach(json_object_get(json, "filesystems"), i, item)
		*ARENA_APPEND(arena, out->filesystems, out->fs_count) = decode_fs(arena, item);
	json_array_foreach(json_object_get(cpu, "holders"), i, item)
		*ARENA_APPEND(arena, out->cpu_holders, out->cpu_holder_count) =
			(struct rank_cpu_holder){ decode_identity(arena, item),
						  number(item, "seconds"),
						  number(item, "requested_cores") };
	return 0;
}

void rank_reply_free(struct rank_reply *reply)
{
	arena_free(&reply->arena);
	buffer_free(&reply->enforce);
	buffer_free(&reply->taints);
	json_decref(reply->json);
	*reply = (struct rank_reply){ 0 };
}
