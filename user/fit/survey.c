#include "fit/survey.h"

#include <uthash.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "fit/match.h"
#include "policy/resource_math.h"

#define MAX_NAMED_WEBHOOKS    8
#define TAINT_MEMORY_PRESSURE "node.kubernetes.io/memory-pressure"
#define TAINT_DISK_PRESSURE   "node.kubernetes.io/disk-pressure"
#define TAINT_PID_PRESSURE    "node.kubernetes.io/pid-pressure"

/* The nodes that share a label, such as those of a zone. */
struct domain {
	char *label;	 /* "KEY=VALUE" */
	const char *pod; /* a bound pod that keeps ours out */
	enum match match;
	UT_hash_handle hh;
};

static void note_unchecked(struct fit_survey *survey, const char *what)
{
	strings_add_once(&survey->unchecked, &survey->unchecked_count, what);
}

static bool is_listed(char *const *names, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (streq(names[i], name))
			return true;
	return false;
}

static bool is_extended(const struct resource *request)
{
	return request->amount > 0 && strchr(request->name, '/');
}

static void note_unread(struct fit_survey *survey)
{
	static const char *const names[ADMISSION_LISTS] = {
		[LIST_NAMESPACES] = "namespaces",
		[LIST_LIMIT_RANGES] = "limitranges",
		[LIST_WEBHOOKS] = "mutatingwebhookconfigurations",
		[LIST_PRIORITY_CLASSES] = "priorityclasses",
		[LIST_DEVICE_CLASSES] = "deviceclasses",
	};
	const struct resources *requests = &survey->pod->requests;
	bool wants_device = false;

	for (size_t i = 0; i < requests->count; i++)
		wants_device |= is_extended(&requests->items[i]);
	if (survey->one_namespace)
		*APPEND(survey->unread, survey->unread_count) = xstrdup("pods of other namespaces");
	for (enum admission_list list = 0; list < ADMISSION_LISTS; list++)
		if (!survey->admission->read[list] && (list != LIST_DEVICE_CLASSES || wants_device))
			*APPEND(survey->unread, survey->unread_count) = xstrdup(names[list]);
}

/* A workload's own labels are not read, so any may match the webhook's selector. */
static bool webhook_may_see(const struct webhook *webhook, const struct candidate *pod)
{
	for (size_t i = 0; i < webhook->workload_count; i++)
		if (streq(webhook->workloads[i], pod->kind))
			return true;
	return webhook->sees_pods && match_pod(&webhook->pods, pod) != MATCH_NO;
}

static enum match match_own_namespace(const struct fit_survey *survey,
				      const struct selector *selector)
{
	return match_namespace(selector, survey->namespace,
			       survey->pod->namespace_relabeled ? NULL : survey->known_namespace);
}

/* What may change the pod before the scheduler sees it. */
static void note_admission(struct fit_survey *survey)
{
	const struct admission *admission = survey->admission;
	size_t named = 0;

	if (is_listed(admission->limited, admission->limited_count, survey->namespace))
		note_unchecked(survey, "LimitRange");
	if (survey->known_namespace && survey->known_namespace->steers)
		note_unchecked(survey, UNCHECKED_STEERING);
	for (size_t i = 0; i < admission->webhook_count && named < MAX_NAMED_WEBHOOKS; i++) {
		const struct webhook *webhook = &admission->webhooks[i];
		AUTO(free_memory) char *text = NULL;

		if (!webhook_may_see(webhook, survey->pod) ||
		    match_own_namespace(survey, &webhook->namespaces) == MATCH_NO)
			continue;
		text = xasprintf("webhook %s", webhook->name);
		note_unchecked(survey, text);
		named++;
	}
}

void fit_survey_begin(struct fit_survey *survey)
{
	const struct admission *admission = survey->admission;

	for (size_t i = 0; i < admission->namespace_count; i++)
		if (streq(admission->namespaces[i].name, survey->namespace))
			survey->known_namespace = &admission->namespaces[i];
	for (size_t i = 0; i < survey->pod->unchecked_count; i++)
		note_unchecked(survey, survey->pod->unchecked[i]);
	note_admission(survey);
	note_unread(survey);
}

