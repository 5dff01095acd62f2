/* What happens after events were lost. */
#pragma once

#include "ledger/discovery.h"
#include "ledger/sweep.h"

struct repair {
	const struct hooks *hooks;
	struct dirs *dirs;
	struct discovery *discovery;
	struct sweep *sweep;

	bool running;
	struct nt_losses target; /* the losses that it will have made good */
	unsigned logged;	 /* a bit for each reason */
	uint64_t ended_ms, backoff_ms;
};

/* Call it about once a second. */
void repair_tick(struct repair *repair, uint64_t now_ms);

/* Fills in `lost_events` and `degraded`, and adds to each filesystem's `error_bound`. */
void repair_report(const struct repair *repair, struct snapshot *snapshot);
