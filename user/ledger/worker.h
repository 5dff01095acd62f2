/*
 * A thread that may wait for a disk, so that the loop never does. It runs jobs in turns, so a long
 * one holds up no other.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/thread.h"

/* The first member of each kind of job. */
struct worker_job {
	/* On the worker. Returns true when the job is done, or else soon after `deadline_ms`. */
	bool (*step)(struct worker_job *job, uint64_t deadline_ms);
	/*
	 * Frees what is not in the arena; may be NULL. A job that is done has no descriptor left:
	 * closing one may wait for the disk.
	 */
	void (*release)(struct worker_job *job);
	struct arena arena; /* is freed with the job, which came from malloc */
	bool gives_way;	    /* it ends its turn whenever job_holds_up_others() */

	struct worker *worker; /* once it is submitted */
	struct worker_job *prev, *next;
	bool done, dropped;
	uint64_t cpu_ns; /* that its turns have taken */
};

struct worker {
	struct thread thread;
	struct worker_job *queue;
	bool running;
	void (*after_turn)(void *context); /* on the worker; may be NULL */
	void *context;
};

int worker_start(struct worker *worker, const char *name, void (*after_turn)(void *context),
		 void *context);

/*
 * Waits two seconds at most for the current turn to end. False if it has not: then nothing that a
 * job may use can be freed. Jobs stay their submitters' to free.
 */
bool worker_stop(struct worker *worker);

void worker_submit(struct worker *worker, struct worker_job *job);

/* Once this is true the worker has let go of the job. False for NULL. */
bool job_done(const struct worker_job *job);

/*
 * Never waits: a job that is not done is dropped, gets no further turn, and is freed by the worker.
 * Takes NULL, and sets the pointer to it.
 */
void job_free(struct worker_job **job);

/* For a step: whether a job that does not give way is waiting for its turn. */
bool job_holds_up_others(const struct worker_job *job);

/* A step asks this after a wait for the disk, before it changes what may be another's now. */
bool job_is_dropped(const struct worker_job *job);
