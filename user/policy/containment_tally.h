/*
 * Leaks that have no climb of their own, and are judged by what their bound has added up: pods and
 * services that each leave a few files and end, and a leak that resumes after its release.
 */
#pragma once

#include "policy/containable.h"

/* For a ranked gauge under `hard`. */
void tallies_judge(const struct containment_case *of);
