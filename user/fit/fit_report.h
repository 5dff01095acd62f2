/* The answer of `nodetally fit` for one pod. Both judge every node of a fresh diagnosis. */
#pragma once

#include <stdio.h>

#include "fit/diagnosis.h"

void fit_report_table(FILE *out, struct diagnosis *diagnosis);
void fit_report_json(FILE *out, struct diagnosis *diagnosis);
