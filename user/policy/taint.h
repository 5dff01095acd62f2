/* When a node should carry which soft taint. Pure: readings and the time come from the caller. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "policy/mean.h"

#define TAINT_RULES_MAX	      16
#define TAINT_SIGNALS_MAX     (2 * TAINT_RULES_MAX)
#define TAINT_SIGNAL_NAME_MAX 336 /* "requests.", a DNS name, "/" and 63 more */
#define TAINT_KEY_MAX	      320

enum taint_kind {
	TAINT_HIGH,
	TAINT_SEVERE,
	TAINT_INODES,
	TAINT_DISK,
	TAINT_KINDS,
};

/* `signal>percent`. */
struct taint_rule {
	char signal[TAINT_SIGNAL_NAME_MAX];
	double percent;
};

struct taint_rules {
	struct taint_rule items[TAINT_RULES_MAX];
	size_t count;
};

/* How many nodes may carry the load taints at once. */
struct taint_cap {
	bool is_share;
	uint32_t value; /* nodes, or for a share hundredths of a percent */
};

/* Owns no memory. */
struct taint_config {
	struct taint_rules high;   /* --taint-high */
	struct taint_rules severe; /* --taint-severe */
	uint64_t after_ms;	   /* --taint-after */
	uint64_t clear_after_ms;   /* --taint-clear-after */
	double margin;		   /* --taint-margin, in percentage points */
	const char *prefix;	   /* --taint-prefix */
	struct taint_cap cap;	   /* --max-tainted */
	const char *pool_label;	   /* --pool-label, or NULL */
};

/* What follows the prefix in the key, such as "overutilized". */
const char *taint_name(enum taint_kind kind);

/* The number of nodes that `cap` allows in a cluster of `nodes`, rounded up. */
uint64_t taint_cap_nodes(const struct taint_cap *cap, uint64_t nodes);

struct taint_reading {
	const char *signal;
	bool available;
	double percent; /* only if available */
};

/* A set of taints. */
#define TAINT_BIT(kind)	    (1U << (kind))
#define TAINT_LOAD_BITS	    (TAINT_BIT(TAINT_HIGH) | TAINT_BIT(TAINT_SEVERE))
#define TAINT_PRESSURE_BITS (TAINT_BIT(TAINT_INODES) | TAINT_BIT(TAINT_DISK))

/* A signal that cannot be read keeps its taint for this long, and no longer. */
#define TAINT_BLIND_MS 600000

enum taint_zone {
	TAINT_ZONE_NONE, /* no sample yet */
	TAINT_ZONE_BLIND,
	TAINT_ZONE_UNDER,
	TAINT_ZONE_BAND,
	TAINT_ZONE_OVER,
};

/* Each rule sets and clears on its own, so one that is merely warm cannot hold another's taint. */
struct taint_rule_state {
	enum taint_zone zone;
	uint64_t since_ms;	 /* in that zone */
	double percent;		 /* the last reading that there was */
	struct moving_mean mean; /* over --taint-after */
	bool ever_read;
	bool holding;
	uint64_t over_ms;     /* when it was last over its threshold */
	uint64_t released_ms; /* when it last stopped holding */
};

/* The most samples of cpu.usage that are averaged. */
#define TAINT_CPU_SAMPLES 10

/* Start from { 0 }. */
struct taint_state {
	double cpu_percents[TAINT_CPU_SAMPLES]; /* a ring, since the last gap */
	uint64_t cpu_samples;
	struct taint_rule_state rules[TAINT_INODES][TAINT_RULES_MAX]; /* by load level */
};

/* Takes one sample. A signal that is not among `readings` is not available. */
void taint_step(struct taint_state *state, const struct taint_config *config,
		const struct taint_reading *readings, size_t count, uint64_t now_ms);

/* After a restart: treats the load taints in `carried` as set by every rule of their level. */
void taint_adopt(struct taint_state *state, const struct taint_config *config, unsigned carried);

/*
 * The load taints that a node which has `carried` should have. It gains one only while a signal is
 * over its threshold: one that the cap kept waiting is not tainted after it has begun to cool.
 */
unsigned taint_wanted(const struct taint_state *state, const struct taint_config *config,
		      unsigned carried);

/*
 * Whether the node is to have a slot under the caps. One that waits for a slot goes on through a
 * dip, or each would cost it its Leases.
 */
bool taint_needs_slot(const struct taint_state *state, const struct taint_config *config,
		      unsigned carried, uint64_t now_ms);

/*
 * How hot the node is, in percent: the highest mean among the rules that hold. HEAT_UNKNOWN until
 * one of them has been read for --taint-after, so that no single sample wins or loses a slot.
 */
int taint_heat(const struct taint_state *state, const struct taint_config *config);

/* Appends the readings that set `level`, or those that cleared it. */
void taint_explain(const struct taint_state *state, const struct taint_config *config,
		   enum taint_kind level, bool set, struct buffer *out);
