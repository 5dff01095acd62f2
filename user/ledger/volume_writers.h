/* Who writes to each volume, and by which claim. The names are pinned, as they outlast the pods. */
#pragma once

#include "ledger/shares.h"

struct volume_writers {
	const struct known_pods *pods;
	const struct accounts *accounts;
	const struct host_volumes *volumes;
	const struct shares *shares;

	struct arena arena; /* lent to the snapshot */
};

void volume_writers_close(struct volume_writers *writers);

/* Gives each volume's holder its `volume`. Every holder must have been reported. */
void volume_writers_report(struct volume_writers *writers);

/* Fills in claims and former writers, once the holders of that snapshot have their pods. */
void volume_writers_name(struct volume_writers *writers);
