#include "ledger/worker.h"

#include <utlist.h>

#include "base/clock.h"

#define TURN_MS	     20
#define STOP_WAIT_MS 2000

static uint64_t thread_cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void destroy(struct worker_job *job)
{
	if (job->release)
		job->release(job);
	arena_free(&job->arena);
	free(job);
}

/* Returns whether the job is done. */
static bool take_turn(struct worker *worker, struct worker_job *job)
{
	bool done;

	job->cpu_ns -= thread_cpu_ns();
	done = job->step(job, clock_now_ms() + TURN_MS);
	job->cpu_ns += thread_cpu_ns();
	if (worker->after_turn)
		worker->after_turn(worker->context);
	return done;
}

static void *worker_run(void *context)
{
	struct worker *worker = context;

	pthread_mutex_lock(&worker->thread.lock);
	while (!worker->thread.stopping) {
		struct worker_job *job = worker->queue;
		bool dropped, done = false;

		if (!job) {
			pthread_cond_wait(&worker->thread.wake, &worker->thread.lock);
			continue;
		}
		DL_DELETE(worker->queue, job);
		dropped = job->dropped;
		pthread_mutex_unlock(&worker->thread.lock);
		if (dropped)
			destroy(job);
		else
			done = take_turn(worker, job);
		pthread_mutex_lock(&worker->thread.lock);
		if (dropped)
			continue;
		if (done && !job->dropped)
			__atomic_store_n(&job->done, true, __ATOMIC_RELEASE);
		else
			DL_APPEND(worker->queue, job);
	}
	pthread_mutex_unlock(&worker->thread.lock);
	return NULL;
}

int worker_start(struct worker *worker, const char *name, void (*after_turn)(void *context),
		 void *context)
{
	int r;

	*worker = (struct worker){ .after_turn = after_turn, .context = context };
	r = thread_start(&worker->thread, name, 0, worker_run, worker);
	worker->running = r == 0;
	return r;
}

bool worker_stop(struct worker *worker)
{
	struct worker_job *job, *next;

	if (!worker->running)
		return true;
	if (!thread_stop(&worker->thread, STOP_WAIT_MS))
		return false;
	worker->running = false;
	DL_FOREACH_SAFE(worker->queue, job, next)
		if (job->dropped)
			destroy(job);
	worker->queue = NULL;
	return true;
}

void worker_submit(struct worker *worker, struct worker_job *job)
{
	job->worker = worker;
	pthread_mutex_lock(&worker->thread.lock);
	DL_APPEND(worker->queue, job);
	pthread_cond_signal(&worker->thread.wake);
	pthread_mutex_unlock(&worker->thread.lock);
}

bool job_done(const struct worker_job *job)
{
	return job && __atomic_load_n(&job->done, __ATOMIC_ACQUIRE);
}

bool job_is_dropped(const struct worker_job *job)
{
	return __atomic_load_n(&job->dropped, __ATOMIC_ACQUIRE);
}

bool job_holds_up_others(const struct worker_job *job)
{
	struct worker *worker = job->worker;
	const struct worker_job *waiting;

	pthread_mutex_lock(&worker->thread.lock);
	LL_SEARCH_SCALAR(worker->queue, waiting, gives_way, false);
	pthread_mutex_unlock(&worker->thread.lock);
	return waiting;
}

/* Returns whether the worker still has the job, and so will free it. */
static bool drop(struct worker_job *job)
{
	struct worker *worker = job->worker;
	bool dropped;

	if (!worker || !worker->running)
		return false;
	pthread_mutex_lock(&worker->thread.lock);
	dropped = !job->done;
	__atomic_store_n(&job->dropped, dropped, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&worker->thread.lock);
	return dropped;
}

void job_free(struct worker_job **job)
{
	if (*job && !drop(*job))
		destroy(*job);
	*job = NULL;
}
