/* What the snapshot says of the images, and how much of that is sure. */
#pragma once

#include "ledger/images.h"

/* Adds their holder, and fills in what is unused. Every pod must have been reported. */
void images_report(const struct images *images, struct snapshot *snapshot);
