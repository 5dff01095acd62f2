/* The --config file: one YAML mapping whose keys are the flags of `run`. */
#pragma once

#include "config/options.h"

/* Sets what the file gives. The error for a mistake in it names the file and the line. */
int config_file_apply(const char *path, struct options *options, struct error *error);
