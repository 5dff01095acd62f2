/*
 * A holder's gains through time, finer the more recent they are. Between the instants that it
 * keeps, a series is a straight line. Start from { 0 }. A time may be before boot, and so negative.
 */
#pragma once

#include <stdint.h>

#include "abi/record_rows.h"

/* How far back a series reaches: 40 days. */
#define SERIES_REACH_MS (INT64_C(40) * 86400000)

/* Records a gain, or a loss, that came about between the two times. Neither is before `at_ms`. */
void series_add(struct nt_series *series, int64_t gain, uint64_t from_ms, uint64_t to_ms);

/*
 * Records a gain that came evenly between two times, which may be the same, and leaves `gained` as
 * it is. What came after `at_ms` is left out.
 */
void series_backdate(struct nt_series *series, int64_t gain, int64_t from_ms, int64_t to_ms);

/* Takes out the gain that `guess` describes, and leaves `gained` as it is. */
void series_flatten(struct nt_series *series, const struct nt_guess *guess);

void series_scale(struct nt_series *series, double factor);
void series_merge(struct nt_series *into, const struct nt_series *from);
void series_subtract(struct nt_series *whole, const struct nt_series *part);

/* Cuts the gain of a series that only rises, in each span that ends now, to what `by` gained too.
 */
void series_limit(struct nt_series *series, const struct nt_series *by);

/* The largest gain of any span that ends now. */
int64_t series_most_gained(const struct nt_series *series);

/* What was gained in the last `span_ms`. */
double series_gain(const struct nt_series *series, uint64_t now_ms, double span_ms);

/*
 * For a chart: by the two nearest instants, whatever their periods, so a steady gain never seems to
 * fall where the periods change. It is far slower.
 */
double series_gain_for_chart(const struct nt_series *series, uint64_t now_ms, double span_ms);

/* series_gain, for each second of it. */
static inline double series_rate(const struct nt_series *series, uint64_t now_ms, double span_ms)
{
	return series_gain(series, now_ms, span_ms) * 1000 / span_ms;
}

/* The higher of the rates in the last second and in its last eighth, in which a burst shows. */
double series_peak_rate(const struct nt_series *series, uint64_t now_ms);

/* The gain since the highest instant from which it has fallen by `fall`; infinity if none. */
double series_gain_over_peak(const struct nt_series *series, uint64_t fall);

/* The shortest span that ends now in which `amount` was gained, roughly; infinity if none. */
double series_time_for(const struct nt_series *series, uint64_t now_ms, uint64_t amount);
