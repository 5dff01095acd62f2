#include "cli/rank_decode.h"

#include <errno.h>

#include "base/json.h"
#include "cli/page_text.h"

/* To 4 PiB, so that sums of a few cannot overflow. */
static int64_t bounded(int64_t value)
{
	const int64_t bound = INT64_C(1) << 52;

	return MAX(MIN(value, bound), -bound);
}

static int64_t integer(const json_t *object, const char *key)
{
	return bounded(json_integer_value(json_object_get(object, key)));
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
	return (struct rank_climb){ integer(json, "gain"), member_number(json, "seconds"),
				    integer(json, "pods") };
}

static const char *decode_spot(struct arena *arena, const json_t *json)
{
	struct buffer text = { 0 };

	if (!json_is_object(json))
		return NULL;
	place_put_path(json, &text);
	place_put_command(json, &text);
	return arena_take(arena, buffer_take(&text));
}

static struct rank_holder decode_holder(struct arena *arena, const json_t *json,
					const json_t *gauge, const char *unit)
{
	const json_t *workload = json_object_get(json, "workload");
	const json_t *dir = json_object_get(json, "largest_dir");
	const json_t *victim = json_object_get(gauge, "victim");
	json_t *amounts = json_object_get(json, unit);
	struct rank_holder holder = {
		.id = decode_identity(arena, json),
		.rank = integer(json, "rank"),
		.elsewhere = integer(amounts, "elsewhere"),
		.reclaimable = integer(json, "reclaimable"),
		.rate = integer(json, "rate") + integer(json, "elsewhere_rate"),
		.climb = decode_climb(json_object_get(json, "climb")),
		.own_climb = decode_climb(json_object_get(json, "own_climb")),
		.largest_dir = member_text(dir, "path"),
		.largest_dir_location = member_text(dir, "location"),
		.largest_dir_amount = integer(dir, unit),
		.growing_in = decode_spot(arena, json_object_get(json, "growing_in")),
		.would_go = member_is_true(json, "would_go"),
		.is_cause = streq(key_of(json), key_of(json_object_get(gauge, "cause"))),
		.is_victim = json_is_object(victim) && streq(key_of(json), key_of(victim)),
		.reason = member_text(json, "reason"),
		.explanation = member_text(json, "explanation"),
		.containment = containment_view_of(json),
	};

	for (void *at = json_object_iter(amounts); at; at = json_object_iter_next(amounts, at))
		holder.amount = bounded(holder.amount + integer(amounts, json_object_iter_key(at)));
	if (json_is_object(workload))
		holder.workload = arena_printf(arena, "%s/%s", member_text(workload, "kind"),
					       member_text(workload, "name"));
	return holder;
}

static struct rank_volume decode_volume(struct arena *arena, const json_t *json,
					const json_t *cause, const char *unit)
{
	const char *path = member_text(json, "path");

	return (struct rank_volume){
		.holder.id = { arena_printf(arena, VOLUME_ID_PREFIX "%s", path),
			       .name = arena_printf(arena, "volume %s", path) },
		.claim = member_text(json, "claim"),
		.writers = member_text(json, "explanation"),
		.growing_in = decode_spot(arena, json_object_get(json, "growing_in")),
		.amount = integer(json, unit),
		.rate = integer(json, "rate"),
		.climb = decode_climb(json_object_get(json, "climb")),
		.blame = member_text(json, "blame"),
		.is_cause = streq(member_text(cause, "kind"), "volume") &&
			    streq(member_text(cause, "path"), path),
	};
}

/* A filesystem's own members are about its inodes. */
static const json_t *gauge_in(const json_t *fs, enum fs_resource resource)
{
	return resource == FS_INODES ? fs : json_object_get(fs, "bytes");
}

static struct room decode_room(const json_t *fs, enum fs_resource resource)
{
	const json_t *json = gauge_in(fs, resource);
	int64_t total = integer(json, resource == FS_INODES ? "inodes" : "total");
	int64_t left = integer(json, resource == FS_INODES ? "inodes_free" : "available");

	return (struct room){ (uint64_t)MAX(total, 0), (uint64_t)MAX(left, 0) };
}

static struct rank_images decode_images(const json_t *json)
{
	return (struct rank_images){ json_is_object(json), member_is_true(json, "complete"),
				     integer(json, "in_use"), integer(json, "unused") };
}

static bool is_eventful(const json_t *gauge)
{
	return !streq(member_text(gauge, "pressure"), "none") ||
	       !streq(member_text(gauge, "trigger"), "none") || *member_text(gauge, "problem") ||
	       json_is_object(json_object_get(json_object_get(gauge, "cause"), "climb"));
}

static int gravest_first(const void *left, const void *right)
{
	const struct rank_holder *a = *(const struct rank_holder *const *)left;
	const struct rank_holder *b = *(const struct rank_holder *const *)right;

	return containment_order(&a->containment, &b->containment) ?: ORDER(a, b);
}

