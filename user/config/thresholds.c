#include "config/thresholds.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"

/* Ours come first, at the number of their gauge. */
static const char *const signals[] = {
	[NODE_INODES] = "nodefs.inodesFree",
	[IMAGE_INODES] = "imagefs.inodesFree",
	[NODE_BYTES] = "nodefs.available",
	[IMAGE_BYTES] = "imagefs.available",
	"containerfs.inodesFree",
	"containerfs.available",
	"memory.available",
	"allocatableMemory.available",
	"pid.available",
};

const char *signal_name(enum gauge_id signal)
{
	return signals[signal];
}

static bool is_percentage(const char *text)
{
	return *text && text[strlen(text) - 1] == '%';
}

static int amount_read(const char *text, struct amount *out, struct error *error)
{
	struct quantity quantity;

	if (is_percentage(text)) {
		size_t digits = strspn(text, "0123456789.eE+-");
		char *end;
		float percent = strtof(text, &end);

		if (digits == 0 || end != text + digits || end[strspn(end, "%")] || percent < 0 ||
		    percent > 100)
			return error_set(error, -EINVAL,
					 "\"%.80s\" is not a percentage from 0%% to 100%%", text);
		*out = (struct amount){ .share = percent / 100 };
		return 0;
	}
	if (quantity_parse(text, &quantity) < 0)
		return error_set(
			error, -EINVAL,
			"\"%.80s\" is neither a percentage nor a quantity; write it like 8%% or 100k",
			text);
	if (quantity.nanos < 0)
		return error_set(error, -ERANGE, "\"%.80s\" is negative", text);
	*out = (struct amount){ .count = (uint64_t)quantity_whole(quantity) };
	return 0;
}

int threshold_parse(const char *text, struct amount *out, struct error *error)
{
	int r = amount_read(streq(text, "100%") ? "0%" : text, out, error);

	if (r == 0 && !is_percentage(text) && out->count == 0)
		return error_set(error, -ERANGE, "a threshold is above zero; 0%% turns it off");
	return r;
}

/* Only what was typed for us is checked for ambiguity: to the kubelet, 500.000 does mean 500. */
int parse_amount(const char *text, void *field, struct error *error)
{
	return quantity_check_count(text, error) ?: amount_read(text, field, error);
}

int parse_kubelet_free(const char *text, void *field, struct error *error)
{
	struct optional_amount value = { .given = !streq(text, FOLLOW_KUBELET) };
	int r = value.given ? parse_amount(text, &value.amount, error) : 0;

	if (r == 0)
		*(struct optional_amount *)field = value;
	return r;
}

/* What a list says of one signal. */
struct signal_value {
	struct amount amount;
	bool follows;
	uint64_t ms;
};

struct signal_list {
	struct signal_value values[ARRAY_SIZE(signals)];
	unsigned given; /* a bit for each */
};

#define OUR_SIGNALS ((1U << GAUGES) - 1)

typedef int value_reader(const char *text, struct signal_value *out, struct error *error);

static int threshold_read(const char *text, struct signal_value *out, struct error *error)
{
	out->follows = streq(text, FOLLOW_KUBELET);
	return out->follows ? 0 : threshold_parse(text, &out->amount, error);
}

static int reclaim_read(const char *text, struct signal_value *out, struct error *error)
{
	int r = amount_read(text, &out->amount, error);

	if (r == 0 && is_percentage(text) && out->amount.share == 0)
		return error_set(error, -ERANGE, "a percentage is above zero; write 0 for none");
	return r;
}

static int period_read(const char *text, struct signal_value *out, struct error *error)
{
	return parse_duration(text, &out->ms, error);
}

/* Any signal but our two of inodes means what it does to the kubelet, whose list it came from. */
static int count_check(size_t signal, value_reader *read_value, const char *text,
		       struct error *error)
{
	bool is_count = signal < GAUGES && gauge_resource((enum gauge_id)signal) == FS_INODES &&
			read_value != period_read;

	return is_count ? quantity_check_count(text, error) : 0;
}

