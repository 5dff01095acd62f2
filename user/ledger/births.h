/* Reads when the files of pod directories and volumes were made and written, for a record that has
 * no past. */
#pragma once

#include "ledger/host_volumes.h"

struct birth_times {
	int host_fd;
	const struct maps *maps;
	struct worker *walker;
	const struct dirs *dirs;
	const struct host_volumes *volumes;

	struct worker_job *of_pods, *of_volume; /* apart, as evictions wait only for the first */
	struct worker_job *reported;		/* the last snapshot points into it */
};

/* Has them read for the undated holders of the last snapshot, unless first walks are under way. */
void birth_times_request(struct birth_times *times, const struct snapshot *snapshot);
void birth_times_cancel(struct birth_times *times);

/* Once they have been read, one snapshot brings them. */
void birth_times_report(struct birth_times *times, struct snapshot *snapshot);
