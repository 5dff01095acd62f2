#include "policy/wording.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "policy/protection.h"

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

const char *containment_state_name(enum containment_state state)
{
	static const char *const names[CONTAINMENT_STATES] = { "none", "observed", "unable",
							       "active" };

	return names[state];
}

const char *containment_part_name(enum part part)
{
	static const char *const names[PARTS + 1] = { "own", "elsewhere", "both" };

	return names[part];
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

const char *containment_word(const struct containment *containment)
{
	static const char *const words[CONTAINMENT_STATES] = { "", "would contain",
							       "cannot contain", "contained" };

	return containment->state == CONTAINMENT_ACTIVE && containment->trigger == TRIGGER_LIMIT
		       ? "at limit"
		       : words[containment->state];
}

static const char *containment_place(const struct holder_row *row)
{
	if (row->holder->kind != HOLDER_POD || row->containment.part == PARTS)
		return "";
	return row->containment.part == PART_OWN ? " in its own directories"
						 : " outside its own directories";
}

const char *containment_sentence(const struct gauge_verdict *verdict, const struct holder_row *row,
				 struct sentence *out)
{
	const struct containment *containment = &row->containment;
	bool active = containment->state == CONTAINMENT_ACTIVE;
	AUTO(buffer_free) struct buffer words = { 0 };

	buffer_printf(&words, "Its creates%s", containment_place(row));
	if (containment->trigger != TRIGGER_LIMIT)
		buffer_printf(&words, " on %s", fs_role_name(gauge_role(verdict->id)));
	buffer_printf(&words, " %s with EDQUOT (Disk quota exceeded) ",
		      active ? "fail" : "would fail");
	if (containment->trigger == TRIGGER_LIMIT)
		buffer_printf(&words,
			      "at its limit of %" PRIu64
			      " inodes, set by %s, until it deletes files or the limit is raised",
			      row->limit ?: row->holder->quota,
			      limit_source_phrase(row->limit_source, FS_INODES));
	else
		buffer_printf(
			&words,
			"for its part in the node's %s pressure, until that ends or it deletes files",
			gauge_resource(verdict->id) == FS_INODES ? "inode" : "disk");
	if (containment->state == CONTAINMENT_UNABLE)
		buffer_puts(&words, ", but this kernel cannot refuse them");
	else if (!active)
		buffer_puts(&words, ", but it is only observed");
	buffer_putc(&words, '.');
	return sentence_end(&words, out);
}
