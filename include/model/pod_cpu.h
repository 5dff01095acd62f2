/* The CPU counters of all running pods at one moment. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct pod_cpu {
	uint64_t key; /* hash_text() of its host UID */
	uint64_t cpu_ns, wait_ns, throttled_ns;
};

struct cpu_sample {
	uint64_t taken_ms; /* 0: there is none */
	struct pod_cpu *pods;
	size_t count;
};
