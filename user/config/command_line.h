/* Reads the settings of a command: defaults, environment, the --config file, and last the flags. */
#pragma once

#include "config/options.h"

/*
 * argv[0] is the command's name. With --help it sets only `help`. Returns 0 or -errno; call
 * options_free in either case.
 */
int options_parse(enum command_bit command, int argc, char **argv, struct options *out,
		  struct error *error);

void options_free(struct options *options); /* for AUTO */
