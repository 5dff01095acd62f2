/* The files of nt_growing, by their paths on the host. */
#pragma once

#include "ledger/owner_slots.h"

struct growing_files {
	int host_fd;
	const struct maps *maps;
	struct worker *walker;
	const struct owner_slots *slots;

	struct worker_job *reading, *known;
	uint64_t epoch; /* that of nt_size_control, at the last reading */
};

void growing_files_close(struct growing_files *files);

/* Call it about once a second. */
void growing_files_tick(struct growing_files *files);

/* Fills in each holder's `growing_file`. Every holder must have been reported. */
void growing_files_report(const struct growing_files *files);
