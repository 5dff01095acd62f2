#include "kernel/alarm_ring.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* All CPUs together hold back less than this part of the headroom, either way. */
#define SLACK_PARTS 8

static int discard(void *context, void *record, size_t size)
{
	(void)context, (void)record, (void)size;
	return 0;
}

int alarm_ring_open(struct alarm_ring *alarm, const struct maps *maps, struct error *error)
{
	void *memory = mmap(NULL, sizeof(struct nt_alarms), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_object__find_map_fd_by_name(maps->object, "nt_alarms"), 0);

	if (memory != MAP_FAILED) {
		alarm->alarms = memory;
		alarm->cpus_fd = bpf_object__find_map_fd_by_name(maps->object, "nt_alarm_cpus");
		alarm->cpu_count = maps->cpu_count;
		alarm->zeros = xcalloc(alarm->cpu_count, sizeof(*alarm->zeros));
		alarm->fd = bpf_object__find_map_fd_by_name(maps->object, "nt_alarm_ring");
		alarm->ring = ring_buffer__new(alarm->fd, discard, NULL, NULL);
	}
	if (!alarm->ring)
		return error_set(
			error, -errno,
			"cannot map nt_alarms: %m; check the limits on memory and open files");
	return 0;
}

void alarm_ring_close(struct alarm_ring *alarm)
{
	ring_buffer__free(alarm->ring);
	if (alarm->alarms)
		munmap((void *)alarm->alarms, sizeof(struct nt_alarms));
	free(alarm->zeros);
	*alarm = (struct alarm_ring){ 0 };
}

/* A program that is ringing just now may undo any of this, but its ring is then still to come. */
bool alarm_ring_reset(struct alarm_ring *alarm)
{
	volatile struct nt_alarms *alarms = alarm->alarms;
	bool rang;

	alarms->armed = 0;
	rang = ring_buffer__consume(alarm->ring) > 0;
	for (size_t i = 0; i < NT_ALARMS; i++)
		alarms->batch[i] = 1;
	bpf_map_update_elem(alarm->cpus_fd, &(uint32_t){ 0 }, alarm->zeros, BPF_ANY);
	for (size_t i = 0; i < NT_ALARMS; i++)
		alarms->gained[i] = 0;
	return rang;
}

bool alarm_ring_arm(struct alarm_ring *alarm, const uint64_t headroom[NT_ALARMS])
{
	volatile struct nt_alarms *alarms = alarm->alarms;

	for (size_t i = 0; i < NT_ALARMS; i++) {
		uint64_t held_back = headroom[i] / SLACK_PARTS / alarm->cpu_count;

		alarms->batch[i] = headroom[i] ? (int64_t)held_back + 1 : 0;
		alarms->ring_at[i] = headroom[i]
					     ? (int64_t)(headroom[i] - held_back * alarm->cpu_count)
					     : INT64_MAX;
	}
	atomic_thread_fence(memory_order_seq_cst);
	alarms->armed = 1;
	atomic_thread_fence(memory_order_seq_cst);
	for (size_t i = 0; i < NT_ALARMS; i++)
		if (alarms->gained[i] >= alarms->ring_at[i])
			return false;
	return true;
}