static void list_contained(struct arena *arena, struct rank_gauge *gauge)
{
	for (size_t i = 0; i < gauge->holder_count; i++)
		if (gauge->holders[i].containment.word)
			*ARENA_APPEND(arena, gauge->contained, gauge->contained_count) =
				&gauge->holders[i];
	if (gauge->contained)
		qsort(gauge->contained, gauge->contained_count, sizeof(const struct rank_holder *),
		      gravest_first);
}

static struct rank_gauge decode_gauge(struct arena *arena, const json_t *fs,
				      enum fs_resource resource)
{
	const json_t *json = gauge_in(fs, resource), *holder;
	const json_t *times = json_object_get(json, "threshold_seconds");
	const struct rank_images images = decode_images(json_object_get(json, "images"));
	struct rank_gauge gauge = {
		.json = json,
		.cause_climb =
			decode_climb(json_object_get(json_object_get(json, "cause"), "climb")),
		.resource = resource,
		.name = member_text(fs, "fs"),
		.type = member_text(fs, "type"),
		.path = member_text(fs, "path"),
		.counted = member_is_true(json, "counted"),
		.victim_observed = member_is_true(json_object_get(json, "victim"), "observed"),
		.has_victim = json_is_object(json_object_get(json, "victim")),
		.routine = member_is_true(json, "routine"),
		.eventful = is_eventful(json),
		.room = decode_room(fs, resource),
		.images = images,
		.unattributed =
			MAX(integer(json, "unattributed") - images.in_use - images.unused, 0),
		.rate = integer(json, "rate"),
		.hard_seconds = member_number(times, "hard"),
		.kubelet_seconds = member_number(times, "kubelet"),
		.pressure = member_text(json, "pressure"),
		.summary = member_text(json, "summary"),
		.threshold_summary = member_text(json, "threshold_summary"),
	};
	size_t i;

	json_array_foreach(json_object_get(json, "holders"), i, holder)
		*ARENA_APPEND(arena, gauge.holders, gauge.holder_count) =
			decode_holder(arena, holder, json, fs_resource_name(resource));
	list_contained(arena, &gauge);
	json_array_foreach(json_object_get(json, "volumes"), i, holder) {
		*ARENA_APPEND(arena, gauge.volumes, gauge.volume_count) = decode_volume(
			arena, holder, json_object_get(json, "cause"), fs_resource_name(resource));
		gauge.unattributed =
			MAX(gauge.unattributed - MAX(integer(holder, "unattributed"), 0), 0);
	}
	return gauge;
}

static const char *caveat_of(const json_t *json)
{
	if (member_is_true(json, "degraded"))
		return "Events were lost: counts are not exact until the repair ends.";
	if (!member_is_true(json, "seeded"))
		return "The first walk is under way: counts are still too low.";
	if (json_is_false(json_object_get(json, "api_healthy")))
		return "The API server is out of reach: what is known of pods may be stale.";
	return NULL;
}

/* A contained service that has exited is a holder of its filesystem, but not of the CPU. */
static void add_absent(struct rank_reply *reply, const struct rank_holder *holder)
{
	if (holder->id.is_pod || holder->amount)
		return;
	for (size_t i = 0; i < reply->cpu_holder_count; i++)
		if (streq(reply->cpu_holders[i].id.key, holder->id.key))
			return;
	*ARENA_APPEND(&reply->arena, reply->cpu_holders, reply->cpu_holder_count) =
		(struct rank_cpu_holder){ .id = holder->id };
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
		.contain_problem = member_text(json_object_get(json, "contain"), "problem"),
		.monotonic_ms = integer(json, "monotonic_ms"),
		.cpu_usage = json_is_number(json_object_get(cpu, "usage_ratio"))
				     ? member_number(cpu, "usage_ratio")
				     : -1,
	};
	json_array_foreach(json_object_get(json, "enforce"), i, item) {
		const char *action = json_string_value(item) ?: "";

		buffer_printf(&out->enforce, "%s%s", i ? "," : "", action);
		out->evicts |= streq(action, "evict");
	}
	json_array_foreach(json_object_get(json, "taints"), i, item)
		if (member_is_true(item, "active") || member_is_true(item, "wanted"))
			buffer_printf(&out->taints, "%s%s%s", out->taints.length ? ", " : "",
				      member_text(item, "key"),
				      member_is_true(item, "active") ? "" : " (wanted)");
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		out->run[resource] = decode_room(json_object_get(json, "run"), resource);
	json_array_foreach(json_object_get(json, "filesystems"), i, item)
		for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
			if (json_is_object(gauge_in(item, resource)))
				*ARENA_APPEND(arena, out->gauges, out->gauge_count) =
					decode_gauge(arena, item, resource);
	json_array_foreach(json_object_get(cpu, "holders"), i, item)
		*ARENA_APPEND(arena, out->cpu_holders, out->cpu_holder_count) =
			(struct rank_cpu_holder){
				decode_identity(arena, item),
				member_number(item, "seconds"),
				member_number(item, "requested_cores"),
				json_is_number(json_object_get(item, "wait_seconds")),
				member_number(item, "wait_seconds"),
				member_number(item, "throttled_seconds")
			};
	for (size_t g = 0; g < out->gauge_count; g++)
		for (i = 0; i < out->gauges[g].contained_count; i++)
			add_absent(out, out->gauges[g].contained[i]);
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
