#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "config/command_line.h"
#include "config/option_values.h"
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
	const char *name, *kind = "pod", *workload = NULL, *volume = NULL, *claim = NULL;
	int elsewhere = 0, budget = 0, kept_open = 0, listed = 0, status;
	double lifetime = 0, deleted = -1, grace = 30, restart = 0;
	json_t *points, *replicas = NULL;
	json_error_t problem;
	enum image_use images;
	struct actor *actor;
	struct sim *sim = timeline->sim;

	if (json_unpack_ex(json, &problem, 0,
			   "{s:s, s?s, s?o, s:o, s?b, s?b, s?b, s?F, s?F, s?F, s?s, s?s, s?b, s?F}",
			   "name", &name, "kind", &kind, "workload", &replicas, "points", &points,
			   "elsewhere", &elsewhere, "budget", &budget, "kept_open", &kept_open,
			   "lifetime", &lifetime, "deleted", &deleted, "grace", &grace, "volume",
			   &volume, "claim", &claim, "listed", &listed, "restart", &restart) < 0)
		return error_set(error, -EINVAL, "holder %zu: %s", sim->actor_count + 1,
				 problem.text);
	images = streq(kind, "images")	 ? IMAGES_IN_USE
		 : streq(kind, "unused") ? IMAGES_UNUSED
					 : NOT_IMAGES;
	if (!images && !streq(kind, "pod") && !streq(kind, "daemonset") && !streq(kind, "host"))
		return error_set(error, -EINVAL,
				 "the kind of %s is not pod, daemonset, host, images or unused",
				 name);
	if (!is_time(lifetime) || !is_time(grace) || !is_time(restart) || deleted > MOST_SECONDS)
		return error_set(error, -EINVAL, "%s has a time that is out of range", name);
	if (volume && (volume[0] != '/' || images))
		return error_set(
			error, -EINVAL,
			"the volume of %s is not the absolute path of what a pod or a host process writes to",
			name);
	if ((listed || restart > 0) && (!streq(kind, "host") || (volume && restart > 0)))
		return error_set(
			error, -EINVAL,
			"%s: listed and restart are for a host process, and restart for one without a volume",
			name);
	workload = json_string_length(replicas) ? json_string_value(replicas) : NULL;
	if (streq(kind, "host"))
		name = *APPEND(timeline->names, timeline->name_count) = xasprintf("/%s", name);
	for (const struct actor *other = sim->actors; other->name; other++)
		if (streq(other->name, name))
			return error_set(error, -EINVAL, "two holders are called %s", name);

	actor = sim_add(sim, &(struct actor){
				     name,
				     .host_path = elsewhere,
				     .volume = volume,
				     .claim = claim,
				     .images = images,
				     .budget = budget,
				     .standing = listed ? STANDING_LISTED : STANDING_UNLISTED,
				     .restart_ms = ms_of(restart),
				     .lifetime_ms = ms_of(lifetime),
				     .linger_s = kept_open ? (uint64_t)MOST_SECONDS : 3,
				     .pod.controller.kind = streq(kind, "daemonset") ? "DaemonSet"
							    : workload		     ? "StatefulSet"
										     : NULL,
				     .pod.controller.name = (char *)workload,
				     .pod.controller.uid = (char *)workload,
			     });
	if (json_string_length(json_object_get(json, "namespace")))
		actor->pod.namespace =
			(char *)json_string_value(json_object_get(json, "namespace"));
	if (deleted >= 0)
		*APPEND(timeline->events, timeline->event_count) =
			(struct event){ ms_of(deleted), EVENT_DELETE, actor, (int64_t)grace };
	status = points_read(points, actor, error);
	if (status == 0)
		actor->amount = (uint64_t)llround(actor_curve(actor, 0));
	return status;
}

static int event_order(const void *left, const void *right)
{
	return ORDER(((const struct event *)left)->ms, ((const struct event *)right)->ms);
}

static int moments_read(json_t *list, enum event_kind kind, struct timeline *timeline,
			struct error *error)
{
	json_t *item;
	size_t i;

	json_array_foreach(list, i, item) {
		if (!json_is_number(item) || !is_time(json_number_value(item)))
			return error_set(error, -EINVAL, "%s %zu is not a time",
					 kind == EVENT_ASK ? "ask" : "restart", i + 1);
		*APPEND(timeline->events, timeline->event_count) =
			(struct event){ .ms = ms_of(json_number_value(item)), kind };
	}
	return 0;
}

