#include "policy/levels.h"

#include <math.h>

/* How far ours lie above the kubelet's highest, in percentage points. */
#define HARD_LEAD 3
#define SOFT_LEAD 7

/* With fewer points than this above the kubelet's threshold, the leads shrink in proportion. */
#define FULL_LEAD_ROOM 10

static const struct amount stock = { .share = KUBELET_STOCK_PERCENT / 100.0F };

static const struct source_wording {
	const char *name;
	const char *phrase;
} sources[KUBELET_SOURCES] = {
	[KUBELET_UNREAD] = { "unread", "" },
	[KUBELET_CONFIGZ] = { "configz", "its /configz" },
	[KUBELET_FILES] = { "files", "its command line and files" },
	[KUBELET_FLAG] = { "flag", "--kubelet-inodes-free" },
};

static struct amount higher(struct amount a, struct amount b, uint64_t total)
{
	return amount_of(b, total) > amount_of(a, total) ? b : a;
}

/* Rounded as if it had been written, so that a pinned timer of "8%" is one of 5% and 3 points. */
static struct amount raised(struct amount amount, float points)
{
	float percent = roundf(amount.share * 1e6F) / 1e4F;

	return (struct amount){ amount.count, (percent + points) / 100 };
}

/*
 * The result stays under 100%, where it would always be met. A kubelet that leaves no room above
 * its threshold cannot be led, and counts as one that has none.
 */
static struct amount ahead_of(struct amount kubelet, float lead, uint64_t total)
{
	uint64_t level = amount_of(kubelet, total);
	uint64_t room = (uint64_t)round(100 * (double)excess(total, level) / (double)total);

	if (level == 0 || room == 0)
		return raised(stock, lead);
	return raised(kubelet, lead * (float)MIN(room, FULL_LEAD_ROOM) / FULL_LEAD_ROOM);
}

uint64_t levels_stock_hard(uint64_t total)
{
	return amount_of(raised(stock, HARD_LEAD), total);
}

/* Returns the highest. */
static struct amount kubelet_assess(const struct kubelet_thresholds *kubelet,
				    const struct snapshot *snapshot, struct gauge_verdict *verdict)
{
	uint64_t total = verdict->total;
	uint64_t assumed = kubelet->source == KUBELET_FLAG ? 0 : amount_of(stock, total);
	struct amount hard = { 0 }, soft = { 0 };

	for (enum fs_role signal = 0; signal < FS_ROLES; signal++) {
		if (!signal_applies(snapshot, signal, gauge_role(verdict->id)))
			continue;
		hard = higher(hard, kubelet->hard[signal], total);
		soft = higher(soft, kubelet->soft[signal], total);
	}
	verdict->kubelet_source = kubelet->source;
	verdict->kubelet_hard = amount_of(hard, total);
	verdict->kubelet_soft = amount_of(soft, total);
	verdict->kubelet_threshold = MAX(verdict->kubelet_hard, verdict->kubelet_soft) ?: assumed;
	verdict->last_line = verdict->kubelet_hard ?: MIN(verdict->kubelet_threshold, assumed);
	verdict->size_line = MIN(verdict->last_line, amount_of(stock, total));
	return higher(hard, soft, total);
}

struct levels levels_assess(const struct eviction_config *config, const struct snapshot *snapshot,
			    struct gauge_verdict *verdict)
{
	struct amount kubelet = kubelet_assess(&config->kubelet, snapshot, verdict);
	uint64_t total = verdict->total;
	struct levels levels = { 0 };

	verdict->hard_follows = config->hard.follows;
	verdict->soft_follows = config->soft.follows;
	for (enum fs_role signal = 0; signal < FS_ROLES; signal++) {
		if (!signal_applies(snapshot, signal, gauge_role(verdict->id)))
			continue;
		levels.hard[signal] = config->hard.follows ? ahead_of(kubelet, HARD_LEAD, total)
							   : config->hard.of[signal];
		levels.soft[signal] = config->soft.follows ? ahead_of(kubelet, SOFT_LEAD, total)
							   : config->soft.of[signal];
		verdict->hard_threshold =
			MAX(verdict->hard_threshold, amount_of(levels.hard[signal], total));
		verdict->soft_threshold =
			MAX(verdict->soft_threshold, amount_of(levels.soft[signal], total));
	}
	return levels;
}

bool levels_are_behind(const struct gauge_verdict *verdict)
{
	bool has_none = verdict->kubelet_source != KUBELET_UNREAD && !verdict->kubelet_hard &&
			!verdict->kubelet_soft;

	return !has_none && verdict->kubelet_threshold &&
	       verdict->hard_threshold <= verdict->kubelet_threshold;
}

static void put_level(struct buffer *out, const char *name, uint64_t level, uint64_t total)
{
	if (level)
		buffer_printf(out, "%s %.1f%%", name, 100 * (double)level / (double)total);
	else
		buffer_printf(out, "no %s one", name);
}

void levels_describe(const struct gauge_verdict *verdict, struct buffer *out)
{
	const char *source = sources[verdict->kubelet_source].phrase;

	if (verdict->total == 0)
		return;
	buffer_puts(out, "The agent's thresholds: ");
	put_level(out, "hard", verdict->hard_threshold, verdict->total);
	buffer_puts(out, verdict->hard_follows ? ", " : " (set), ");
	put_level(out, "soft", verdict->soft_threshold, verdict->total);
	buffer_puts(out, verdict->soft_follows ? ". " : " (set). ");

	if (verdict->kubelet_source == KUBELET_UNREAD) {
		buffer_printf(out, "The kubelet's have not been read, so %d%% is assumed.",
			      KUBELET_STOCK_PERCENT);
	} else if (!verdict->kubelet_hard && !verdict->kubelet_soft) {
		buffer_printf(out, "The kubelet has none, by %s, so %d%% is assumed.", source,
			      KUBELET_STOCK_PERCENT);
	} else {
		buffer_printf(out, "The kubelet's, by %s: ", source);
		put_level(out, "hard", verdict->kubelet_hard, verdict->total);
		buffer_puts(out, ", ");
		put_level(out, "soft", verdict->kubelet_soft, verdict->total);
		buffer_putc(out, '.');
	}
}

const char *kubelet_source_name(enum kubelet_source source)
{
	return sources[source].name;
}
