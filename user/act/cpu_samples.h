/* Feeds policy/hot_pods.h from the ledger and the view. */
#pragma once

#include "kube/view.h"
#include "ledger/ledger.h"
#include "policy/hot_pods.h"

/* Call it with each reading of the signals. Without a ledger or a view it does nothing. */
void cpu_samples_take(struct cpu_window *window, struct ledger *ledger,
		      const struct kube_view *view, const struct taint_config *config,
		      uint64_t now_ms);

/* hot_pods_explain() for the pods in the view. */
void cpu_samples_explain(const struct cpu_window *window, const struct kube_view *view,
			 struct buffer *why);
