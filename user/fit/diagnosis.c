#include "fit/diagnosis.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "policy/resource_math.h"

#define MAX_NAMED_WEBHOOKS 8
#define NAME_LABEL	   "kubernetes.io/metadata.name"

/* The nodes that share a label, such as those of a zone. */
struct topology_domain {
	char *label;	 /* "KEY=VALUE" */
	const char *pod; /* a bound pod that keeps ours out */
	enum match match;
	UT_hash_handle hh;
};

static void note_unchecked(struct diagnosis *diagnosis, const char *what)
{
	strings_add_once(&diagnosis->arena, &diagnosis->unchecked, what);
}

static bool is_extended(const struct resource *request)
{
	return request->amount > 0 && strchr(request->name, '/');
}

static void note_unread(struct diagnosis *diagnosis)
{
	const struct resources *requests = &diagnosis->pod->requests;
	bool wants_device = false;

	for (size_t i = 0; i < requests->count; i++)
		wants_device |= is_extended(&requests->items[i]);
	if (diagnosis->cluster->one_namespace)
		strings_add(&diagnosis->arena, &diagnosis->unread, "pods of other namespaces");
	for (enum cluster_list list = LIST_PODS + 1; list < CLUSTER_LISTS; list++)
		if (!diagnosis->cluster->read[list] &&
		    (list != LIST_DEVICE_CLASSES || wants_device))
			strings_add(&diagnosis->arena, &diagnosis->unread,
				    cluster_sources[list].resource);
}

/* Only the label with its name is known, if the namespace was not read or is being relabeled. */
static enum match match_namespace(const struct diagnosis *diagnosis,
				  const struct selector *selector)
{
	const struct namespace_info *info = diagnosis->namespace_info;
	bool known = info && !diagnosis->pod->namespace_relabeled;
	enum match match = MATCH_YES;

	for (size_t i = 0; i < selector->count; i++) {
		const char *key = selector->requirements[i].key;
		const char *value =
			known ? label_value(info->labels, info->label_count, key) : NULL;
		bool by_name = streq(key, NAME_LABEL);

		if (!known && !by_name)
			match = MATCH_MAYBE;
		else if (!requirement_matches(&selector->requirements[i],
					      by_name ? diagnosis->namespace : value))
			return MATCH_NO;
	}
	return match;
}

/* What may change the pod before the scheduler sees it. */
static void note_admission(struct diagnosis *diagnosis)
{
	const struct admission *admission = &diagnosis->cluster->admission;
	size_t named = 0;

	if (strings_have(&admission->limited, diagnosis->namespace))
		note_unchecked(diagnosis, "LimitRange");
	if (diagnosis->namespace_info && diagnosis->namespace_info->sets_placement)
		note_unchecked(diagnosis, UNCHECKED_ANNOTATIONS);
	for (size_t i = 0; i < admission->webhook_count && named < MAX_NAMED_WEBHOOKS; i++) {
		const struct webhook *webhook = &admission->webhooks[i];

		if (!webhook_may_see(webhook, diagnosis->pod) ||
		    match_namespace(diagnosis, &webhook->namespaces) == MATCH_NO)
			continue;
		note_unchecked(diagnosis,
			       arena_printf(&diagnosis->arena, "webhook %s", webhook->name));
		named++;
	}
}

static enum match match_term(struct diagnosis *diagnosis, const struct pod_term *term)
{
	enum match by_labels = incoming_pod_matches(diagnosis->pod, &term->pods);
	enum match by_namespace = MATCH_NO;
	bool everywhere = term->has_namespace_selector && !term->namespace_selector.count;

	if (by_labels == MATCH_NO)
		return MATCH_NO;
	if (diagnosis->namespace_assumed && !everywhere)
		note_unchecked(diagnosis, "metadata.namespace");
	if (strings_have(&term->namespaces, diagnosis->namespace))
		by_namespace = MATCH_YES;
	else if (term->has_namespace_selector)
		by_namespace = match_namespace(diagnosis, &term->namespace_selector);
	return MIN(by_labels, by_namespace);
}

static struct topology_domain *find_domain(const struct diagnosis *diagnosis, const char *key,
					   const char *value)
{
	AUTO(free_memory) char *label = xasprintf("%s=%s", key, value);
	struct topology_domain *domain;

	HASH_FIND(hh, diagnosis->domains, label, strlen(label), domain);
	return domain;
}

