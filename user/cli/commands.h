/* The commands. Each gets its own name in argv[0], and returns the exit status. */
#pragma once

#include "base/util.h"

enum exit_status {
	EXIT_OK,
	EXIT_NO, /* the command worked, and its answer is no */
	EXIT_ERROR,
};

int cmd_run(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_rank(int argc, char **argv);
int cmd_fit(int argc, char **argv);
int cmd_doctor(int argc, char **argv);
int cmd_cleanup(int argc, char **argv);

/* Prints "nodetally: " and the message as one inert line on standard error. Returns EXIT_ERROR. */
int cli_fail(const char *format, ...) PRINTF(1, 2);
