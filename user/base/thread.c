#include "base/thread.h"

#include <signal.h>

#include "base/clock.h"

int thread_start(struct thread *thread, const char *name, size_t stack_bytes,
		 void *(*run)(void *context), void *context)
{
	pthread_attr_t attributes;
	sigset_t all, old;
	int r;

	*thread = (struct thread){ .lock = PTHREAD_MUTEX_INITIALIZER,
				   .wake = PTHREAD_COND_INITIALIZER };
	pthread_attr_init(&attributes);
	if (stack_bytes)
		pthread_attr_setstacksize(&attributes, stack_bytes);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	r = pthread_create(&thread->id, &attributes, run, context);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_attr_destroy(&attributes);
	if (r == 0)
		pthread_setname_np(thread->id, name);
	return -r;
}

bool thread_stop(struct thread *thread, uint64_t wait_ms)
{
	const struct timespec deadline = clock_deadline(wait_ms);

	pthread_mutex_lock(&thread->lock);
	thread->stopping = true;
	pthread_cond_signal(&thread->wake);
	pthread_mutex_unlock(&thread->lock);
	return pthread_clockjoin_np(thread->id, NULL, CLOCK_MONOTONIC, &deadline) == 0;
}
