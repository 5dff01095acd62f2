#include "policy/explain.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/duration.h"
#include "base/figure.h"
#include "base/text.h"
#include "growth/workload.h"
#include "policy/summary.h"

/* A longer name or path loses its middle, so that the rest of the sentence always has room. */
#define QUOTE_MAX 140

struct wording {
	const char *name;
	const char *phrase;
};

static const struct wording blames[BLAMES] = {
	[BLAME_QUIET] = { "quiet", "is not growing" },
	[BLAME_SMALL] = { "small", "is growing, but too little to be the cause" },
	[BLAME_OUTGROWN] = { "outgrown", "is growing, but something else is the cause" },
	[BLAME_GROWING] = { "growing", "is filling the filesystem" },
	[BLAME_WRITER] = { "writer", "is filling a volume that outlives it" },
	[BLAME_DOMINANT] = { "dominant", "holds more than all else in use" },
	[BLAME_FINISHED] = { "finished", "has finished" },
	[BLAME_OVER_LIMIT] = { "over_limit", "is over its inode limit" },
};

static const struct wording obstacles[OBSTACLES] = {
	[OBSTACLE_NONE] = { "none", "" },
	[OBSTACLE_ELSEWHERE] = { "elsewhere", "writes to a volume that eviction would not empty" },
	[OBSTACLE_SELF] = { "self", "is the agent itself" },
	[OBSTACLE_STATIC] = { "static", "is a static pod" },
	[OBSTACLE_DAEMONSET] = { "daemonset", "belongs to a DaemonSet" },
	[OBSTACLE_PRIORITY] = { "priority", "has a protected priority" },
	[OBSTACLE_NAMESPACE] = { "namespace", "is in a protected namespace" },
	[OBSTACLE_LABEL] = { "label", "has a protected label" },
	[OBSTACLE_BUDGET] = { "budget", "is kept by a disruption budget" },
	[OBSTACLE_REFUSED] = { "refused", "could not be evicted through the API server" },
	[OBSTACLE_BACKOFF] = { "backoff",
			       "is over its inode limit, but its controller just lost a pod" },
	[OBSTACLE_LEAVING] = { "leaving", "is on its way out" },
	[OBSTACLE_STUCK] = { "stuck", "was deleted, but its inodes are not coming back" },
	[OBSTACLE_UNLISTED] = { "unlisted", "is not in the API server's list of pods" },
	[OBSTACLE_HOST] = { "host", "is not a pod" },
	[OBSTACLE_IMAGES] = { "images", "are not a pod" },
};

static const struct wording holds[HELD_REASONS] = {
	[HELD_NONE] = { "none", "" },
	[HELD_NO_SUSPECT] = { "no_suspect", "no pod that could be evicted is the cause" },
	[HELD_PROTECTED] = { "protected", "the cause is protected" },
	[HELD_BUDGET] = { "budget", "the eviction was refused, and will be asked for again" },
	[HELD_REFUSED] = { "refused", "the eviction failed, and will be asked for again" },
	[HELD_BACKOFF] = { "backoff", "repeated evictions of one workload are spaced out" },
	[HELD_RECLAIMING] = { "reclaiming", "enough inodes are back, or on their way back" },
	[HELD_EVICTING] = { "evicting", "a request is waiting for the API server's answer" },
	[HELD_WALKING] = { "walking", "existing files and growth are still being counted" },
	[HELD_NOT_SYNCED] = { "not_synced", "the list of pods has not been read yet" },
	[HELD_STANDALONE] = { "standalone", "the agent runs without a cluster" },
	[HELD_BLOCKS_FULL] = { "blocks_full", "it is out of blocks, and only so of inodes" },
	[HELD_NOT_COUNTED] = { "not_counted", "this type of filesystem is not counted" },
	[HELD_IMAGES] = { "images", "unused images go first" },
	[HELD_MAP_FULL] = { "map_full",
			    "nt_inodes is full, so the cause is not certain; raise --max-inodes, if it is set, or the memory limit" },
};

