#include "policy/levels.h"

#include <math.h>

/* How far ours lie above the kubelet's highest, in percentage points. 0: there is none. */
static const struct lead {
	float hard, soft;
} leads[FS_RESOURCES] = {
	[FS_INODES] = { 3, 7 },
	/* Images fill a healthy node nearly to the kubelet's threshold. */
	[FS_BYTES] = { 2, 0 },
};

/* With fewer points than this above the kubelet's threshold, the leads shrink in proportion. */
#define FULL_LEAD_ROOM 10

/* Where size counts if no kubelet is known to be evicting. A disk with 15% free is in no danger. */
static const struct amount nearly_full = { .share = 0.05F };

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
static struct amount ahead_of(struct amount kubelet, struct amount stock, float lead,
			      uint64_t total)
{
	uint64_t level = amount_of(kubelet, total);
	uint64_t room = (uint64_t)round(100 * (double)excess(total, level) / (double)total);

	if (lead == 0)
		return (struct amount){ 0 };
	if (level == 0 || room == 0)
		return raised(stock, lead);
	return raised(kubelet, lead * (float)MIN(room, FULL_LEAD_ROOM) / FULL_LEAD_ROOM);
}

static struct amount stock_of(const struct snapshot *snapshot, enum gauge_id id)
{
	unsigned percent = 0;

	for (enum gauge_id signal = 0; signal < GAUGES; signal++)
		if (signal_applies(snapshot, signal, id))
			percent = MAX(percent, kubelet_stock_percent(signal));
	return (struct amount){ .share = (float)percent / 100 };
}

/* Returns the highest. */
static struct amount kubelet_assess(const struct eviction_config *config,
				    const struct snapshot *snapshot, struct gauge_verdict *verdict)
{
	bool given = gauge_resource(verdict->id) == FS_INODES && config->kubelet_inodes_free.given;
	uint64_t total = verdict->total, assumed = given ? 0 : verdict->kubelet_default;
	struct amount hard = { 0 }, soft = { 0 };

	if (given)
		hard = config->kubelet_inodes_free.amount;
	for (enum gauge_id signal = 0; signal < GAUGES && !given; signal++) {
		if (!signal_applies(snapshot, signal, verdict->id))
			continue;
		hard = higher(hard, config->kubelet.hard[signal], total);
		soft = higher(soft, config->kubelet.soft[signal], total);
	}
	verdict->kubelet_source = given ? KUBELET_FLAG : config->kubelet.source;
	verdict->kubelet_hard = amount_of(hard, total);
	verdict->kubelet_soft = amount_of(soft, total);
	verdict->kubelet_threshold = MAX(verdict->kubelet_hard, verdict->kubelet_soft) ?: assumed;
	verdict->last_line = verdict->kubelet_hard ?: MIN(verdict->kubelet_threshold, assumed);
	verdict->size_line =
		MIN(verdict->last_line, verdict->kubelet_hard ? verdict->kubelet_default
							      : amount_of(nearly_full, total));
	return higher(hard, soft, total);
}

struct levels levels_assess(const struct eviction_config *config, const struct snapshot *snapshot,
			    struct gauge_verdict *verdict)
{
	const struct lead *lead = &leads[gauge_resource(verdict->id)];
	struct amount stock = stock_of(snapshot, verdict->id), kubelet;
	uint64_t total = verdict->total;
	struct levels levels = { .stock_hard = amount_of(raised(stock, lead->hard), total) };

	verdict->kubelet_default = amount_of(stock, total);
	kubelet = kubelet_assess(config, snapshot, verdict);
	for (enum gauge_id signal = 0; signal < GAUGES; signal++) {
		struct amount *hard = &levels.hard[gauge_role(signal)];
		struct amount *soft = &levels.soft[gauge_role(signal)];

		if (!signal_applies(snapshot, signal, verdict->id))
			continue;
		*hard = config->hard.follows[signal] ? ahead_of(kubelet, stock, lead->hard, total)
						     : config->hard.of[signal];
		if (config->soft_grace.given[signal])
			*soft = config->soft.follows[signal]
					? ahead_of(kubelet, stock, lead->soft, total)
					: config->soft.of[signal];
		verdict->hard_follows |= config->hard.follows[signal];
		verdict->soft_follows |= config->soft.follows[signal];
		verdict->hard_threshold = MAX(verdict->hard_threshold, amount_of(*hard, total));
		verdict->soft_threshold = MAX(verdict->soft_threshold, amount_of(*soft, total));
	}
	return levels;
}

bool levels_kubelet_has_none(const struct gauge_verdict *verdict)
{
	return verdict->kubelet_source != KUBELET_UNREAD && !verdict->kubelet_hard &&
	       !verdict->kubelet_soft;
}

bool levels_are_behind(const struct gauge_verdict *verdict)
{
	bool left_to_kubelet = gauge_resource(verdict->id) == FS_BYTES &&
			       !verdict->hard_threshold && !verdict->soft_threshold;

	return !left_to_kubelet && !levels_kubelet_has_none(verdict) &&
	       verdict->kubelet_threshold && verdict->hard_threshold <= verdict->kubelet_threshold;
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
	double stock;

	if (verdict->total == 0)
		return;
	stock = 100 * (double)verdict->kubelet_default / (double)verdict->total;
	buffer_puts(out, "The agent's thresholds: ");
	put_level(out, "hard", verdict->hard_threshold, verdict->total);
	buffer_puts(out, verdict->hard_follows ? ", " : " (set), ");
	put_level(out, "soft", verdict->soft_threshold, verdict->total);
	buffer_puts(out, verdict->soft_follows ? ". " : " (set). ");

	if (verdict->kubelet_source == KUBELET_UNREAD) {
		buffer_printf(out, "The kubelet's have not been read, so %.0f%% is assumed.",
			      stock);
	} else if (levels_kubelet_has_none(verdict)) {
		buffer_printf(out, "The kubelet has none, by %s, so %.0f%% is assumed.", source,
			      stock);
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
