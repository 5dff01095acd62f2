#include "act/taint_signals.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "policy/resource_math.h"

static size_t list_signal(struct taint_reading *readings, size_t count, const char *signal)
{
	for (size_t i = 0; i < count; i++)
		if (streq(readings[i].signal, signal))
			return count;
	readings[count] = (struct taint_reading){ .signal = signal };
	return count + 1;
}

size_t taint_signals_list(const struct taint_config *config, struct taint_reading *readings)
{
	size_t count = list_signal(readings, 0, "cpu.usage");

	for (size_t i = 0; i < config->high.count; i++)
		count = list_signal(readings, count, config->high.items[i].signal);
	for (size_t i = 0; i < config->severe.count; i++)
		count = list_signal(readings, count, config->severe.items[i].signal);
	return count;
}

/* These return -EAGAIN for a gap that is expected or has been logged elsewhere. */

static int read_cpu_usage(struct taint_signals *signals, double *percent, struct error *error)
{
	const struct idle_time before = signals->idle;
	/* Not the loop's time, which may have been taken before other work. */
	int r = load_idle_time("", clock_now_ms(), &signals->idle, error);

	if (r < 0)
		return r;
	return load_cpu_usage(&before, &signals->idle, percent) ? 0 : -EAGAIN;
}

static int64_t count_running(const struct kube_view *view)
{
	int64_t count = 0;

	for (const struct pod *pod = NULL; (pod = view_next_pod(view, pod));)
		count += !pod->finished;
	return count;
}

static int read_requests(struct kube_view *view, const char *name, uint64_t now_ms, double *percent,
			 struct error *error)
{
	int64_t allocatable, requested;

	if (!view)
		return error_set(error, -ENODEV, "there is no cluster; pass --kubeconfig");
	view_keep_pods_fresh(view, now_ms);
	if (view_status(view).problem || !view_pods_fresh(view, now_ms) || !view_node(view))
		return -EAGAIN;
	allocatable = resources_get(&view_node(view)->allocatable, name);
	if (allocatable <= 0)
		return error_set(error, -ENOENT, "the Node has no allocatable %s", name);
	requested = streq(name, "pods") ? count_running(view)
					: resources_get(view_requested(view), name);
	*percent = 100 * (double)requested / (double)allocatable;
	return 0;
}

static int read_signal(struct taint_signals *signals, const char *signal, uint64_t now_ms,
		       double *percent, struct error *error)
{
	const char *resource = skip_prefix(signal, "requests.");

	if (resource)
		return read_requests(signals->view, resource, now_ms, percent, error);
	if (streq(signal, "cpu.pressure"))
		return load_cpu_pressure("", percent, error);
	if (streq(signal, "memory.usage"))
		return load_memory_usage("", percent, error);
	return read_cpu_usage(signals, percent, error);
}

void taint_signals_read(struct taint_signals *signals, struct taint_reading *readings, size_t count,
			uint64_t now_ms)
{
	for (size_t i = 0; i < count; i++) {
		struct error error;
		int r = read_signal(signals, readings[i].signal, now_ms, &readings[i].percent,
				    &error);

		readings[i].available = r == 0;
		if (r == -EAGAIN || signals->reported[i] == (r < 0))
			continue;
		signals->reported[i] = r < 0;
		if (r < 0)
			log_warn("the signal %s is not available, and sets no taint: %s",
				 readings[i].signal, error.text);
		else
			log_info("the signal %s is available again", readings[i].signal);
	}
}
