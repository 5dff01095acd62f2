/* A map that only the agent uses. It is declared in BPF so that bpftool knows its fields. */
#pragma once

#include "kernel.h"

#define AGENT_MAP(name, row, rows)                                                                 \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_HASH);                                                   \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                              \
		__uint(max_entries, rows);                                                         \
		__type(key, __u64);                                                                \
		__type(value, struct row);                                                         \
	} name SEC(".maps") // NOLINT(bugprone-macro-parentheses)
