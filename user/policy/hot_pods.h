/* Which pods make a node hot, and which suffer from that, in words for a taint's Event. */
#pragma once

#include "model/pod.h"
#include "model/pod_cpu.h"
#include "policy/taint.h"

/* The history keeps 900 bytes of a text. An Event has 1,024, with the words before it. */
#define HOT_PODS_TEXT_MAX 800

/* The last two samples. Start from { 0 }. */
struct cpu_window {
	struct cpu_sample earlier, later;
};

void cpu_window_free(struct cpu_window *window);

/* Samples are spaced so that the window lies within the time that a rule must hold. */
bool cpu_window_is_due(const struct cpu_window *window, const struct taint_config *config,
		       uint64_t now_ms);

/* Takes over `sample`. */
void cpu_window_add(struct cpu_window *window, struct cpu_sample sample);

/* Whether a rule about the use of CPUs holds for `level`. For any other, pods' CPU use misleads. */
bool hot_pods_matter(const struct taint_state *state, const struct taint_config *config,
		     enum taint_kind level);

/* Appends to the reason in `why`, as far as it stays within HOT_PODS_TEXT_MAX. */
void hot_pods_explain(const struct cpu_window *window, const struct pod *const *pods, size_t count,
		      struct buffer *why);
