/* A copy of nt_refusals, which is read only when a create has been refused. */
#pragma once

#include "growth/table.h"
#include "ledger/caps.h"

struct refusal_counts {
	const struct cap_maps *maps;
	const struct caps *caps;

	struct table table; /* by holder */
	uint64_t total;	    /* that of nt_cap_control, at the last reading */
};

void refusal_counts_open(struct refusal_counts *counts);
void refusal_counts_close(struct refusal_counts *counts);

/* Before the counts are sampled, so that these include what a holder was refused for. */
void refusal_counts_read(struct refusal_counts *counts);

/* Once every holder is in the snapshot. A count is dropped when it has neither holder nor cap. */
void refusal_counts_report(struct refusal_counts *counts, struct snapshot *snapshot);