static void add_anti_affinity(struct diagnosis *diagnosis, const struct node *node,
			      const struct anti_affinity *rule)
{
	const char *key = rule->term->topology_key, *value = node_label(node, key);
	/* A node without the label is in no domain, so the term closes none. */
	enum match match = value ? match_term(diagnosis, rule->term) : MATCH_NO;
	struct topology_domain *domain;

	if (match == MATCH_NO)
		return;
	domain = find_domain(diagnosis, key, value);
	if (!domain) {
		domain = arena_alloc(&diagnosis->arena, sizeof(*domain));
		domain->label = arena_printf(&diagnosis->arena, "%s=%s", key, value);
		HASH_ADD_KEYPTR(hh, diagnosis->domains, domain->label, strlen(domain->label),
				domain);
	}
	if (match > domain->match) {
		domain->match = match;
		domain->pod = rule->pod;
	}
}

/* What must be known of all nodes before one is judged, as in the scheduler's PreFilter. */
static void prefilter_node(struct diagnosis *diagnosis, const struct node_info *info)
{
	const struct incoming_pod *pod = diagnosis->pod;

	for (size_t i = 0; i < pod->requests.count; i++)
		if (resources_get(&info->node.allocatable, pod->requests.items[i].name))
			strings_add_once(&diagnosis->arena, &diagnosis->advertised,
					 pod->requests.items[i].name);
	/* A pod that names its node skips the scheduler, and the kubelet knows no anti-affinity. */
	for (size_t i = 0; i < info->occupancy.anti_affinity_count && !*pod->node_name; i++)
		add_anti_affinity(diagnosis, &info->node, &info->occupancy.anti_affinities[i]);
}

struct diagnosis diagnosis_begin(const struct incoming_pod *pod, const struct cluster *cluster,
				 const char *namespace)
{
	const struct admission *admission = &cluster->admission;
	const char *given = *pod->namespace ? pod->namespace : namespace;
	struct diagnosis diagnosis = {
		.pod = pod,
		.cluster = cluster,
		.namespace = given ?: cluster->context_namespace ?: "default",
		.namespace_assumed = !given,
	};

	for (size_t i = 0; i < admission->namespace_count; i++)
		if (streq(admission->namespaces[i].name, diagnosis.namespace))
			diagnosis.namespace_info = &admission->namespaces[i];
	for (size_t i = 0; i < pod->unchecked.count; i++)
		note_unchecked(&diagnosis, pod->unchecked.items[i]);
	note_admission(&diagnosis);
	note_unread(&diagnosis);
	for (const struct node_info *info = cluster->nodes; info; info = info->hh.next)
		prefilter_node(&diagnosis, info);
	return diagnosis;
}

/* For what could change the answer on this node in particular. */
static void note_here(struct diagnosis *diagnosis, struct fit_reasons *reasons, const char *what)
{
	strings_add_once(&reasons->arena, &reasons->notes,
			 arena_printf(&reasons->arena, "not checked: %s", what));
	note_unchecked(diagnosis, what);
}

static void check_anti_affinity(struct diagnosis *diagnosis, const struct node *node,
				struct fit_reasons *reasons)
{
	bool maybe = false;

	for (size_t i = 0; diagnosis->domains && i < node->label_count; i++) {
		const struct topology_domain *domain =
			find_domain(diagnosis, node->labels[i].key, node->labels[i].value);

		if (domain && domain->match == MATCH_YES)
			FIT_REFUSE(reasons, "anti-affinity of a bound pod: %s keeps it out of %s",
				   domain->pod, domain->label);
		maybe |= domain && domain->match == MATCH_MAYBE;
	}
	if (maybe && !reasons->count)
		note_here(diagnosis, reasons, "anti-affinity of bound pods");
}

/* Through DRA, a node can supply an extended resource that it does not advertise. */
static void note_devices(struct diagnosis *diagnosis, const struct node *node)
{
	const struct admission *admission = &diagnosis->cluster->admission;

	for (size_t i = 0; i < diagnosis->pod->requests.count; i++) {
		const struct resource *request = &diagnosis->pod->requests.items[i];
		AUTO(free_memory) char *text = NULL;

		if (!is_extended(request) || resources_get(&node->allocatable, request->name))
			continue;
		if (strings_have(&diagnosis->advertised, request->name) &&
		    !strings_have(&admission->device_resources, request->name))
			continue;
		text = xasprintf("%s from DRA", request->name);
		note_unchecked(diagnosis, text);
	}
}

