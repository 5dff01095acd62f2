/*
 * The agent's side of bpf/alarm.h. Reset it, read what is free, and then arm it: what is gained
 * meanwhile counts.
 */
#pragma once

#include "abi/alarm_rows.h"
#include "kernel/map_set.h"

/* Start from { 0 }. */
struct alarm_ring {
	volatile struct nt_alarms *alarms;
	struct ring_buffer *ring;
	int fd; /* readable from a ring until the next reset */
	int cpus_fd;
	size_t cpu_count;
	struct nt_alarm_cpu *zeros; /* one for each CPU */
};

/* Close it after a failure too. */
int alarm_ring_open(struct alarm_ring *alarm, const struct maps *maps, struct error *error);
void alarm_ring_close(struct alarm_ring *alarm);

/* Disarms it, and counts from zero. Returns whether it had rung. */
bool alarm_ring_reset(struct alarm_ring *alarm);

/*
 * It rings by the time that any `headroom` has been gained, and not before three quarters of it
 * have. A headroom of 0 is none. Returns false if it would have rung already.
 */
bool alarm_ring_arm(struct alarm_ring *alarm, const uint64_t headroom[NT_ALARMS]);