static enum match match_term(struct fit_survey *survey, const struct pod_term *term)
{
	enum match by_labels = match_pod(&term->pods, survey->pod), by_namespace = MATCH_NO;
	bool everywhere = term->has_namespace_selector && !term->namespace_selector.count;

	if (by_labels == MATCH_NO)
		return MATCH_NO;
	if (survey->namespace_assumed && !everywhere)
		note_unchecked(survey, "metadata.namespace");
	if (is_listed(term->namespaces, term->namespace_count, survey->namespace))
		by_namespace = MATCH_YES;
	else if (term->has_namespace_selector)
		by_namespace = match_own_namespace(survey, &term->namespace_selector);
	return MIN(by_labels, by_namespace);
}

static struct domain *find_domain(const struct fit_survey *survey, const char *key,
				  const char *value)
{
	AUTO(free_memory) char *label = xasprintf("%s=%s", key, value);
	struct domain *domain;

	HASH_FIND(hh, survey->domains, label, strlen(label), domain);
	return domain;
}

static void add_anti_affinity(struct fit_survey *survey, const struct node *node,
			      const struct anti_affinity *rule)
{
	const char *key = rule->term->topology_key, *value = node_label(node, key);
	/* A node without the label is in no domain, so the term keeps nobody out, even of that
	 * node. */
	enum match match = value ? match_term(survey, rule->term) : MATCH_NO;
	struct domain *domain;

	if (match == MATCH_NO)
		return;
	domain = find_domain(survey, key, value);
	if (!domain) {
		domain = xcalloc(1, sizeof(*domain));
		domain->label = xasprintf("%s=%s", key, value);
		HASH_ADD_KEYPTR(hh, survey->domains, domain->label, strlen(domain->label), domain);
	}
	if (match > domain->match) {
		domain->match = match;
		domain->pod = rule->pod;
	}
}

void fit_survey_add(struct fit_survey *survey, const struct node *node,
		    const struct occupancy *occupancy)
{
	const struct resources *requests = &survey->pod->requests;

	for (size_t i = 0; i < requests->count; i++)
		if (resources_get(&node->allocatable, requests->items[i].name))
			resources_set(&survey->advertised, requests->items[i].name, 1);
	/* A pod that names its node skips the scheduler, and the kubelet knows no anti-affinity. */
	for (size_t i = 0; i < occupancy->anti_affinity_count && !*survey->pod->node_name; i++)
		add_anti_affinity(survey, node, &occupancy->anti_affinities[i]);
}

/* For what could change the answer on this node in particular. */
static void note_here(struct fit_survey *survey, struct fit_reasons *reasons, const char *what)
{
	AUTO(free_memory) char *note = xasprintf("not checked: %s", what);

	strings_add_once(&reasons->notes, &reasons->note_count, note);
	note_unchecked(survey, what);
}

static void check_anti_affinity(struct fit_survey *survey, const struct node *node,
				struct fit_reasons *reasons)
{
	bool maybe = false;

	for (size_t i = 0; survey->domains && i < node->label_count; i++) {
		const struct domain *domain =
			find_domain(survey, node->labels[i].key, node->labels[i].value);

		if (domain && domain->match == MATCH_YES)
			*APPEND(reasons->items, reasons->count) =
				xasprintf("anti-affinity of a bound pod: %s keeps it out of %s",
					  domain->pod, domain->label);
		maybe |= domain && domain->match == MATCH_MAYBE;
	}
	if (maybe && !reasons->count)
		note_here(survey, reasons, "anti-affinity of bound pods");
}

