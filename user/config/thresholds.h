/* The kubelet's syntax for eviction settings, so that an operator can paste theirs. */
#pragma once

#include "config/option_values.h"
#include "policy/eviction_config.h"

#define THRESHOLD_MAX_LENGTH 4096 /* of a list */

/* The value of the three flags that follow the kubelet, or of one signal in a list. */
#define FOLLOW_KUBELET "auto"

option_parser parse_amount;	  /* struct amount: "5%" or "100k"; zero is allowed */
option_parser parse_kubelet_free; /* struct optional_amount: the same, or "auto" */

/* Each replaces its whole field. Of two mentions of a signal the last wins. */
option_parser parse_thresholds;	   /* struct signal_amounts: "nodefs.inodesFree<8%", or "auto" */
option_parser parse_reclaims;	   /* struct signal_amounts: "nodefs.inodesFree=2%" */
option_parser parse_grace_periods; /* struct signal_periods: "nodefs.inodesFree=1m30s" */

/* The value of one threshold: "0" is refused, and "0%" and "100%" turn it off. */
int threshold_parse(const char *text, struct amount *out, struct error *error);

/* Once every option is set: each soft threshold of inodes must have a grace period. */
int thresholds_check(const struct eviction_config *config, struct error *error);

/* Logs each signal that was given and has no effect. */
void thresholds_warn_of_ignored(const struct eviction_config *config);

const char *signal_name(enum gauge_id signal);
