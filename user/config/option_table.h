/* The one definition of each option. Flags, config keys, --help and the manual follow from it. */
#pragma once

#include <stddef.h>

#include "config/option_values.h"
#include "config/options.h"

struct option_spec {
	const char *name;
	const char *value;    /* "DIR", or the choices as "a|b"; NULL for a switch */
	const char *fallback; /* parsed like a given value; NULL leaves the field zero */
	option_parser *parse; /* NULL for a choice */
	size_t offset;	      /* of the field in struct options */
	unsigned commands;
	char letter;
	bool is_list;	    /* a repeated flag adds to it, and the file may give a sequence */
	bool null_is_empty; /* in the file, a key with no value is not the same as no key */
	char pair; /* if set, the file may give a mapping: this joins each key to its value */
	const char *help;
	const char *section;	 /* set on the first option of each */
	const char *environment; /* a variable that replaces the fallback */
};

extern const struct option_spec option_table[];
extern const size_t option_count;

/* Whether it may stand in the --config file. */
bool option_is_key(const struct option_spec *spec);

/* Keeps a copy of `text`. `error` does not name the option. */
int option_apply(const struct option_spec *spec, const char *text, struct options *options,
		 struct error *error);

/* The option of one of `commands` whose name is most like `name`, and how far off that is. */
const struct option_spec *option_nearest(const char *name, unsigned commands, size_t *distance);
