/* The --config file: one YAML mapping whose keys are the flags of `run`. */
#pragma once

#include "base/yaml.h"
#include "config/options.h"

/* Sets what the file gives. Returns 0, or -EINVAL with the file, the line and the cause. */
int config_read(const char *path, struct yaml_file **out, struct error *error);
int config_apply(const struct yaml_file *file, struct options *options, struct error *error);
