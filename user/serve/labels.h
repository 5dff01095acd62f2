/* The labels that say whose a series is, as exposition_label() writes them. The caller frees them.
 */
#pragma once

#include "model/verdict.h"

char *holder_labels(const struct holder *holder);

/* These stay the same while replicas and writers come and go. `lead` must have a row. */
char *climb_labels(enum gauge_id id, const struct member *lead);
