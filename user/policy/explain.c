#include "policy/explain.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/duration.h"
#include "growth/workload.h"
#include "policy/kept_files.h"
#include "policy/protection.h"
#include "policy/ranking.h"
#include "policy/summary.h"

static bool is_of_bytes(const struct gauge_verdict *verdict)
{
	return gauge_resource(verdict->id) == FS_BYTES;
}

struct figure explain_amount(const struct gauge_verdict *verdict, uint64_t amount)
{
	struct figure figure;

	if (is_of_bytes(verdict))
		return figure_bytes((int64_t)amount);
	snprintf(figure.text, sizeof(figure.text), "%" PRIu64, amount);
	return figure;
}

/* What follows an amount, which for bytes has its unit already. */
static const char *unit_of(const struct gauge_verdict *verdict)
{
	return is_of_bytes(verdict) ? "" : " inodes";
}

static void put_kept(struct buffer *out, const struct gauge_verdict *verdict,
		     const struct kept *kept)
{
	buffer_printf(out, "keeps %" PRIu64 " deleted file%s open", kept->files,
		      kept->files == 1 ? "" : "s");
	if (is_of_bytes(verdict))
		buffer_printf(out, " (%s)", explain_amount(verdict, kept->amount).text);
	if (!kept->maker)
		return;
	buffer_puts(out, ", of ");
	sentence_put_holder(out, kept->maker);
	if (kept->of_maker < kept->amount)
		buffer_puts(out, " and others");
}

static void put_reason(struct buffer *out, const struct gauge_verdict *verdict,
		       const struct holder_row *row, const struct wording *reason)
{
	bool of_volume = reason == blame_wording(BLAME_WRITER) ||
			 reason == obstacle_wording(OBSTACLE_ELSEWHERE);

	if (of_volume && row_is_keeper(row)) {
		put_kept(out, verdict, &row->holding->kept);
		return;
	}
	buffer_puts(out, wording_phrase(reason, verdict->id));
	if (reason == blame_wording(BLAME_OVER_LIMIT))
		buffer_printf(out, " of %s, set by %s", explain_amount(verdict, row->limit).text,
			      limit_source_phrase(row->limit_source, gauge_resource(verdict->id)));
	if (row->holding->kept.amount) {
		buffer_puts(out, ", and ");
		put_kept(out, verdict, &row->holding->kept);
	}
}

enum blame victim_blame(const struct gauge_verdict *verdict)
{
	if (verdict->trigger == TRIGGER_LIMIT)
		return BLAME_OVER_LIMIT;
	if (verdict->cause.group)
		return verdict->cause.elsewhere ? BLAME_WRITER : BLAME_GROWING;
	return verdict->victim->holder->pod->finished ? BLAME_FINISHED : BLAME_DOMINANT;
}

static const struct wording *victim_reason(const struct gauge_verdict *verdict)
{
	return blame_wording(victim_blame(verdict));
}

/* An eviction says more, unless it is only observed and the containment is real. */
static bool is_shown_as_contained(const struct gauge_verdict *verdict, const struct holder_row *row)
{
	if (row->observed)
		return row->containment.state == CONTAINMENT_ACTIVE;
	return row->containment.state && row != verdict->victim;
}

static void put_contained(struct buffer *out, const struct gauge_verdict *verdict,
			  const struct holder_row *row)
{
	buffer_printf(out, "%s: ", containment_word(&row->containment));
	if (row->containment.trigger == TRIGGER_LIMIT)
		buffer_printf(out, "has reached its inode limit of %" PRIu64 ", set by %s",
			      row->limit, limit_source_phrase(row->limit_source, FS_INODES));
	else if (row->obstacle)
		put_reason(out, verdict, row, obstacle_wording(row->obstacle));
	else
		buffer_puts(out, "has its part in the pressure");
}

const char *explain_row(const struct gauge_verdict *verdict, const struct holder_row *row,
			struct sentence *out)
{
	AUTO(buffer_free) struct buffer words = { 0 };
	const struct wording *reason = reason_wording(row);
	const struct observed *observed = verdict_observed(verdict, row->holder);

	if (is_shown_as_contained(verdict, row)) {
		put_contained(&words, verdict, row);
		return sentence_end(&words, out);
	}
	if (observed) {
		const struct gauge_verdict view = verdict_of_observed(verdict, observed);

		buffer_puts(&words, "would go (observed): ");
		reason = victim_reason(&view);
	} else if (row->observed && !obstacle_is_departure(row->obstacle)) {
		buffer_puts(&words, "would have gone (observed), and now ");
	} else if (row == verdict->victim) {
		buffer_puts(&words, "goes: ");
		reason = victim_reason(verdict);
	} else if (row_would_go(row)) {
		bool is_due = verdict->pressure == PRESSURE_ACTIVE || row->over_limit;

		buffer_puts(&words, is_due ? "would go: " : "would go under pressure: ");
	} else if (!obstacle_is_departure(row->obstacle) && !row->holder->volume) {
		buffer_puts(&words, "stays: ");
	}
	put_reason(&words, verdict, row, reason);
	return sentence_end(&words, out);
}

