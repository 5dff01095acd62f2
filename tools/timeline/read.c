#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "timeline/timeline.h"

#define MOST_SECONDS (400 * 86400.0)
#define MOST_AMOUNT  1e15

static bool is_time(double seconds)
{
	return seconds >= 0 && seconds <= MOST_SECONDS;
}

static uint64_t ms_of(double seconds)
{
	return (uint64_t)llround(seconds * 1000);
}

static int points_read(json_t *points, struct actor *actor, struct error *error)
{
	json_t *pair;
	size_t i;

	json_array_foreach(points, i, pair) {
		double seconds, amount;

		if (json_unpack(pair, "[FF!]", &seconds, &amount) < 0 || amount < 0 ||
		    amount > MOST_AMOUNT || fabs(seconds) > MOST_SECONDS ||
		    (i && seconds * 1000 < actor->points[i - 1].ms))
			return error_set(
				error, -EINVAL,
				"point %zu of %s is not [seconds, amount], with no negative amount and times in order",
				i + 1, actor->name);
		*APPEND(actor->points, actor->point_count) =
			(struct point){ seconds * 1000, amount };
	}
	return actor->points ? 0 : error_set(error, -EINVAL, "%s has no points", actor->name);
}

static int holder_read(json_t *json, struct timeline *timeline, struct error *error)
{
	const char *name, *kind = "pod", *workload = NULL;
	int elsewhere = 0, budget = 0, kept_open = 0, status;
	double lifetime = 0, deleted = -1, grace = 30;
	json_t *points, *replicas = NULL;
	json_error_t problem;
	struct actor *actor;
	struct sim *sim = timeline->sim;

	if (json_unpack_ex(json, &problem, 0, "{s:s, s?s, s?o, s:o, s?b, s?b, s?b, s?F, s?F, s?F}",
			   "name", &name, "kind", &kind, "workload", &replicas, "points", &points,
			   "elsewhere", &elsewhere, "budget", &budget, "kept_open", &kept_open,
			   "lifetime", &lifetime, "deleted", &deleted, "grace", &grace) < 0)
		return error_set(error, -EINVAL, "holder %zu: %s", sim->actor_count + 1,
				 problem.text);
	if (!streq(kind, "pod") && !streq(kind, "daemonset") && !streq(kind, "host"))
		return error_set(error, -EINVAL, "the kind of %s is not pod, daemonset or host",
				 name);
	if (!is_time(lifetime) || !is_time(grace) || deleted > MOST_SECONDS)
		return error_set(error, -EINVAL, "%s has a time that is out of range", name);
	workload = json_string_length(replicas) ? json_string_value(replicas) : NULL;
	if (streq(kind, "host"))
		name = *APPEND(timeline->names, timeline->name_count) = xasprintf("/%s", name);
	for (const struct actor *other = sim->actors; other->name; other++)
		if (streq(other->name, name))
			return error_set(error, -EINVAL, "two holders are called %s", name);

	actor = sim_add(sim, &(struct actor){
				     name,
				     .host_path = elsewhere,
				     .budget = budget,
				     .lifetime_ms = ms_of(lifetime),
				     .linger_s = kept_open ? (uint64_t)MOST_SECONDS : 3,
				     .pod.controller.kind = streq(kind, "daemonset") ? "DaemonSet"
							    : workload		     ? "StatefulSet"
										     : NULL,
				     .pod.controller.name = (char *)workload,
			     });
	if (deleted >= 0)
		*APPEND(timeline->events, timeline->event_count) =
			(struct event){ ms_of(deleted), EVENT_DELETE, actor, (int64_t)grace };
	status = points_read(points, actor, error);
	if (status == 0)
		actor->inodes = (uint64_t)llround(actor_curve(actor, 0));
	return status;
}

static int event_order(const void *left, const void *right)
{
	return ORDER(((const struct event *)left)->ms, ((const struct event *)right)->ms);
}

int timeline_read(json_t *json, struct timeline *timeline, struct error *error)
{
	json_t *restarts = NULL, *holders, *item;
	double total, seconds, installed = 0;
	json_error_t problem;
	size_t i;

	if (json_unpack_ex(json, &problem, 0, "{s:F, s:F, s?F, s?o, s:o}", "total", &total,
			   "seconds", &seconds, "installed", &installed, "restarts", &restarts,
			   "holders", &holders) < 0)
		return error_set(error, -EINVAL, "%s", problem.text);
	if (total < 1 || total > MOST_AMOUNT || !is_time(seconds) || !is_time(installed))
		return error_set(error, -EINVAL,
				 "total is from 1 to 10^15, and a time from 0 to 400 days");
	if (!json_is_array(holders) || (restarts && !json_is_array(restarts)))
		return error_set(error, -EINVAL, "holders and restarts are arrays");

	timeline->sim = sim_new((uint64_t)total, 0, json_array_size(holders));
	timeline->installed_ms = ms_of(installed);
	timeline->end_ms = ms_of(seconds);
	json_array_foreach(restarts, i, item) {
		if (!json_is_number(item) || !is_time(json_number_value(item)))
			return error_set(error, -EINVAL, "restart %zu is not a time", i + 1);
		*APPEND(timeline->events, timeline->event_count) =
			(struct event){ .ms = ms_of(json_number_value(item)), EVENT_RESTART };
	}
	json_array_foreach(holders, i, item)
		if (holder_read(item, timeline, error) < 0)
			return -EINVAL;
	if (timeline->events)
		qsort(timeline->events, timeline->event_count, sizeof(*timeline->events),
		      event_order);
	return 0;
}

void timeline_free(struct timeline *timeline)
{
	if (timeline->sim)
		sim_free(timeline->sim);
	strings_free(timeline->names, timeline->name_count);
	free(timeline->events);
}
