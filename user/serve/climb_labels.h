/* The labels that say whose a climb is. They stay the same while replicas and writers come and go.
 */
#pragma once

#include "model/verdict.h"

/* As exposition_label() writes them. `lead` must have a row. The caller frees the text. */
char *climb_labels(enum gauge_id id, const struct member *lead);