static void put_time(struct buffer *out, uint64_t ms)
{
	char text[DURATION_TEXT_SIZE];

	buffer_puts(out, duration_format((ms + 999) / 1000 * 1000, text));
}

static void put_pressure(struct buffer *out, const struct gauge_verdict *verdict)
{
	struct figure threshold = explain_amount(verdict, verdict->threshold);

	buffer_printf(out, "%s has %s of %s%s free (%.1f%%)", fs_role_name(gauge_role(verdict->id)),
		      explain_amount(verdict, verdict->free).text,
		      explain_amount(verdict, verdict->total).text, unit_of(verdict),
		      100 * (double)verdict->free / (double)verdict->total);

	if (verdict->trigger == TRIGGER_HARD || verdict->trigger == TRIGGER_SOFT) {
		buffer_printf(out, ", %s the %s threshold of %s, and needs %s more",
			      verdict->free < verdict->threshold ? "under" : "has been under",
			      trigger_name(verdict->trigger), threshold.text,
			      explain_amount(verdict, verdict->shortfall).text);
	} else if (verdict->pressure == PRESSURE_GRACE) {
		buffer_printf(out, ", under the soft threshold of %s; its grace period ends in ",
			      threshold.text);
		put_time(out, verdict->pressure_ms);
	} else if (verdict->pressure == PRESSURE_EASING) {
		buffer_printf(out, "; its %s pressure is over, and clears in ",
			      is_of_bytes(verdict) ? "disk" : "inode");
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
static bool put_climb(struct buffer *out, const struct gauge_verdict *verdict)
{
	const struct group *group = verdict->cause.group;
	int64_t gain = (int64_t)group->blame.gain;
	const struct holder_row *lead = group->lead->row;
	const struct pod *pod = lead ? lead->holder->pod : NULL;
	struct workload workload = pod ? workload_of(pod) : (struct workload){ 0 };

	buffer_putc(out, ' ');
	if (workload.kind) {
		AUTO(free_memory)
		char *name = xasprintf("%s %s/%.*s", workload.kind, pod->namespace,
				       (int)workload.name_length, workload.name);

		sentence_put_quote(out, name);
	} else {
		buffer_puts(out, !lead || lead->holder->kind == HOLDER_IMAGES ? "They"
				 : group->count > 1			      ? "Its workload"
									      : "It");
	}
	buffer_printf(out, " gained %s in %s",
		      (is_of_bytes(verdict) ? figure_bytes(gain) : figure_count(gain)).text,
		      figure_span((double)group->blame.span_ms / 1000).text);
	if (group->count > 1)
		buffer_printf(out, ", in %zu pods", group->count);
	buffer_putc(out, '.');
	return workload.kind || group->count > 1;
}

/* The writers of a volume, or the volume of a writer. */
static void put_volume_link(struct buffer *out, const struct gauge_verdict *verdict)
{
	const struct cause *cause = &verdict->cause;
	const struct volume *volume = cause->row->holder->volume;
	struct sentence writers;

	if (volume && *explain_writers(volume, verdict->id, &writers)) {
		buffer_printf(out, " It %s %s.", volume->writer_count ? "is" : "was", writers.text);
	} else if (cause->volume) {
		buffer_printf(out, " Of that, %s are in ",
			      explain_amount(verdict, cause->in_volume).text);
		sentence_put_holder(out, cause->volume->holder);
		buffer_putc(out, '.');
	}
}

/* The pod, cgroup or volume that is the cause, what is true of it, and its counts. */
static void put_cause_and_counts(struct buffer *out, const struct gauge_verdict *verdict,
				 const struct wording *reason)
{
	const struct cause *cause = &verdict->cause;
	const struct holder_row *row = cause->row;
	const struct holding *holding = row->holding;
	bool of_workload;

	sentence_put_holder(out, row->holder);
	buffer_puts(out, ", which ");
	put_reason(out, verdict, row, reason);
	buffer_putc(out, '.');
	sentence_put_spot(out, cause_spot(cause));
	of_workload = cause->group && put_climb(out, verdict);
	buffer_printf(out, " %s holds %s%s%s", of_workload ? "The pod" : "It",
		      explain_amount(verdict, cause->amount).text, unit_of(verdict),
		      cause->elsewhere && row->rank ? " outside its own directories" : "");
	if (!cause->elsewhere && holding->largest_dir) {
		buffer_printf(out, "; %s are in its %s, ",
			      explain_amount(verdict, holding->largest_dir_amount).text,
			      location_name(holding->largest_dir_location));
		sentence_put_quote(out, holding->largest_dir);
	}
	buffer_putc(out, '.');
	put_volume_link(out, verdict);
}

static void put_images(struct buffer *out, const struct gauge_verdict *verdict)
{
	uint64_t unused = verdict->gauge->images_unused;

	buffer_printf(out, " The main holder is images: %s%s in use, and %s unused%s.",
		      explain_amount(verdict, excess(verdict->cause.amount, unused)).text,
		      unit_of(verdict), explain_amount(verdict, unused).text,
		      verdict->gauge->images_unused_most > unused ? " as far as they are counted"
								  : "");
}

static void put_cause(struct buffer *out, const struct gauge_verdict *verdict)
{
	const struct cause *cause = &verdict->cause;
	const struct holder_row *row = cause->row;

	if (row && row->holder->kind != HOLDER_IMAGES) {
		buffer_puts(out, " The main holder is ");
		put_cause_and_counts(out, verdict,
				     cause->elsewhere && row->rank && !row_would_go(row)
					     ? obstacle_wording(OBSTACLE_ELSEWHERE)
					     : reason_wording(row));
		return;
	}
	if (row)
		put_images(out, verdict);
	else
		buffer_printf(
			out,
			" The main holder is unknown: %s%s, such as those of images, belong to no pod or cgroup.",
			explain_amount(verdict, cause->amount).text, unit_of(verdict));
	if (cause->group)
		put_climb(out, verdict);
}

static void put_hold(struct buffer *out, const struct gauge_verdict *verdict)
{
	if (verdict->gauge->problem) {
		buffer_printf(out, " It is not counted for now, so nobody is evicted: %s.",
			      verdict->gauge->problem);
		return;
	}
	if (!verdict->held)
		return;
	buffer_printf(out, " Nobody is evicted: %s",
		      wording_phrase(held_wording(verdict->held), verdict->id));
	if (verdict->held == HELD_IMAGES)
		buffer_printf(
			out, ", and hold %s%s%s",
			verdict->images_unused > verdict->gauge->images_unused ? "up to " : "",
			explain_amount(verdict, verdict->images_unused).text, unit_of(verdict));
	buffer_putc(out, '.');
}

/* Where the pod's own directories are growing, else the fullest of them. */
static void put_place(struct buffer *out, const struct holding *holding)
{
	const struct spot *spot = holding->spots[PART_OWN];

	if (!spot && !holding->largest_dir)
		return;
	buffer_puts(out, spot ? " It is growing in " : " Its fullest directory is ");
	if (spot && spot->container) {
		sentence_put_quote(out, spot->container);
		buffer_puts(out, ": ");
	}
	sentence_put_quote(out, !spot ? holding->largest_dir : spot->path ?: spot->host_path);
	buffer_putc(out, '.');
}

const char *explain_near_limit(const struct snapshot *snapshot, const struct holder *holder,
			       enum fs_resource resource, const struct limit *limit, bool enforced,
			       struct sentence *out)
{
	static const char *const outcomes[2][2] = {
		{ "Over that it would be evicted, but it is only observed",
		  "Over that it is evicted" },
		{ "At the limit its creates would fail, but it is only observed",
		  "At the limit its creates will fail with EDQUOT (Disk quota exceeded)" },
	};
	const struct gauge_verdict unit = { .id = gauge_of(resource, FS_NODE) };
	bool is_quota = limit_is_quota(snapshot, resource);
	enum fs_role role = rank_is_limit_gauge(holder, unit.id) ? FS_NODE : FS_IMAGE;
	uint64_t held = rank_certain_amount(snapshot, holder, resource);
	AUTO(buffer_free) struct buffer words = { 0 };

	buffer_puts(&words, "Pod ");
	sentence_put_pod(&words, holder->pod);
	buffer_printf(&words, " holds %s%s, %.0f%% of its limit of %s, set by %s. %s.",
		      explain_amount(&unit, held).text, unit_of(&unit),
		      100 * (double)held / (double)limit->amount,
		      explain_amount(&unit, limit->amount).text,
		      limit_source_phrase(limit->source, resource), outcomes[is_quota][enforced]);
	put_place(&words, &holder->holdings[gauge_of(resource, role)]);
	return sentence_end(&words, out);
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
		buffer_printf(&words, "%s has no %s of its own.",
			      fs_role_name(gauge_role(verdict->id)),
			      is_of_bytes(verdict) ? "size" : "inode limit");
		return sentence_end(&words, out);
	}

	put_pressure(&words, verdict);
	if (verdict->victim) {
		buffer_puts(&words, " The victim is ");
		put_cause_and_counts(&words, verdict, victim_reason(verdict));
	} else {
		/* The pace of a climb outlasts its containment. */
		if (verdict->held != HELD_CONTAINED)
			put_outlook(&words, verdict);
		put_hold(&words, verdict);
		if (verdict->held == HELD_MAP_FULL) {
			buffer_puts(&words, " It may be ");
			sentence_put_holder(&words, verdict->cause.row->holder);
			buffer_printf(&words, ", which holds at least %s%s.",
				      explain_amount(verdict, verdict->cause.amount).text,
				      unit_of(verdict));
		} else if (verdict->gauge->counted && (verdict->held || verdict->cause.group)) {
			put_cause(&words, verdict);
		}
	}
	return sentence_end(&words, out);
}
