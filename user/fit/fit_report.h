/* The answer of `nodetally fit` for one pod. Both return on how many nodes it fits. */
#pragma once

#include <stdio.h>

#include "fit/cluster.h"
#include "fit/diagnosis.h"

/* `diagnosis` has had every node of `cluster` added. */
size_t fit_report_table(FILE *out, struct diagnosis *diagnosis, const struct cluster *cluster);
size_t fit_report_json(FILE *out, struct diagnosis *diagnosis, const struct cluster *cluster);