const char *trigger_name(enum trigger trigger)
{
	static const char *const names[TRIGGERS] = { "none", "hard", "soft", "limit" };

	return names[trigger];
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

static const struct wording *reason_of(const struct holder_row *row)
{
	return row->obstacle ? &obstacles[row->obstacle] : &blames[row->blame];
}

const char *reason_name(const struct holder_row *row)
{
	return reason_of(row)->name;
}

/* The nearest place at or before `at` where a character of valid UTF-8 begins. */
static size_t character_start(const char *text, size_t at)
{
	while (at > 0 && (text[at] & 0xc0) == 0x80)
		at--;
	return at;
}

static void put_quote(struct buffer *out, const char *raw)
{
	AUTO(free_memory) char *text = text_to_printable(raw);
	size_t length = strlen(text);

	if (length <= QUOTE_MAX) {
		buffer_puts(out, text);
		return;
	}
	buffer_append(out, text, character_start(text, QUOTE_MAX / 2));
	buffer_puts(out, "...");
	buffer_puts(out, text + character_start(text, length - QUOTE_MAX / 2));
}

static const char *sentence_end(const struct buffer *words, struct sentence *out)
{
	const char *text = buffer_text(words);
	size_t length = character_start(text, MIN(words->length, sizeof(out->text) - 1));

	memcpy(out->text, text, length);
	out->text[length] = '\0';
	return out->text;
}

static void put_holder(struct buffer *out, const struct holder *holder)
{
	buffer_puts(out, holder->kind == HOLDER_POD ? "pod " : "cgroup ");
	if (!holder->pod) {
		put_quote(out, holder->id);
		return;
	}
	put_quote(out, holder->pod->namespace);
	buffer_putc(out, '/');
	put_quote(out, holder->pod->name);
}

const char *explain_holder(const struct holder *holder, struct sentence *out)
{
	AUTO(buffer_free) struct buffer words = { 0 };

	put_holder(&words, holder);
	return sentence_end(&words, out);
}

static void put_reason(struct buffer *out, const struct holder_row *row,
		       const struct wording *reason)
{
	buffer_puts(out, reason->phrase);
	if (reason == &blames[BLAME_OVER_LIMIT])
		buffer_printf(out, " of %" PRIu64, row->limit);
}

/* A pod that is asked for again, or that several triggers name, goes for what this one found. */
static const struct wording *victim_reason(const struct gauge_verdict *verdict)
{
	if (verdict->trigger == TRIGGER_LIMIT)
		return &blames[BLAME_OVER_LIMIT];
	if (verdict->cause.group)
		return &blames[verdict->cause.elsewhere ? BLAME_WRITER : BLAME_GROWING];
	return &blames[verdict->victim->holder->pod->finished ? BLAME_FINISHED : BLAME_DOMINANT];
}

const char *explain_row(const struct gauge_verdict *verdict, const struct holder_row *row,
			struct sentence *out)
{
	AUTO(buffer_free) struct buffer words = { 0 };
	const struct wording *reason = reason_of(row);

	if (row == verdict->victim) {
		buffer_puts(&words, "goes: ");
		reason = victim_reason(verdict);
	} else if (row_would_go(row)) {
		bool is_due = verdict->pressure == PRESSURE_ACTIVE || row->over_limit;

		buffer_puts(&words, is_due ? "would go: " : "would go under pressure: ");
	} else if (!obstacle_is_departure(row->obstacle)) {
		buffer_puts(&words, "stays: ");
	}
	put_reason(&words, row, reason);
	return sentence_end(&words, out);
}

static void put_time(struct buffer *out, uint64_t ms)
{
	char text[DURATION_TEXT_SIZE];

	buffer_puts(out, duration_format((ms + 999) / 1000 * 1000, text));
}

static void put_pressure(struct buffer *out, const struct gauge_verdict *verdict)
{
	const struct gauge *fs = verdict->gauge;

	buffer_printf(out, "%s has %" PRIu64 " of %" PRIu64 " inodes free (%.1f%%)",
		      fs_role_name(gauge_role(verdict->id)), fs->free, fs->total,
		      100 * (double)fs->free / (double)fs->total);

	if (verdict->trigger == TRIGGER_HARD || verdict->trigger == TRIGGER_SOFT) {
		buffer_printf(
			out, ", %s the %s threshold of %" PRIu64 ", and needs %" PRIu64 " more",
			fs->free < verdict->threshold ? "under" : "has been under",
			trigger_name(verdict->trigger), verdict->threshold, verdict->shortfall);
	} else if (verdict->pressure == PRESSURE_GRACE) {
		buffer_printf(
			out, ", under the soft threshold of %" PRIu64 "; its grace period ends in ",
			verdict->threshold);
		put_time(out, verdict->pressure_ms);
	} else if (verdict->pressure == PRESSURE_EASING) {
		buffer_puts(out, "; its inode pressure is over, and clears in ");
		put_time(out, verdict->pressure_ms);
	}
	buffer_putc(out, '.');
}

/* The next threshold, and when the climbs will reach it. */
static void put_outlook(struct buffer *out, const struct gauge_verdict *verdict)
{
	const struct {
		const char *name;
		uint64_t level;
	} thresholds[] = { { "soft", verdict->soft_threshold },
			   { "hard", verdict->hard_threshold },
			   { "kubelet's", verdict->kubelet_threshold } };
	uint64_t next_ms = NEVER_MS;
	const char *next = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(thresholds); i++) {
		uint64_t ms = summary_time_to_ms(verdict, thresholds[i].level);

		if (ms && ms < next_ms) {
			next_ms = ms;
			next = thresholds[i].name;
		}
	}
	if (next)
		buffer_printf(out, " At this pace it reaches the %s threshold in %s.", next,
			      figure_span((double)next_ms / 1000).text);
}

