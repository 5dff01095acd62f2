#include "config/thresholds.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"

/* Ours come first, at the index of their role. */
static const char *const signals[] = {
	[FS_NODE] = "nodefs.inodesFree",
	[FS_IMAGE] = "imagefs.inodesFree",
	"containerfs.inodesFree",
	"nodefs.available",
	"imagefs.available",
	"containerfs.available",
	"memory.available",
	"allocatableMemory.available",
	"pid.available",
};

const char *signal_name(enum fs_role role)
{
	return signals[role];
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

static int parse_threshold(const char *text, void *field, struct error *error)
{
	return quantity_check_count(text, error) ?: threshold_parse(text, field, error);
}

static int parse_reclaim(const char *text, void *field, struct error *error)
{
	int r = parse_amount(text, field, error);

	if (r == 0 && is_percentage(text) && ((struct amount *)field)->share == 0)
		return error_set(error, -ERANGE, "a percentage is above zero; write 0 for none");
	return r;
}

int parse_kubelet_free(const char *text, void *field, struct error *error)
{
	bool follows = streq(text, FOLLOW_KUBELET);
	struct amount amount = { 0 };
	int r = follows ? 0 : parse_amount(text, &amount, error);

	if (r == 0)
		*(struct kubelet_thresholds *)field = (struct kubelet_thresholds){
			.source = follows ? KUBELET_UNREAD : KUBELET_FLAG,
			.hard = { [FS_NODE] = amount, [FS_IMAGE] = amount },
		};
	return r;
}

/* What a list says, by signal. */
struct signal_list {
	union {
		struct amount amount;
		uint64_t ms;
	} values[ARRAY_SIZE(signals)];
	unsigned given; /* a bit for each */
};

#define OUR_SIGNALS ((1U << FS_ROLES) - 1)

static int list_parse(const char *text, char separator, const char *example,
		      option_parser *parse_value, struct signal_list *list, struct error *error)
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
					 separator, signals[FS_NODE], separator, example);
		*value++ = '\0';
		name = text_trim(name);
		while (signal < ARRAY_SIZE(signals) && !streq(name, signals[signal]))
			signal++;
		if (signal == ARRAY_SIZE(signals))
			return error_set(error, -EINVAL,
					 "\"%.80s\" is not an eviction signal; use %s or %s", name,
					 signals[FS_NODE], signals[FS_IMAGE]);
		texts[signal] = text_trim(value);
		list->given |= 1U << signal;
	}
	for (size_t signal = 0; signal < ARRAY_SIZE(signals); signal++) {
		int r = texts[signal] ? parse_value(texts[signal], &list->values[signal], &cause)
				      : 0;

		if (r < 0)
			return error_set(error, r, "%s: %s", signals[signal], cause.text);
	}
	return 0;
}

static int amounts_parse(const char *text, char separator, option_parser *parse_value,
			 struct signal_amounts *out, struct error *error)
{
	struct signal_list list = { 0 };
	int r = list_parse(text, separator, "8%", parse_value, &list, error);

	if (r == 0)
		*out = (struct signal_amounts){
			.of = { list.values[FS_NODE].amount, list.values[FS_IMAGE].amount },
			.ignored = list.given & ~OUR_SIGNALS,
		};
	return r;
}

int parse_thresholds(const char *text, void *field, struct error *error)
{
	if (!streq(text, FOLLOW_KUBELET))
		return amounts_parse(text, '<', parse_threshold, field, error);
	*(struct signal_amounts *)field = (struct signal_amounts){ .follows = true };
	return 0;
}

int parse_reclaims(const char *text, void *field, struct error *error)
{
	return amounts_parse(text, '=', parse_reclaim, field, error);
}

int parse_grace_periods(const char *text, void *field, struct error *error)
{
	struct signal_list list = { 0 };
	int r = list_parse(text, '=', "2m", parse_duration, &list, error);

	if (r == 0)
		*(struct signal_periods *)field = (struct signal_periods){
			.ms = { list.values[FS_NODE].ms, list.values[FS_IMAGE].ms },
			.given = { list.given & 1U << FS_NODE, list.given & 1U << FS_IMAGE },
			.ignored = list.given & ~OUR_SIGNALS,
		};
	return r;
}

int thresholds_check(const struct eviction_config *config, struct error *error)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		struct amount soft = config->soft.of[role];

		if ((config->soft.follows || soft.count || soft.share > 0) &&
		    !config->soft_grace.given[role])
			return error_set(
				error, -EINVAL,
				"%s has a soft threshold but no grace period; add it to --eviction-soft-grace-period",
				signals[role]);
	}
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
}
