/* Kubernetes quantities ("250m", "1.5Gi", "1e3"), held exactly. No float is ever involved. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Magnitudes stop at INT64_MAX whole units. Anything finer than 1n is rounded away from zero. */
struct quantity {
	__int128 nanos;
};

/* Returns 0, or -EINVAL. Takes no spaces, and at least one digit. The value may be negative. */
int quantity_parse(const char *text, struct quantity *out);

/*
 * For a count that a person typed. Refuses 500.000, whose point may separate thousands; 0.05, which
 * is no whole number; and 100m, which is surely meant as 100M. What is no quantity passes.
 */
int quantity_check_count(const char *text, struct error *error);

struct quantity quantity_add(struct quantity a, struct quantity b);

bool quantity_is_whole(struct quantity quantity);

/* Both round away from zero and saturate. */
int64_t quantity_milli(struct quantity quantity);
int64_t quantity_whole(struct quantity quantity);

/* Away from zero, as the API server does to every amount in a pod. */
struct quantity quantity_round_to_milli(struct quantity quantity);
