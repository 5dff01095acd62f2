#include "fit/incoming_pod.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "kube/demand.h"
#include "policy/resource_math.h"

static void add_toleration(struct incoming_pod *pod, const char *key, const char *how,
			   const char *value, const char *effect)
{
	*APPEND(pod->tolerations, pod->toleration_count) =
		(struct toleration){ xstrdup(key), xstrdup(how), xstrdup(value), xstrdup(effect) };
}

/* An empty key or effect stands for all. */
static bool applies_to(const struct toleration *toleration, const char *key, const char *effect)
{
	return (!*toleration->key || streq(toleration->key, key)) &&
	       (!*toleration->effect || streq(toleration->effect, effect));
}

bool incoming_pod_tolerates(const struct incoming_pod *pod, const char *key, const char *value,
			    const char *effect)
{
	for (size_t i = 0; i < pod->toleration_count; i++) {
		const struct toleration *own = &pod->tolerations[i];
		bool equal = (!*own->op || streq(own->op, "Equal")) && streq(own->value, value);

		/* Gt and Lt match nothing, as in a cluster with their feature gate off. */
		if (applies_to(own, key, effect) && (equal || streq(own->op, "Exists")))
			return true;
	}
	return false;
}

/* Admission lets every pod stay a while on a failed node, unless it has a rule of its own. */
static void tolerate_failure(struct incoming_pod *pod, const char *key)
{
	for (size_t i = 0; i < pod->toleration_count; i++)
		if (applies_to(&pod->tolerations[i], key, "NoExecute"))
			return;
	add_toleration(pod, key, "Exists", "", "NoExecute");
}

/* What the DaemonSet controller adds to its template. */
static void tolerate_as_daemon(struct incoming_pod *pod, bool host_network)
{
	add_toleration(pod, TAINT_NOT_READY, "Exists", "", "NoExecute");
	add_toleration(pod, TAINT_UNREACHABLE, "Exists", "", "NoExecute");
	add_toleration(pod, TAINT_UNSCHEDULABLE, "Exists", "", "NoSchedule");
	add_toleration(pod, TAINT_DISK_PRESSURE, "Exists", "", "NoSchedule");
	add_toleration(pod, TAINT_MEMORY_PRESSURE, "Exists", "", "NoSchedule");
	add_toleration(pod, TAINT_PID_PRESSURE, "Exists", "", "NoSchedule");
	if (host_network)
		add_toleration(pod, TAINT_NO_NETWORK, "Exists", "", "NoSchedule");
}

static void read_tolerations(struct reader *reader, const json_t *spec, struct incoming_pod *pod)
{
	json_t *list = read_objects(reader, spec, "tolerations"), *json;
	size_t i;

	json_array_foreach(list, i, json)
		add_toleration(pod, read_string(reader, json, "key"),
			       read_string(reader, json, "operator"),
			       read_string(reader, json, "value"),
			       read_string(reader, json, "effect"));
	if (pod->daemon)
		tolerate_as_daemon(pod, read_bool(reader, spec, "hostNetwork"));
	tolerate_failure(pod, TAINT_NOT_READY);
	tolerate_failure(pod, TAINT_UNREACHABLE);
}

static void read_node_affinity(struct reader *reader, const json_t *spec, struct incoming_pod *pod)
{
	json_t *affinity =
		read_object(reader, read_object(reader, spec, "affinity"), "nodeAffinity");
	json_t *required = read_object(reader, affinity, REQUIRED_TERMS);
	json_t *terms = read_objects(reader, required, "nodeSelectorTerms"), *json;
	size_t i;

	if (required && !json_array_size(terms))
		reader_fail(reader, affinity, REQUIRED_TERMS,
			    "nodeSelectorTerms needs at least one term");
	json_array_foreach(terms, i, json) {
		struct selector *term = APPEND(pod->terms, pod->term_count);

		selector_read_requirements(reader, json, false, term);
		selector_read_requirements(reader, json, true, term);
	}
}

void incoming_pod_note_unchecked(struct incoming_pod *pod, const char *field)
{
	strings_add_once(&pod->unchecked, &pod->unchecked_count, field);
}

/* These are bound to a zone or a node, or count against a node's limit of attached disks. */
static void note_volumes(struct reader *reader, const json_t *spec, struct incoming_pod *pod)
{
	static const char *const fields[] = {
		"volumes.persistentVolumeClaim",
		"volumes.ephemeral",
		"volumes.awsElasticBlockStore",
		"volumes.azureDisk",
		"volumes.cinder",
		"volumes.gcePersistentDisk",
		"volumes.iscsi",
		"volumes.portworxVolume",
		"volumes.rbd",
		"volumes.vsphereVolume",
	};
	json_t *volumes = read_objects(reader, spec, "volumes"), *volume;
	size_t i;

	json_array_foreach(volumes, i, volume)
		for (size_t j = 0; j < ARRAY_SIZE(fields); j++)
			if (read_member(volume, skip_prefix(fields[j], "volumes.")))
				incoming_pod_note_unchecked(pod, fields[j]);
}

