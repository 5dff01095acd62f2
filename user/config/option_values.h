/* The parsers of plain values that the option table names. */
#pragma once

#include "base/error.h"

/*
 * Returns 0, or -errno with an `error` that does not name the option. `text` outlives `field`,
 * whose type each parser states.
 */
typedef int option_parser(const char *text, void *field, struct error *error);

option_parser parse_text;	   /* const char *, NULL if empty */
option_parser parse_path;	   /* const char *: absolute */
option_parser parse_optional_path; /* likewise, NULL if empty */
option_parser parse_pin_dir;	   /* likewise, NULL for "none" */
option_parser parse_object_name;   /* const char *: of an API object, NULL if empty */
option_parser parse_namespaces;	   /* const char *: a list, NULL if empty */
option_parser parse_labels;	   /* likewise, of KEY or KEY=VALUE */
option_parser parse_cgroups;	   /* likewise, of cgroups */

/* const char *: a list, which may be empty; NULL for "*" */
option_parser parse_enforced_namespaces;
option_parser parse_switch;	 /* bool */
option_parser parse_enforce;	 /* unsigned */
option_parser parse_listen;	 /* struct address */
option_parser parse_agent;	 /* const char *: an address */
option_parser parse_integer;	 /* int64_t, within 32 bits as in the API */
option_parser parse_count;	 /* uint64_t */
option_parser parse_inode_limit; /* uint64_t, 0 if empty or "none" */
option_parser parse_bytes_limit; /* likewise */
option_parser parse_duration;	 /* uint64_t, milliseconds */
option_parser parse_age;	 /* likewise, and it may be in days or weeks */
option_parser parse_interval;	 /* likewise, at least 100 */

/* An enum, in the order of `choices`, which are written "a|b". */
int parse_choice(const char *choices, const char *text, void *field, struct error *error);

/* Cuts up a list in place. An item is trimmed and not empty; NULL comes after the last. */
char *list_next_item(char **rest);
