#include "policy/wording.h"

struct wording {
	const char *name;
	const char *phrase;
	const char *of_bytes; /* the phrase for bytes, if it is another */
};

static const struct wording blames[BLAMES] = {
	[BLAME_QUIET] = { "quiet", .phrase = "is not growing" },
	[BLAME_SMALL] = { "small", .phrase = "is growing, but too little to be the cause" },
	[BLAME_OUTGROWN] = { "outgrown", .phrase = "is growing, but something else is the cause" },
	[BLAME_SPARED] = { "spared", .phrase = "has stopped, or only regains what it had" },
	[BLAME_GROWING] = { "growing", .phrase = "is filling the filesystem" },
	[BLAME_WRITER] = { "writer", .phrase = "is filling a volume that outlives it" },
	[BLAME_DOMINANT] = { "dominant", .phrase = "holds more than all else in use" },
	[BLAME_FINISHED] = { "finished", .phrase = "has finished" },
	[BLAME_OVER_LIMIT] = { "over_limit", "is over its inode limit", "is over its bytes limit" },
};

static const struct wording obstacles[OBSTACLES] = {
	[OBSTACLE_NONE] = { "none", .phrase = "" },
	[OBSTACLE_ELSEWHERE] = { "elsewhere",
				 .phrase = "writes to a volume that eviction would not empty" },
	[OBSTACLE_VOLUME] = { "volume", .phrase = "outlives the pods that write to it" },
	[OBSTACLE_SELF] = { "self", .phrase = "is the agent itself" },
	[OBSTACLE_STATIC] = { "static", .phrase = "is a static pod" },
	[OBSTACLE_DAEMONSET] = { "daemonset", .phrase = "belongs to a DaemonSet" },
	[OBSTACLE_PRIORITY] = { "priority", .phrase = "has a protected priority" },
	[OBSTACLE_NAMESPACE] = { "namespace", .phrase = "is in a protected namespace" },
	[OBSTACLE_LABEL] = { "label", .phrase = "has a protected label" },
	[OBSTACLE_BUDGET] = { "budget", .phrase = "is kept by a disruption budget" },
	[OBSTACLE_REFUSED] = { "refused", .phrase = "could not be evicted through the API server" },
	[OBSTACLE_BACKOFF] = { "backoff",
			       "is over its inode limit, but its controller just lost a pod",
			       "is over its bytes limit, but its controller just lost a pod" },
	[OBSTACLE_LEAVING] = { "leaving", .phrase = "is on its way out" },
	[OBSTACLE_STUCK] = { "stuck", "was deleted, but its inodes are not coming back",
			     "was deleted, but its space is not coming back" },
	[OBSTACLE_UNLISTED] = { "unlisted", .phrase = "is not in the API server's list of pods" },
	[OBSTACLE_HOST] = { "host", .phrase = "is not a pod" },
	[OBSTACLE_IMAGES] = { "images", .phrase = "are not a pod" },
};

static const struct wording holds[HELD_REASONS] = {
	[HELD_NONE] = { "none", .phrase = "" },
	[HELD_NO_SUSPECT] = { "no_suspect", .phrase = "no pod that could be evicted is the cause" },
	[HELD_PROTECTED] = { "protected", .phrase = "the cause is protected" },
	[HELD_BUDGET] = { "budget",
			  .phrase = "the eviction was refused, and will be asked for again" },
	[HELD_REFUSED] = { "refused",
			   .phrase = "the eviction failed, and will be asked for again" },
	[HELD_BACKOFF] = { "backoff",
			   .phrase = "repeated evictions of one workload are spaced out" },
	[HELD_RECLAIMING] = { "reclaiming", "enough inodes are back, or on their way back",
			      "enough space is back, or on its way back" },
	[HELD_EVICTING] = { "evicting",
			    .phrase = "a request is waiting for the API server's answer" },
	[HELD_WALKING] = { "walking",
			   .phrase = "existing files and growth are still being counted" },
	[HELD_NOT_SYNCED] = { "not_synced", .phrase = "the list of pods has not been read yet" },
	[HELD_STANDALONE] = { "standalone", .phrase = "the agent runs without a cluster" },
	[HELD_BLOCKS_FULL] = { "blocks_full",
			       .phrase = "it is out of blocks, and only so of inodes" },
	[HELD_NOT_COUNTED] = { "not_counted", "this type of filesystem is not counted",
			       "its bytes are not counted" },
	[HELD_CONTAINED] = { "contained",
			     .phrase = "the cause is contained, and can make no more inodes" },
	[HELD_OBSERVED] = { "observed",
			    .phrase = "no other pod would go, had the observed ones been evicted" },
	[HELD_IMAGES] = { "images", .phrase = "unused images go first" },
	[HELD_MAP_FULL] = { "map_full",
			    .phrase =
				    "nt_inodes is full, so the cause is not certain; raise --max-inodes, if it is set, or the memory limit" },
};

const char *trigger_name(enum trigger trigger)
{
	static const char *const names[TRIGGERS] = { "none", "hard", "soft", "limit" };

	return names[trigger];
}

const char *limit_source_name(enum limit_source source)
{
	static const char *const names[] = { "flag", "namespace", "pod" };

	return names[source];
}

const char *pressure_name(enum pressure pressure)
{
	static const char *const names[PRESSURES] = { "none", "grace", "active", "easing" };

	return names[pressure];
}

const char *held_reason_name(enum held_reason reason)
{
	return holds[reason].name;
}

const char *blame_name(enum blame blame)
{
	return blames[blame].name;
}

const char *obstacle_name(enum obstacle obstacle)
{
	return obstacles[obstacle].name;
}

const struct wording *reason_wording(const struct holder_row *row)
{
	return row->obstacle ? &obstacles[row->obstacle] : &blames[row->blame];
}

const char *reason_name(const struct holder_row *row)
{
	return reason_wording(row)->name;
}

const struct wording *blame_wording(enum blame blame)
{
	return &blames[blame];
}

const struct wording *obstacle_wording(enum obstacle obstacle)
{
	return &obstacles[obstacle];
}

const struct wording *held_wording(enum held_reason reason)
{
	return &holds[reason];
}

const char *wording_phrase(const struct wording *wording, enum gauge_id id)
{
	return gauge_resource(id) == FS_BYTES && wording->of_bytes ? wording->of_bytes
								   : wording->phrase;
}
