/* The parsers that the option table names. `text` outlives `field`, whose type each one states. */
#pragma once

#include "config/option_table.h"

typedef int option_parser(const struct option_spec *spec, const char *text, void *field,
			  struct error *error);

option_parser parse_text;	   /* const char *, NULL if empty */
option_parser parse_path;	   /* const char *: absolute */
option_parser parse_optional_path; /* likewise, NULL if empty */
option_parser parse_pin_dir;	   /* likewise, NULL for "none" */
option_parser parse_object_name;   /* const char *: of an API object, NULL if empty */
option_parser parse_switch;	   /* bool */
option_parser parse_choice;	   /* an enum, in the order of the choices in spec->value */
option_parser parse_enforce;	   /* unsigned */
option_parser parse_listen;	   /* struct address */
option_parser parse_agent;	   /* const char *: an address */
option_parser parse_integer;	   /* int64_t, within 32 bits as in the API */
option_parser parse_count;	   /* uint64_t */
option_parser parse_inode_limit;   /* uint64_t, 0 if empty or "none" */
option_parser parse_duration;	   /* uint64_t, milliseconds */
option_parser parse_interval;	   /* likewise, at least 100 */
option_parser parse_amount;	   /* struct amount */
option_parser parse_kubelet_free;  /* struct kubelet_thresholds */
option_parser parse_thresholds;	   /* struct signal_amounts */
option_parser parse_reclaims;	   /* struct signal_amounts */
option_parser parse_grace_periods; /* struct signal_periods */
option_parser parse_taint_rules;   /* struct taint_rules */
option_parser parse_taint_margin;  /* double */
option_parser parse_taint_prefix;  /* const char * */
option_parser parse_taint_cap;	   /* struct taint_cap */
