/* The answer of `nodetally fit` for one pod. Both return on how many nodes it fits. */
#pragma once

#include <stdio.h>

#include "fit/census.h"
#include "fit/survey.h"

/* `survey` has had every node of `census` added. */
size_t fit_report_table(FILE *out, struct fit_survey *survey, const struct census *census);
size_t fit_report_json(FILE *out, struct fit_survey *survey, const struct census *census);
