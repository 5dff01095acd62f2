#include "policy/hot_pods.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/figure.h"
#include "base/hash.h"
#include "policy/resource_math.h"

#define WINDOW_MAX_MS 30000
#define WINDOW_MIN_MS 500
#define NAMED_MAX     3

/* In cores, or in waiting threads. Every pod on a busy node has some of either. */
#define LEAST_NAMED 0.05

enum hot_list {
	LIST_OVER,
	LIST_WAITING,
	LISTS,
};

/* Means over the window. */
struct hot_pod {
	const struct pod *pod;
	double used, requested;
	double score[LISTS];
};

void cpu_window_free(struct cpu_window *window)
{
	free(window->earlier.pods);
	free(window->later.pods);
}

static bool is_about_cpu(const struct taint_rule *rule)
{
	return skip_prefix(rule->signal, "cpu.");
}

/* The window ends up to its own length before it is shown, and samples come at whole seconds. */
bool cpu_window_is_due(const struct cpu_window *window, const struct taint_config *config,
		       uint64_t now_ms)
{
	uint64_t length_ms = MAX(MIN(config->after_ms / 4, WINDOW_MAX_MS), WINDOW_MIN_MS);
	bool needed = false;

	for (size_t i = 0; i < config->high.count; i++)
		needed |= is_about_cpu(&config->high.items[i]);
	for (size_t i = 0; i < config->severe.count; i++)
		needed |= is_about_cpu(&config->severe.items[i]);
	return needed && (!window->later.taken_ms || now_ms >= window->later.taken_ms + length_ms);
}

static int compare_keys(const void *left, const void *right)
{
	return ORDER(((const struct pod_cpu *)left)->key, ((const struct pod_cpu *)right)->key);
}

void cpu_window_add(struct cpu_window *window, struct cpu_sample sample)
{
	if (sample.count)
		qsort(sample.pods, sample.count, sizeof(*sample.pods), compare_keys);
	free(window->earlier.pods);
	*window = (struct cpu_window){ window->later, sample };
}

bool hot_pods_matter(const struct taint_state *state, const struct taint_config *config,
		     enum taint_kind level)
{
	for (; level <= TAINT_SEVERE; level++) {
		const struct taint_rules *rules =
			level == TAINT_SEVERE ? &config->severe : &config->high;

		for (size_t i = 0; i < rules->count; i++)
			if (state->rules[level][i].holding && is_about_cpu(&rules->items[i]))
				return true;
	}
	return false;
}

/* All zero for a pod that did not run then. */
static struct pod_cpu counters_in(const struct cpu_sample *sample, const struct pod *pod)
{
	const struct pod_cpu none = { .key = hash_text(pod->host_uid) }, *found = NULL;

	if (sample->count)
		found = bsearch(&none, sample->pods, sample->count, sizeof(none), compare_keys);
	return found ? *found : none;
}

static struct hot_pod measure(const struct cpu_window *window, const struct pod *pod)
{
	struct pod_cpu from = counters_in(&window->earlier, pod);
	struct pod_cpu to = counters_in(&window->later, pod);
	double span_ns = (double)(window->later.taken_ms - window->earlier.taken_ms) * 1e6;
	uint64_t wait_ns = excess(to.wait_ns, from.wait_ns);
	struct hot_pod hot = { pod, (double)excess(to.cpu_ns, from.cpu_ns) / span_ns,
			       .requested = (double)resources_get(&pod->requests, "cpu") / 1000 };

	hot.score[LIST_OVER] = hot.used - hot.requested;
	/* A pod that its limit holds back for longer would gain nothing from an idle node. */
	if (wait_ns > excess(to.throttled_ns, from.throttled_ns))
		hot.score[LIST_WAITING] = (double)wait_ns / span_ns;
	return hot;
}

static int compare_scores(const void *left, const void *right, void *list)
{
	const struct hot_pod *a = left, *b = right;
	enum hot_list by = *(const enum hot_list *)list;

	return ORDER(b->score[by], a->score[by]) ?: strcmp(a->pod->host_uid, b->pod->host_uid);
}

/* Returns how many it has named. */
static size_t name_pods(struct hot_pod *pods, size_t count, enum hot_list list, size_t most,
			struct buffer *out)
{
	static const char *const titles[LISTS] = { "furthest over their CPU requests: ",
						   "; waiting most for a CPU: " };
	size_t named = 0;

	qsort_r(pods, count, sizeof(*pods), compare_scores, &list);
	for (; named < MIN(count, most) && pods[named].score[list] >= LEAST_NAMED; named++) {
		const struct hot_pod *hot = &pods[named];

		buffer_printf(out, "%s%s/%s ", named ? ", " : titles[list], hot->pod->namespace,
			      hot->pod->name);
		if (list == LIST_WAITING)
			buffer_printf(out, "(%.2f threads)", hot->score[list]);
		else
			buffer_printf(out, "(%.2f cores, requests %g)", hot->used, hot->requested);
	}
	return named;
}

void hot_pods_explain(const struct cpu_window *window, const struct pod *const *pods, size_t count,
		      struct buffer *why)
{
	AUTO(free_memory) struct hot_pod *hot = NULL;
	double seconds = (double)(window->later.taken_ms - window->earlier.taken_ms) / 1000;
	size_t length = why->length;

	if (!window->earlier.taken_ms || !count)
		return;
	hot = xcalloc(count, sizeof(*hot));
	for (size_t i = 0; i < count; i++)
		hot[i] = measure(window, pods[i]);
	/* Fewer names, and never a part of one. */
	for (size_t most = NAMED_MAX; most > 0; most--) {
		buffer_printf(why, ". In a recent %s, ", figure_seconds(MAX(seconds, 1)).text);
		if (!name_pods(hot, count, LIST_OVER, most, why))
			buffer_puts(why, "no pod was far over its CPU request");
		name_pods(hot, count, LIST_WAITING, most, why);
		if (why->length <= HOT_PODS_TEXT_MAX)
			return;
		buffer_truncate(why, length);
	}
}
