/*
 * The layout of the history: pinned maps that no BPF program touches, and that outlive the counts.
 * A change to any struct here needs a new NT_HISTORY_VERSION; a new action, result or member of the
 * JSON does not. Times named `*_utc_ms` are since 1970, and the others on the monotonic clock.
 */
#pragma once

#include <linux/types.h>

#define NT_HISTORY_VERSION 1

#define NT_DECISIONS 1024
#define NT_SUMS	     1024
#define NT_TOTALS    256

/* Kinds of decision, of which none may crowd out another. */
enum nt_decision_kind {
	NT_DECISION_EVICTION,
	NT_DECISION_OBSERVED,
	NT_DECISION_HOLD,
	NT_DECISION_OTHER,
	NT_DECISION_CONTAINMENT, /* in force, or once so, under pressure */
	NT_DECISION_LIMIT,	 /* likewise at a pod's limit */
	NT_DECISION_UNCONTAINED, /* observed, failed or released */
	NT_DECISION_KINDS,
};

/* nt_history: a decision and its repeats. With the map's own header it takes 2 KiB. */
struct nt_decision {
	__u64 first_utc_ms;
	__u64 last_utc_ms;
	__u64 count;
	__u64 sequence; /* the order of `last_utc_ms`, even if the clock was set back */
	__u64 seen_ms;	/* when a state that lasts was last seen; 0 once it has ended */
	__u64 logged_ms;

	/* Hashes of the names. That of the kind is of its lower case. */
	__u64 namespace;
	__u64 pod;
	__u64 workload;
	__u64 workload_kind;

	__u16 brief_length; /* of the part of `json` that is not evidence */
	__u8 kind;
	_Bool pending;	 /* it awaits an answer, and is not counted yet */
	char json[1888]; /* one object, as in docs/history.md */
};

/* nt_history_sums: one series of decisions_total. */
struct nt_sum {
	__u64 count;
	__u64 last_utc_ms;
	__u64 last_ms;
	char action[16];
	char trigger[32];
	char result[24];
	char namespace[64];
	char workload[254];
};

/* nt_history_info: a number, by the hash of its name. */
struct nt_total {
	__u64 value; /* first in every version, since the one named "version" is among them */
	char name[56];
};
