/* The pod directories, which the agent writes. */
#pragma once

#include "map_defs.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, NT_OWNERS / 2);
	__type(key, __u32);
	__type(value, struct nt_dir);
} nt_dirs SEC(".maps");
