#include "act/cpu_samples.h"

#include "base/alloc.h"
#include "base/cleanup.h"

void cpu_samples_take(struct cpu_window *window, struct ledger *ledger,
		      const struct kube_view *view, const struct taint_config *config,
		      uint64_t now_ms)
{
	if (ledger && view && cpu_window_is_due(window, config, now_ms))
		cpu_window_add(window, ledger_sample_cpu(ledger, now_ms));
}

void cpu_samples_explain(const struct cpu_window *window, const struct kube_view *view,
			 struct buffer *why)
{
	AUTO(free_memory) const struct pod **pods = NULL;
	size_t count = 0;

	for (const struct pod *pod = NULL; (pod = view_next_pod(view, pod));)
		if (view_pod(view, pod->host_uid) == pod) /* two mirrors can share one */
			*APPEND(pods, count) = pod;
	hot_pods_explain(window, pods, count, why);
}
