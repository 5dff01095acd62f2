#include "fit/daemonset.h"

#include "base/cleanup.h"
#include "fit/filters.h"
#include "fit/incoming_pod.h"

bool daemonset_selects_node(const json_t *daemonset, const struct node *node)
{
	const json_t *template = read_member(read_member(daemonset, "spec"), "template");
	struct error ignored;
	AUTO(arena_free) struct arena arena = { 0 };
	struct reader reader = { .arena = &arena, .error = &ignored };
	struct incoming_pod pod = { 0 };

	incoming_pod_read(&reader, "DaemonSet", read_member(template, "spec"), &pod);
	return reader.status < 0 || fit_keeps_running(&pod, node);
}