static int list_parse(const char *text, char separator, const char *example,
		      value_reader *read_value, struct signal_list *list, struct error *error)
{
	AUTO(free_memory) char *copy = xstrdup(text);
	const char *texts[ARRAY_SIZE(signals)] = { 0 };
	struct error cause;

	if (strlen(text) > THRESHOLD_MAX_LENGTH)
		return error_set(error, -E2BIG, "the value is longer than %d bytes",
				 THRESHOLD_MAX_LENGTH);
	for (char *rest = copy, *name; (name = list_next_item(&rest));) {
		char *value = strchr(name, separator);
		size_t signal = 0;

		if (!value)
			return error_set(error, -EINVAL,
					 "\"%.80s\" has no '%c'; write it like %s%c%s", name,
					 separator, signals[NODE_INODES], separator, example);
		*value++ = '\0';
		name = text_trim(name);
		while (signal < ARRAY_SIZE(signals) && !streq(name, signals[signal]))
			signal++;
		if (signal == ARRAY_SIZE(signals))
			return error_set(
				error, -EINVAL,
				"\"%.80s\" is not an eviction signal; use %s, %s, %s or %s", name,
				signals[NODE_INODES], signals[IMAGE_INODES], signals[NODE_BYTES],
				signals[IMAGE_BYTES]);
		texts[signal] = text_trim(value);
		list->given |= 1U << signal;
	}
	for (size_t signal = 0; signal < ARRAY_SIZE(signals); signal++) {
		int r;

		if (!texts[signal])
			continue;
		r = count_check(signal, read_value, texts[signal], &cause)
			    ?: read_value(texts[signal], &list->values[signal], &cause);
		if (r < 0)
			return error_set(error, r, "%s: %s", signals[signal], cause.text);
	}
	return 0;
}

static int amounts_parse(const char *text, char separator, value_reader *read_value,
			 struct signal_amounts *out, struct error *error)
{
	struct signal_list list = { 0 };
	int r = list_parse(text, separator, "8%", read_value, &list, error);

	if (r < 0)
		return r;
	out->ignored = list.given & ~OUR_SIGNALS;
	for (enum gauge_id signal = 0; signal < GAUGES; signal++) {
		out->of[signal] = list.values[signal].amount;
		out->follows[signal] = list.values[signal].follows;
	}
	return 0;
}

int parse_thresholds(const char *text, void *field, struct error *error)
{
	struct signal_amounts *out = field;

	if (!streq(text, FOLLOW_KUBELET))
		return amounts_parse(text, '<', threshold_read, out, error);
	*out = (struct signal_amounts){ 0 };
	for (enum gauge_id signal = 0; signal < GAUGES; signal++)
		out->follows[signal] = true;
	return 0;
}

int parse_reclaims(const char *text, void *field, struct error *error)
{
	return amounts_parse(text, '=', reclaim_read, field, error);
}

int parse_grace_periods(const char *text, void *field, struct error *error)
{
	struct signal_periods *out = field;
	struct signal_list list = { 0 };
	int r = list_parse(text, '=', "2m", period_read, &list, error);

	if (r < 0)
		return r;
	out->ignored = list.given & ~OUR_SIGNALS;
	for (enum gauge_id signal = 0; signal < GAUGES; signal++) {
		out->ms[signal] = list.values[signal].ms;
		out->given[signal] = list.given & 1U << signal;
	}
	return 0;
}

/* Following the kubelet gives bytes no soft threshold. */
static bool lacks_grace(const struct eviction_config *config, enum gauge_id signal)
{
	struct amount soft = config->soft.of[signal];
	bool follows = config->soft.follows[signal] && gauge_resource(signal) == FS_INODES;

	return (follows || soft.count || soft.share > 0) && !config->soft_grace.given[signal];
}

/* 0.1.0 took a soft threshold of bytes without a grace period, so that is only warned of. */
int thresholds_check(const struct eviction_config *config, struct error *error)
{
	for (enum gauge_id signal = 0; signal < GAUGES; signal++)
		if (gauge_resource(signal) == FS_INODES && lacks_grace(config, signal))
			return error_set(
				error, -EINVAL,
				"%s has a soft threshold but no grace period; add it to --eviction-soft-grace-period",
				signals[signal]);
	return 0;
}

void thresholds_warn_of_ignored(const struct eviction_config *config)
{
	unsigned ignored = config->hard.ignored | config->soft.ignored |
			   config->soft_grace.ignored | config->reclaim.ignored;

	for (size_t signal = 0; signal < ARRAY_SIZE(signals); signal++)
		if (ignored & 1U << signal)
			log_warn("the eviction signal %s is ignored: only the kubelet handles it",
				 signals[signal]);
	for (enum gauge_id signal = 0; signal < GAUGES; signal++)
		if (lacks_grace(config, signal))
			log_warn(
				"the soft threshold of %s is ignored: it has no grace period; add it to --eviction-soft-grace-period",
				signals[signal]);
}
