#include "serve/contain_metrics.h"

#include "base/utc.h"
#include "policy/wording.h"

/* Where inodes take up blocks, it may be for the pressure of either resource. */
static bool is_contained(const struct metric_subject *subject, enum fs_role role,
			 enum trigger trigger)
{
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++) {
		const struct holder_row *row = subject->rows[gauge_of(resource, role)];

		if (row && row->containment.state == CONTAINMENT_ACTIVE &&
		    row->containment.trigger == trigger)
			return true;
	}
	return false;
}

void metric_contained(struct metric_family *family, const struct metric_subject *subject)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		for (enum trigger trigger = TRIGGER_NONE + 1; trigger < TRIGGERS; trigger++)
			if (is_contained(subject, role, trigger))
				family_integer(family,
					       LABELS(fs_role_name(role), trigger_name(trigger)),
					       1);
}

static bool may_be_contained(const struct metric_subject *subject)
{
	enum standing standing = subject->holder->standing; /* unchecked while it is idle */
	bool likely = standing == STANDING_LISTED || standing == STANDING_UNCHECKED;

	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		const struct holder_row *row = subject->rows[gauge_of(FS_INODES, role)];

		likely |= is_contained(subject, role, TRIGGER_HARD) ||
			  (row && row->rank &&
			   (row->blame == BLAME_GROWING || row->blame == BLAME_WRITER));
	}
	return likely && subject->report->snapshot->contain == CONTAIN_READY;
}

/* A series is there before its first refusal, which rate() would otherwise miss. */
void metric_refused(struct metric_family *family, const struct metric_subject *subject)
{
	const struct holder *holder = subject->holder;
	uint64_t for_pressure = refusals_for(&holder->refusals, TRIGGER_HARD);

	if (for_pressure || may_be_contained(subject))
		family_integer(family, LABELS(trigger_name(TRIGGER_HARD)), for_pressure);
	if (holder->refusals.for_limit || holder->quota)
		family_integer(family, LABELS(trigger_name(TRIGGER_LIMIT)),
			       holder->refusals.for_limit);
}

void metric_refusal_time(struct metric_family *family, const struct metric_subject *subject)
{
	uint64_t last_ms = subject->holder->refusals.last_ms;
	uint64_t age_ms = excess(subject->report->snapshot->now_ms, last_ms);

	if (last_ms)
		family_integer(family, NULL, excess(utc_now_ms(), age_ms) / 1000);
}

void metric_contain_available(struct metric_family *family, const struct metric_subject *node)
{
	if (node->report->snapshot->contain != CONTAIN_OFF)
		family_integer(family, NULL, node->report->snapshot->contain == CONTAIN_READY);
}