/* Through DRA, a node can supply an extended resource that it does not advertise. */
static void note_devices(struct fit_survey *survey, const struct node *node)
{
	const struct admission *admission = survey->admission;

	for (size_t i = 0; i < survey->pod->requests.count; i++) {
		const struct resource *request = &survey->pod->requests.items[i];
		AUTO(free_memory) char *text = NULL;

		if (!is_extended(request) || resources_get(&node->allocatable, request->name))
			continue;
		if (resources_find(&survey->advertised, request->name) &&
		    !is_listed(admission->device_resources, admission->device_resource_count,
			       request->name))
			continue;
		text = xasprintf("%s from DRA", request->name);
		note_unchecked(survey, text);
	}
}

/* ExtendedResourceToleration and PodTolerationRestriction, which are optional, add these. */
static bool admission_may_tolerate(const struct candidate *pod, const struct taint *taint)
{
	if (!streq(taint->effect, "NoSchedule") || fit_tolerates(pod, taint))
		return false;
	if (streq(taint->key, TAINT_MEMORY_PRESSURE))
		return resources_get(&pod->requests, "cpu") ||
		       resources_get(&pod->requests, "memory");
	return strchr(taint->key, '/') && resources_find(&pod->requests, taint->key);
}

static void qualify_no(struct fit_survey *survey, const struct node *node,
		       const struct occupancy *occupancy, struct fit_reasons *reasons)
{
	const struct candidate *pod = survey->pod;
	bool scheduled = !*pod->node_name;

	note_devices(survey, node);
	for (size_t i = 0; scheduled && i < node->taint_count; i++)
		if (admission_may_tolerate(pod, &node->taints[i]))
			note_here(survey, reasons, "tolerations that admission may add");
	if (reasons->lasting)
		return;
	/* With a class of its own, the pod has that listed as unchecked already. */
	if (scheduled && !pod->has_priority_class && occupancy->pods &&
	    occupancy->lowest_priority < survey->admission->default_priority)
		note_here(survey, reasons, "preemption");
	/* From 1.37, the scheduler may count less for such a pod. */
	if (occupancy->resizing)
		note_here(survey, reasons, "a resize under way");
}

/* The scheduler ignores spec.os, and a pod that names its node skips the taints of pressure. */
static bool kubelet_may_refuse(const struct candidate *pod, const struct node *node)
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

static void qualify_yes(struct fit_survey *survey, const struct node *node,
			const struct occupancy *occupancy, struct fit_reasons *reasons)
{
	const struct candidate *pod = survey->pod;
	bool scheduled = !*pod->node_name;

	for (size_t i = 0; scheduled && !pod->daemon && i < node->taint_count; i++) {
		const struct taint *taint = &node->taints[i];

		if (streq(taint->effect, "PreferNoSchedule") && !fit_tolerates(pod, taint))
			*APPEND(reasons->notes, reasons->note_count) =
				xasprintf("the scheduler avoids it: soft taint %s%s%s", taint->key,
					  *taint->value ? "=" : "", taint->value);
	}
	if (scheduled && occupancy->nominated)
		note_here(survey, reasons, "room held for a preempting pod");
	if (kubelet_may_refuse(pod, node))
		note_here(survey, reasons, "the kubelet's admission");
}

struct fit_reasons fit_survey_judge(struct fit_survey *survey, const struct node *node,
				    const struct occupancy *occupancy)
{
	struct fit_reasons reasons = fit_check(survey->pod, node, occupancy);

	check_anti_affinity(survey, node, &reasons);
	if (reasons.count)
		qualify_no(survey, node, occupancy, &reasons);
	else
		qualify_yes(survey, node, occupancy, &reasons);
	return reasons;
}

void fit_survey_free(struct fit_survey *survey)
{
	struct domain *domain = survey->domains, *next;

	HASH_CLEAR(hh, survey->domains);
	for (; domain; domain = next) {
		next = domain->hh.next;
		free(domain->label);
		free(domain);
	}
	resources_free(&survey->advertised);
	strings_free(survey->unchecked, survey->unchecked_count);
	strings_free(survey->unread, survey->unread_count);
}
