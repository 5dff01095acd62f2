/* A thread that runs beside the event loop until it is told to stop. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct thread {
	pthread_t id;
	pthread_mutex_t lock; /* for what its owner shares with it; never held during I/O */
	pthread_cond_t wake;
	atomic_bool stopping;
};

/* It gets no signals: those are for the event loop. `stack_bytes` is 0 for the default. */
int thread_start(struct thread *thread, const char *name, size_t stack_bytes,
		 void *(*run)(void *context), void *context);

/* Sets `stopping` and wakes it. False if it has not ended in time: it may be called again then. */
bool thread_stop(struct thread *thread, uint64_t wait_ms);