/* Returns whether it spoke of a workload. */
static bool put_climb(struct buffer *out, const struct group *group)
{
	const struct holder_row *lead = group->lead->row;
	const struct pod *pod = lead ? lead->holder->pod : NULL;
	struct workload workload = pod ? workload_of(pod) : (struct workload){ 0 };

	buffer_putc(out, ' ');
	if (workload.kind) {
		AUTO(free_memory)
		char *name = xasprintf("%s %s/%.*s", workload.kind, pod->namespace,
				       (int)workload.name_length, workload.name);

		put_quote(out, name);
	} else {
		buffer_puts(out, !lead ? "They" : group->count > 1 ? "Its workload" : "It");
	}
	buffer_printf(out, " gained %s in %s", figure_count((int64_t)group->blame.gain).text,
		      figure_span((double)group->blame.span_ms / 1000).text);
	if (group->count > 1)
		buffer_printf(out, ", in %zu pods", group->count);
	buffer_putc(out, '.');
	return workload.kind || group->count > 1;
}

/* The pod or cgroup that is the cause, what is true of it, and its counts. */
static void put_cause_and_counts(struct buffer *out, const struct cause *cause,
				 const struct wording *reason)
{
	const struct holder_row *row = cause->row;
	const struct holding *holding = row->holding;
	bool of_workload;

	put_holder(out, row->holder);
	buffer_puts(out, ", which ");
	put_reason(out, row, reason);
	buffer_putc(out, '.');
	of_workload = cause->group && put_climb(out, cause->group);
	buffer_printf(out, " %s holds %" PRIu64 " inodes%s", of_workload ? "The pod" : "It",
		      cause->amount,
		      cause->elsewhere && row->rank ? " outside its own directories" : "");
	if (!cause->elsewhere && holding->largest_dir) {
		buffer_printf(out, "; %" PRIu64 " are in its %s, ", holding->largest_dir_amount,
			      location_name(holding->largest_dir_location));
		put_quote(out, holding->largest_dir);
	}
	buffer_putc(out, '.');
}

static void put_cause(struct buffer *out, const struct cause *cause)
{
	const struct holder_row *row = cause->row;

	if (!row) {
		buffer_printf(out,
			      " The main holder is unknown: %" PRIu64
			      " inodes, such as those of images, belong to no pod or cgroup.",
			      cause->amount);
		if (cause->group)
			put_climb(out, cause->group);
		return;
	}
	buffer_puts(out, " The main holder is ");
	put_cause_and_counts(out, cause,
			     cause->elsewhere && row->rank && !row_would_go(row)
				     ? &obstacles[OBSTACLE_ELSEWHERE]
				     : reason_of(row));
}

const char *explain_pressure(const struct gauge_verdict *verdict, struct sentence *out)
{
	AUTO(buffer_free) struct buffer words = { 0 };

	put_pressure(&words, verdict);
	return sentence_end(&words, out);
}

const char *explain_verdict(const struct gauge_verdict *verdict, struct sentence *out)
{
	AUTO(buffer_free) struct buffer words = { 0 };

	if (verdict->total == 0) {
		buffer_printf(&words, "%s has no inode limit of its own.",
			      fs_role_name(gauge_role(verdict->id)));
		return sentence_end(&words, out);
	}

	put_pressure(&words, verdict);
	if (verdict->victim) {
		buffer_puts(&words, " The victim is ");
		put_cause_and_counts(&words, &verdict->cause, victim_reason(verdict));
	} else {
		put_outlook(&words, verdict);
		if (verdict->gauge->problem)
			buffer_printf(&words,
				      " It is not counted for now, so nobody is evicted: %s.",
				      verdict->gauge->problem);
		else if (verdict->held)
			buffer_printf(&words, " Nobody is evicted: %s.",
				      holds[verdict->held].phrase);
		if (verdict->held == HELD_MAP_FULL) {
			buffer_puts(&words, " It may be ");
			put_holder(&words, verdict->cause.row->holder);
			buffer_printf(&words, ", which holds at least %" PRIu64 " inodes.",
				      verdict->cause.amount);
		} else if (verdict->gauge->counted && (verdict->held || verdict->cause.group)) {
			put_cause(&words, &verdict->cause);
		}
	}
	return sentence_end(&words, out);
}