/* ExtendedResourceToleration and PodTolerationRestriction, which are optional, add these. */
static bool admission_may_tolerate(const struct incoming_pod *pod, const struct taint *taint)
{
	if (!streq(taint->effect, "NoSchedule") || fit_tolerates(pod, taint))
		return false;
	if (streq(taint->key, TAINT_MEMORY_PRESSURE))
		return resources_get(&pod->requests, "cpu") ||
		       resources_get(&pod->requests, "memory");
	return strchr(taint->key, '/') && resources_find(&pod->requests, taint->key);
}

/* What could still get the pod onto a node that the filters refuse. */
static void qualify_no(struct diagnosis *diagnosis, const struct node *node,
		       const struct occupancy *occupancy, struct fit_reasons *reasons)
{
	const struct incoming_pod *pod = diagnosis->pod;
	bool scheduled = !*pod->node_name;

	note_devices(diagnosis, node);
	for (size_t i = 0; scheduled && i < node->taint_count; i++)
		if (admission_may_tolerate(pod, &node->taints[i]))
			note_here(diagnosis, reasons, "tolerations that admission may add");
	if (reasons->unresolvable)
		return;
	/* With a class of its own, the pod has that listed as unchecked already. */
	if (scheduled && !pod->has_priority_class && occupancy->pods &&
	    occupancy->lowest_priority < diagnosis->cluster->admission.default_priority)
		note_here(diagnosis, reasons, "preemption");
	/* From 1.37, the scheduler may count less for such a pod. */
	if (occupancy->resizing)
		note_here(diagnosis, reasons, "a resize under way");
}

/* The scheduler ignores spec.os, and a pod that names its node skips the taints of pressure. */
static bool kubelet_may_refuse(const struct incoming_pod *pod, const struct node *node)
{
	const char *os = node_label(node, "kubernetes.io/os");

	for (size_t i = 0; *pod->node_name && i < node->taint_count; i++) {
		const char *key = node->taints[i].key;

		if (streq(key, TAINT_MEMORY_PRESSURE) || streq(key, TAINT_DISK_PRESSURE) ||
		    streq(key, TAINT_PID_PRESSURE))
			return true;
	}
	return *pod->os && os && !streq(os, pod->os);
}

/* What could still keep the pod off a node that passes the filters. */
static void qualify_yes(struct diagnosis *diagnosis, const struct node *node,
			const struct occupancy *occupancy, struct fit_reasons *reasons)
{
	const struct incoming_pod *pod = diagnosis->pod;
	bool scheduled = !*pod->node_name;

	for (size_t i = 0; scheduled && !pod->daemon && i < node->taint_count; i++) {
		const struct taint *taint = &node->taints[i];

		if (streq(taint->effect, "PreferNoSchedule") && !fit_tolerates(pod, taint))
			*ARENA_APPEND(&reasons->arena, reasons->notes.items, reasons->notes.count) =
				arena_printf(&reasons->arena,
					     "the scheduler avoids it: soft taint %s%s%s",
					     taint->key, *taint->value ? "=" : "", taint->value);
	}
	if (scheduled && occupancy->nominated)
		note_here(diagnosis, reasons, "room held for a preempting pod");
	if (kubelet_may_refuse(pod, node))
		note_here(diagnosis, reasons, "the kubelet's admission");
}

struct fit_reasons diagnosis_judge(struct diagnosis *diagnosis, const struct node_info *info)
{
	struct fit_reasons reasons = fit_check(diagnosis->pod, info);

	check_anti_affinity(diagnosis, &info->node, &reasons);
	if (reasons.count)
		qualify_no(diagnosis, &info->node, &info->occupancy, &reasons);
	else
		qualify_yes(diagnosis, &info->node, &info->occupancy, &reasons);
	diagnosis->feasible += !reasons.count;
	return reasons;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	HASH_CLEAR(hh, diagnosis->domains);
	arena_free(&diagnosis->arena);
}
