#include "cli/rank_decode.h"

#include "base/alloc.h"

char *holder_name(const json_t *holder)
{
	if (*member_text(holder, "pod"))
		return xasprintf("%s/%s", member_text(holder, "namespace"),
				 member_text(holder, "pod"));
	return xasprintf("%s%s", holder_is_pod(holder) ? "pod " : "", holder_key(holder));
}

char *holder_workload(const json_t *holder)
{
	const json_t *workload = json_object_get(holder, "workload");

	return xasprintf("%s%s%s", member_text(workload, "kind"),
			 json_is_object(workload) ? "/" : "", member_text(workload, "name"));
}

const char *holder_verdict(const json_t *fs, const json_t *holder)
{
	const json_t *victim = json_object_get(fs, "victim");

	if (json_is_object(victim) && streq(holder_key(victim), holder_key(holder)))
		return "evict";
	return member_text(holder, "reason");
}

const char *ranking_caveat(const json_t *ranking)
{
	if (member_true(ranking, "degraded"))
		return "Events were lost: counts are not exact until the repair ends.";
	if (!member_true(ranking, "seeded"))
		return "The first walk is under way: counts are still too low.";
	if (json_is_false(json_object_get(ranking, "api_healthy")))
		return "The API server is out of reach: what is known of pods may be stale.";
	return NULL;
}
