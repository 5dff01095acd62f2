/* What the commands share at their start: reading the flags, and --help. */
#pragma once

#include "config/command_line.h"

/*
 * Returns -1 if the command should go on. Otherwise it has printed the help, which begins with
 * `about`, or an error, and returns the exit status.
 */
int flags_read(enum command_bit command, const char *about, int argc, char **argv,
	       struct options *options);
