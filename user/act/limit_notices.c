#include "act/limit_notices.h"

#include "act/notices.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "base/log.h"
#include "policy/explain.h"
#include "policy/protection.h"
#include "policy/ranking.h"

struct limit_notice {
	uint64_t subject;
	uint64_t detail; /* such as the limit: with another, it is news again */
	uint64_t given_ms;
	bool stands; /* what it said has been true ever since */
	bool seen;   /* so, in this snapshot */
};

static const struct limit_reasons {
	const char *near, *invalid;
} reasons[FS_RESOURCES] = {
	[FS_INODES] = { "InodeLimitNear", "InodeLimitInvalid" },
	[FS_BYTES] = { "BytesLimitNear", "BytesLimitInvalid" },
};

/* For a subject that is not back to normal. Without `begins`, an earlier notice only stands. */
static bool is_due(struct limit_notices *notices, uint64_t subject, uint64_t detail, bool begins,
		   uint64_t now_ms)
{
	struct limit_notice *notice = NULL;

	for (size_t i = 0; i < notices->given_count; i++)
		if (notices->given[i].subject == subject)
			notice = &notices->given[i];
	if (notice) {
		notice->seen = notice->detail == detail;
		if ((notice->stands && notice->seen) ||
		    now_ms < notice->given_ms + NOTICE_PERIOD_MS)
			return false;
	}
	if (!begins || !allowance_take(&notices->spent_until_ms, notices->events, now_ms))
		return false;
	*(notice ?: APPEND(notices->given, notices->given_count)) =
		(struct limit_notice){ subject, detail, now_ms, true, true };
	return true;
}

static void notice_give(const struct limit_notices *notices, const struct snapshot *snapshot,
			enum fs_resource resource, const struct event_object *object,
			const char *reason, const char *message)
{
	log_warn("%s", message);
	if (limit_has_events(!notices->config->observes, snapshot, resource))
		events_emit(notices->events, object, EVENT_WARNING, reason, message);
}

static bool has_reached(const struct snapshot *snapshot, const struct holder *holder,
			enum fs_resource resource, uint64_t limit, unsigned percent)
{
	return rank_certain_amount(snapshot, holder, resource) >=
	       limit / 100 * percent + howmany(limit % 100 * percent, 100);
}

static void nearness_check(struct limit_notices *notices, const struct snapshot *snapshot,
			   const struct holder *holder, enum fs_resource resource)
{
	const struct limit limit = limit_in_force(notices->config, snapshot, holder, resource);
	bool is_quota = limit_is_quota(snapshot, resource);
	const struct pod *pod = holder->pod;
	struct sentence message;

	if (!limit.amount ||
	    !has_reached(snapshot, holder, resource, limit.amount, LIMIT_CLEAR_PERCENT) ||
	    (is_quota ? !holder->running : pod_protection(notices->config, holder)) ||
	    !is_due(notices, hash_add(holder->key, &resource, sizeof(resource)), limit.amount,
		    !pod->terminating && !holder->asked &&
			    has_reached(snapshot, holder, resource, limit.amount,
					LIMIT_NEAR_PERCENT),
		    snapshot->now_ms))
		return;
	explain_near_limit(snapshot, holder, resource, &limit,
			   is_quota ? namespace_is_enforced(notices->config, pod)
				    : pod_is_enforced(notices->config, pod),
			   &message);
	notice_give(notices, snapshot, resource,
		    &(struct event_object){ "v1", "Pod", pod->namespace, pod->name, pod->uid },
		    reasons[resource].near, message.text);
}

/* The Event goes into the namespace itself, where its tenants can read it. */
static void namespace_check(struct limit_notices *notices, const struct snapshot *snapshot,
			    const struct holder *holder, enum fs_resource resource)
{
	const char *fault = holder->namespace ? holder->namespace->fault[resource] : NULL;
	const char *name = holder->pod->namespace;
	AUTO(free_memory) char *message = NULL;

	if (!fault || !is_due(notices, hash_add(hash_text(name), &resource, sizeof(resource)),
			      hash_text(fault), true, snapshot->now_ms))
		return;
	message = xasprintf("The annotation %s of Namespace %s is ignored: %s",
			    limit_annotation(resource), name, fault);
	notice_give(notices, snapshot, resource,
		    &(struct event_object){ "v1", "Namespace", name, name, NULL },
		    reasons[resource].invalid, message);
}

void limit_notices_give(struct limit_notices *notices, const struct snapshot *snapshot)
{
	size_t kept = 0;

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];

		for (enum fs_resource resource = 0; holder->pod && resource < FS_RESOURCES;
		     resource++) {
			nearness_check(notices, snapshot, holder, resource);
			namespace_check(notices, snapshot, holder, resource);
		}
	}
	for (size_t i = 0; i < notices->given_count; i++) {
		struct limit_notice notice = notices->given[i];

		notice.stands &= notice.seen;
		notice.seen = false;
		if (notice.stands || snapshot->now_ms < notice.given_ms + NOTICE_PERIOD_MS)
			notices->given[kept++] = notice;
	}
	notices->given_count = kept;
}

void limit_notices_free(struct limit_notices *notices)
{
	free(notices->given);
}
