#include "policy/overdraft.h"

#include "policy/groups.h"

static uint64_t overdraft_of(const struct containment_case *of, const struct nt_bound *bound)
{
	return bound_is_contained(bound) && !bound->active
		       ? inodes_amount(of->verdict, (double)-bound->room)
		       : 0;
}

uint64_t overdrafts_measure(const struct containment_case *of)
{
	uint64_t sum = 0;

	FOR_EACH_GROUP(group, of->verdict)
		FOR_EACH_MEMBER(member, group)
			group->overdraft += overdraft_of(of, member_bound(of, member));
	BOUND_SET_EACH_ON(bound, of->bounds, of->verdict->id) {
		uint64_t overdraft = overdraft_of(of, bound);

		/* A workload's has that of its pods, also of those that have ended. */
		if (!overdraft || bound_is_contained(bound_set_find(of->bounds, bound->workload,
								    bound->gauge, bound->part)))
			continue;
		sum += overdraft;
		FOR_EACH_GROUP_AND_VOLUME(group, of->verdict)
			group->overdraft += group_has_files_of(group, bound) ? overdraft : 0;
	}
	return sum;
}
