/* The commands. main.c reads their flags and reports their errors. */
#pragma once

#include "config/options.h"

enum exit_status {
	EXIT_OK,
	EXIT_NO, /* the command worked, and its answer is no */
	EXIT_ERROR,
};

/* Returns the exit status, or -errno with `error` set. */
typedef int command_main(struct options *options, struct error *error);

command_main cmd_run, cmd_top, cmd_rank, cmd_explain, cmd_fit, cmd_doctor, cmd_cleanup;
command_main top_cluster; /* what cmd_top does with --cluster */
command_main cmd_history;