/* The scheduler ignores these, and a kubelet whose host does not allow them fails the pod. */
static void note_security(struct reader *reader, const json_t *json, struct incoming_pod *pod)
{
	json_t *context = read_object(reader, json, "securityContext");
	const char *profile =
		read_string(reader, read_object(reader, context, "appArmorProfile"), "type");

	if (json_array_size(read_array(reader, context, "sysctls")))
		incoming_pod_note_unchecked(pod, "securityContext.sysctls");
	if (*profile && !streq(profile, "Unconfined"))
		incoming_pod_note_unchecked(pod, "securityContext.appArmorProfile");
}

static void note_unchecked(struct reader *reader, const json_t *spec, struct incoming_pod *pod)
{
	json_t *affinity = read_object(reader, spec, "affinity");
	json_t *spreads = read_objects(reader, spec, "topologySpreadConstraints"), *spread,
	       *container;
	const char *scheduler = read_string(reader, spec, "schedulerName");
	size_t i;

	if (json_array_size(read_array(reader, read_object(reader, affinity, "podAffinity"),
				       REQUIRED_TERMS)))
		incoming_pod_note_unchecked(pod, "affinity.podAffinity");
	if (json_array_size(read_array(reader, read_object(reader, affinity, "podAntiAffinity"),
				       REQUIRED_TERMS)))
		incoming_pod_note_unchecked(pod, "affinity.podAntiAffinity");
	json_array_foreach(spreads, i, spread)
		if (!streq(read_string(reader, spread, "whenUnsatisfiable"), "ScheduleAnyway"))
			incoming_pod_note_unchecked(pod, "topologySpreadConstraints");
	note_volumes(reader, spec, pod);
	note_security(reader, spec, pod);
	json_array_foreach(read_member(spec, "initContainers"), i, container)
		note_security(reader, container, pod);
	json_array_foreach(read_member(spec, "containers"), i, container)
		note_security(reader, container, pod);
	/* They need a feature gate that cannot be seen from here. */
	for (i = 0; i < pod->toleration_count; i++)
		if (streq(pod->tolerations[i].op, "Gt") || streq(pod->tolerations[i].op, "Lt"))
			incoming_pod_note_unchecked(pod, "tolerations with Gt or Lt");
	if (json_array_size(read_array(reader, spec, "resourceClaims")))
		incoming_pod_note_unchecked(pod, "resourceClaims");
	if (json_array_size(read_array(reader, spec, "schedulingGates")))
		incoming_pod_note_unchecked(pod, "schedulingGates");
	if (*read_string(reader, spec, "runtimeClassName"))
		incoming_pod_note_unchecked(pod, "runtimeClassName");
	if (pod->has_priority_class)
		incoming_pod_note_unchecked(pod, "priorityClassName");
	if (*scheduler && !streq(scheduler, "default-scheduler"))
		incoming_pod_note_unchecked(pod, "schedulerName");
}

void incoming_pod_read(struct reader *reader, const char *kind, const json_t *spec,
		       struct incoming_pod *pod)
{
	AUTO(demand_free) struct demand demand = demand_of_new_pod(reader, spec);

	pod->requests = requests_of_pod(&demand);
	pod->node_name = xstrdup(read_string(reader, spec, "nodeName"));
	pod->os = xstrdup(read_string(reader, read_object(reader, spec, "os"), "name"));
	pod->daemon = streq(kind, "DaemonSet");
	pod->has_priority_class = *read_string(reader, spec, "priorityClassName");
	pod->selector = read_labels(reader, spec, "nodeSelector", &pod->selector_count);
	host_ports_read(reader, spec, &pod->ports);
	read_tolerations(reader, spec, pod);
	read_node_affinity(reader, spec, pod);
	note_unchecked(reader, spec, pod);
}

enum match incoming_pod_matches(const struct incoming_pod *pod, const struct selector *selector)
{
	enum match match = MATCH_YES;

	for (size_t i = 0; i < selector->count; i++) {
		const struct requirement *requirement = &selector->requirements[i];
		const char *value = label_value(pod->labels, pod->label_count, requirement->key);
		const char *const *added = pod->kind->added_labels;

		while (*added && !streq(*added, requirement->key))
			added++;
		if (*added)
			match = MATCH_MAYBE;
		else if (!requirement_matches(requirement, value))
			return MATCH_NO;
	}
	return match;
}

void incoming_pod_free(struct incoming_pod *pod)
{
	for (size_t i = 0; i < pod->toleration_count; i++) {
		free(pod->tolerations[i].key);
		free(pod->tolerations[i].op);
		free(pod->tolerations[i].value);
		free(pod->tolerations[i].effect);
	}
	free(pod->tolerations);
	for (size_t i = 0; i < pod->term_count; i++)
		selector_free(&pod->terms[i]);
	free(pod->terms);
	free(pod->title);
	free(pod->namespace);
	labels_free(pod->labels, pod->label_count);
	free(pod->node_name);
	free(pod->os);
	resources_free(&pod->requests);
	host_ports_free(&pod->ports);
	labels_free(pod->selector, pod->selector_count);
	strings_free(pod->unchecked, pod->unchecked_count);
	*pod = (struct incoming_pod){ 0 };
}
