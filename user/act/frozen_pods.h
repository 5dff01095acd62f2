/* Victims that are frozen until they are killed. Each is thawed by a deadline at the latest. */
#pragma once

#include "ledger/ledger.h"

/* Start with `ledger` set and the rest zero. */
struct frozen_pods {
	struct ledger *ledger;
	struct frozen_pod *pods;
};

/* Freezes its containers, or moves its deadline. `late` is logged if the deadline is reached. */
void frozen_pods_add(struct frozen_pods *frozen, const char *id, const char *name,
		     uint64_t until_ms, const char *late);

/* If that pod is frozen. For NULL, all that are. */
void frozen_pods_thaw(struct frozen_pods *frozen, const char *id, const char *why);

/* Thaws those whose deadline has come. Of a pod that has been killed, nothing is left to thaw. */
void frozen_pods_tend(struct frozen_pods *frozen, uint64_t now_ms);