static int flags_read(json_t *flags, struct timeline *timeline, struct error *error)
{
	AUTO(free_memory) char **argv = xcalloc(json_array_size(flags) + 4, sizeof(*argv));
	int argc = 0;
	json_t *item;
	size_t i;

	argv[argc++] = "run";
	argv[argc++] = "--config="; /* not the environment's */
	argv[argc++] = "--node-name=";
	json_array_foreach(flags, i, item) {
		if (!json_is_string(item))
			return error_set(error, -EINVAL, "flag %zu is not a string", i + 1);
		argv[argc++] = (char *)json_string_value(item);
	}
	if (options_parse(FOR_RUN, argc, argv, &timeline->options, error) < 0)
		return -EINVAL;
	timeline->sim->config = timeline->options.eviction;
	return 0;
}

/* A kubelet that removes no images has no threshold either. */
static void kubelet_set(struct timeline *timeline, double percent)
{
	struct sim *sim = timeline->sim;
	struct kubelet_thresholds *kubelet = &sim->config.kubelet;

	kubelet->keeps_images = timeline->remover == REMOVER_NOBODY;
	if (percent > 0 || kubelet->keeps_images)
		kubelet->source = KUBELET_CONFIGZ;
	if (!kubelet->keeps_images)
		kubelet->hard[sim_gauge(sim, FS_NODE)].share = (float)percent / 100;
	if (timeline->remover == REMOVER_RUNTIME)
		sim->snapshot.reclaim = RECLAIM_READY;
}

int timeline_read(json_t *json, struct timeline *timeline, struct error *error)
{
	const char *resource_name = "inodes", *remover = "kubelet";
	json_t *restarts = NULL, *asks = NULL, *flags = NULL, *holders, *item;
	double total, seconds, installed = 0, enforced = 0, kubelet = 0;
	int volumes = 1;
	enum fs_resource resource;
	json_error_t problem;
	size_t i;

	if (json_unpack_ex(json, &problem, 0,
			   "{s:F, s:F, s?F, s?o, s:o, s?s, s?s, s?F, s?o, s?o, s?b, s?F}", "total",
			   &total, "seconds", &seconds, "installed", &installed, "restarts",
			   &restarts, "holders", &holders, "resource", &resource_name, "remover",
			   &remover, "kubelet", &kubelet, "asks", &asks, "flags", &flags, "volumes",
			   &volumes, "enforced", &enforced) < 0)
		return error_set(error, -EINVAL, "%s", problem.text);
	if (total < 1 || total > MOST_AMOUNT || !is_time(seconds) || !is_time(installed) ||
	    !is_time(enforced))
		return error_set(error, -EINVAL,
				 "total is from 1 to 10^15, and a time from 0 to 400 days");
	if (!json_is_array(holders) || (restarts && !json_is_array(restarts)) ||
	    (asks && !json_is_array(asks)) || (flags && !json_is_array(flags)))
		return error_set(error, -EINVAL, "holders, restarts, asks and flags are arrays");
	if (kubelet < 0 || kubelet > 100)
		return error_set(error, -EINVAL, "kubelet is a percentage");
	if (parse_choice("inodes|bytes", resource_name, &resource, error) < 0 ||
	    parse_choice("kubelet|runtime|nobody", remover, &timeline->remover, error) < 0)
		return -EINVAL;

	timeline->sim = sim_new(resource, (uint64_t)total, 0, json_array_size(holders));
	timeline->sim->without_volumes = !volumes;
	timeline->installed_ms = ms_of(installed);
	timeline->end_ms = ms_of(seconds);
	if (flags_read(flags, timeline, error) < 0 ||
	    moments_read(restarts, EVENT_RESTART, timeline, error) < 0 ||
	    moments_read(asks, EVENT_ASK, timeline, error) < 0)
		return -EINVAL;
	kubelet_set(timeline, kubelet);
	timeline->sim->config.observes = json_is_true(json_object_get(json, "observe"));
	if (json_is_true(json_object_get(json, "contain")))
		timeline->sim->snapshot.contain = CONTAIN_READY;
	if (enforced > 0)
		*APPEND(timeline->events, timeline->event_count) =
			(struct event){ .ms = ms_of(enforced), EVENT_ENFORCE };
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
	options_free(&timeline->options);
}
