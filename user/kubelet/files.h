/* The running kubelet's thresholds by its command line, --config and --config-dir. It may block. */
#pragma once

#include "base/error.h"
#include "policy/eviction_config.h"

/* The files are read as they are now, which may not be how the kubelet found them. */
int kubelet_files_read(const char *host_root, const char *kubelet_dir,
		       struct kubelet_thresholds *out, struct error *error);
