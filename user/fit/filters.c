#include "fit/filters.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "policy/resource_math.h"

const char *node_label(const struct node *node, const char *key)
{
	return label_value(node->labels, node->label_count, key);
}

bool fit_tolerates(const struct incoming_pod *pod, const struct taint *taint)
{
	return incoming_pod_tolerates(pod, taint->key, taint->value, taint->effect);
}

static void check_state_and_taints(const struct incoming_pod *pod, const struct node *node,
				   struct fit_reasons *reasons)
{
	/* A pod that names its node skips the scheduler, and the kubelet checks only NoExecute. */
	bool scheduled = !*pod->node_name;
	const char *unready_key = node->unreachable ? TAINT_UNREACHABLE : TAINT_NOT_READY;
	bool unready =
		node->not_ready && !incoming_pod_tolerates(pod, unready_key, "", "NoSchedule");
	bool cordoned = node->unschedulable && scheduled &&
			!incoming_pod_tolerates(pod, TAINT_UNSCHEDULABLE, "", "NoSchedule");

	if (cordoned)
		FIT_REFUSE(reasons, "cordoned");
	if (unready)
		FIT_REFUSE(reasons, "not ready");
	for (size_t i = 0; i < node->taint_count; i++) {
		const struct taint *taint = &node->taints[i];
		bool hard = streq(taint->effect, "NoExecute") ||
			    (scheduled && streq(taint->effect, "NoSchedule"));
		bool reported = (cordoned && streq(taint->key, TAINT_UNSCHEDULABLE)) ||
				(unready && streq(taint->key, unready_key));

		if (hard && !reported && !fit_tolerates(pod, taint))
			FIT_REFUSE(reasons, "untolerated taint: %s%s%s:%s", taint->key,
				   *taint->value ? "=" : "", taint->value, taint->effect);
	}
}

static void check_selector(const struct incoming_pod *pod, const struct node *node,
			   struct fit_reasons *reasons)
{
	for (size_t i = 0; i < pod->selector_count; i++) {
		const struct label *wanted = &pod->selector[i];
		const char *value = node_label(node, wanted->key);

		if (!value || !streq(value, wanted->value))
			FIT_REFUSE(reasons, "node selector: needs %s=%s, has %s", wanted->key,
				   wanted->value, value ? value : "no such label");
	}
}

/* If the term does not match, says in `why` what it needs first. */
static bool term_matches(const struct selector *term, const struct node *node, struct buffer *why)
{
	for (size_t i = 0; i < term->count; i++) {
		const struct requirement *requirement = &term->requirements[i];
		const char *value =
			requirement->on_name ? node->name : node_label(node, requirement->key);

		if (requirement_matches(requirement, value))
			continue;
		buffer_printf(why, "%s %s", requirement->key, requirement->op);
		for (size_t j = 0; j < requirement->values.count; j++)
			buffer_printf(why, "%c%s", j ? ',' : ' ', requirement->values.items[j]);
		return false;
	}
	if (!term->count)
		buffer_puts(why, "an empty term, which matches no node");
	return term->count > 0;
}

static void check_affinity(const struct incoming_pod *pod, const struct node *node,
			   struct fit_reasons *reasons)
{
	AUTO(buffer_free) struct buffer why = { 0 };

	for (size_t i = 0; i < pod->term_count; i++) {
		buffer_puts(&why, i ? " or " : "node affinity: needs ");
		if (term_matches(&pod->terms[i], node, &why))
			return;
	}
	if (pod->term_count)
		FIT_REFUSE(reasons, "%s", why.data);
}

/* What the other pods may have left no room for: ports, the number of pods, and resources. */
static void check_room(const struct incoming_pod *pod, const struct node *node,
		       const struct occupancy *occupancy, struct fit_reasons *reasons)
{
	int64_t max_pods = resources_get(&node->allocatable, "pods");

	for (size_t i = 0; i < pod->ports.count; i++) {
		const struct host_port *port = &pod->ports.items[i];

		if (host_ports_conflict(&occupancy->ports, port))
			FIT_REFUSE(reasons, "host port in use: %" PRId64 "/%s%s%s", port->number,
				   port->protocol, *port->ip ? " on " : "", port->ip);
	}
	if (occupancy->pods >= max_pods)
		FIT_REFUSE(reasons, "too many pods: has %" PRId64 " of %" PRId64, occupancy->pods,
			   max_pods);
	for (size_t i = 0; i < pod->requests.count; i++) {
		const char *name = pod->requests.items[i].name;
		int64_t needed = pod->requests.items[i].amount;
		int64_t total = resources_get(&node->allocatable, name);
		int64_t left = total - resources_get(&occupancy->requests, name);

		reasons->unresolvable |= needed > total;
		/* A request of zero fits even where more than all has been promised. */
		if (needed > MAX(left, 0))
			FIT_REFUSE(reasons, "insufficient %s: needs %s, has %s free of %s", name,
				   resource_format(name, needed).text,
				   resource_format_like(name, MAX(left, 0), needed).text,
				   resource_format_like(name, total, needed).text);
	}
}

struct fit_reasons fit_check(const struct incoming_pod *pod, const struct node_info *info)
{
	const struct node *node = &info->node;
	struct fit_reasons reasons = { 0 };

	if (*pod->node_name && !streq(pod->node_name, node->name))
		FIT_REFUSE(&reasons, "node name: needs %s", pod->node_name);
	check_state_and_taints(pod, node, &reasons);
	check_selector(pod, node, &reasons);
	check_affinity(pod, node, &reasons);
	reasons.unresolvable = reasons.count > 0;
	check_room(pod, node, &info->occupancy, &reasons);
	return reasons;
}

void fit_reasons_free(struct fit_reasons *reasons)
{
	arena_free(&reasons->arena);
}

bool daemonset_selects_node(const json_t *daemonset, const struct node *node)
{
	const json_t *template = read_member(read_member(daemonset, "spec"), "template");
	AUTO(fit_reasons_free) struct fit_reasons reasons = { 0 };
	struct error ignored;
	struct reader reader = { .arena = &reasons.arena, .error = &ignored };
	struct incoming_pod pod = { 0 };

	incoming_pod_read(&reader, "DaemonSet", read_member(template, "spec"), &pod);
	if (reader.status < 0)
		return true;
	for (size_t i = 0; i < node->taint_count; i++) {
		const struct taint *taint = &node->taints[i];

		if (streq(taint->effect, "NoExecute") && !fit_tolerates(&pod, taint))
			return false;
	}
	check_selector(&pod, node, &reasons);
	check_affinity(&pod, node, &reasons);
	return reasons.count == 0;
}
