#include "fit/validate.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

#define MAX_UNKNOWN_KEYS 32
#define AFFINITY_KEYS	 " " REQUIRED_TERMS " preferredDuringSchedulingIgnoredDuringExecution "

/* Every list of words here has a space on both sides of each. */
struct spec_shape {
	const char *name;
	const char *keys;
	struct {
		const char *key;
		const struct spec_shape *shape; /* of the value, or of each item in it */
		const char *choices;		/* for a string. With neither, its keys are free */
	} members[6];
	void (*check)(struct reader *reader, json_t *json);
};

static void check_resources(struct reader *reader, json_t *resources);
static void check_toleration(struct reader *reader, json_t *toleration);

static const struct spec_shape expression_shape = {
	.name = "a requirement",
	.keys = " key operator values ",
	.members = { { "operator", .choices = " In NotIn Exists DoesNotExist Gt Lt " } },
};

static const struct spec_shape field_shape = {
	.name = "a requirement",
	.keys = " key operator values ",
	.members = { { "operator", .choices = " In NotIn " } },
};

static const struct spec_shape term_shape = {
	.name = "a node selector term",
	.keys = " matchExpressions matchFields ",
	.members = { { "matchExpressions", .shape = &expression_shape },
		     { "matchFields", .shape = &field_shape } },
};

static const struct spec_shape required_shape = {
	.name = "a required node affinity",
	.keys = " nodeSelectorTerms ",
	.members = { { "nodeSelectorTerms", .shape = &term_shape } },
};

static const struct spec_shape node_affinity_shape = {
	.name = "nodeAffinity",
	.keys = AFFINITY_KEYS,
	.members = { { REQUIRED_TERMS, .shape = &required_shape } },
};

static const struct spec_shape pod_affinity_shape = {
	.name = "an affinity to pods",
	.keys = AFFINITY_KEYS,
};

static const struct spec_shape affinity_shape = {
	.name = "affinity",
	.keys = " nodeAffinity podAffinity podAntiAffinity ",
	.members = { { "nodeAffinity", .shape = &node_affinity_shape },
		     { "podAffinity", .shape = &pod_affinity_shape },
		     { "podAntiAffinity", .shape = &pod_affinity_shape } },
};

static const struct spec_shape toleration_shape = {
	.name = "a toleration",
	.keys = " key operator value effect tolerationSeconds ",
	.members = { { "operator", .choices = " Equal Exists Gt Lt " },
		     { "effect", .choices = " NoSchedule PreferNoSchedule NoExecute " } },
	.check = check_toleration,
};

static const struct spec_shape resources_shape = {
	.name = "resources",
	.keys = " requests limits claims ",
	.members = { { .key = "requests" }, { .key = "limits" } },
	.check = check_resources,
};

static const struct spec_shape port_shape = {
	.name = "a port",
	.keys = " name hostPort containerPort protocol hostIP ",
	.members = { { "protocol", .choices = " TCP UDP SCTP " } },
};

static const struct spec_shape container_shape = {
	.name = "a container",
	.keys = " args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports"
		" readinessProbe resizePolicy resources restartPolicy restartPolicyRules"
		" securityContext startupProbe stdin stdinOnce terminationMessagePath"
		" terminationMessagePolicy tty volumeDevices volumeMounts workingDir ",
	.members = { { "resources", .shape = &resources_shape },
		     { "ports", .shape = &port_shape },
		     { "restartPolicy", .choices = " Always OnFailure Never " } },
};

static const struct spec_shape pod_shape = {
	.name = "a pod's spec",
	.keys = " activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig"
		" dnsPolicy enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork"
		" hostPID hostUsers hostname hostnameOverride imagePullSecrets initContainers"
		" nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName"
		" readinessGates resourceClaims resources restartPolicy runtimeClassName"
		" schedulerName schedulingGates securityContext serviceAccount serviceAccountName"
		" setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds"
		" tolerations topologySpreadConstraints volumes ",
	.members = { { "containers", .shape = &container_shape },
		     { "initContainers", .shape = &container_shape },
		     { "resources", .shape = &resources_shape },
		     { "tolerations", .shape = &toleration_shape },
		     { "affinity", .shape = &affinity_shape },
		     { .key = "nodeSelector" } },
};

/* These decide placement. One that is found at the wrong level was wrongly indented. */
static const char placement_keys[] =
	" affinity containers cpu hostNetwork hostPort initContainers limits matchExpressions"
	" matchFields memory nodeAffinity nodeName nodeSelector nodeSelectorTerms requests"
	" " REQUIRED_TERMS " resources tolerations ";

static bool listed(const char *words, const char *word)
{
	AUTO(free_memory) char *spaced = xasprintf(" %s ", word);

	return !strchr(word, ' ') && strstr(words, spaced);
}

/* The one of `words` that `word` is probably a typo of, to be freed; or NULL. */
static char *nearest(const char *words, const char *word)
{
	size_t best_distance = strlen(word) > 4 ? 3 : 2;
	char *best = NULL;

	if (strlen(word) > 64)
		return NULL;
	for (const char *at = words + 1; *at; at += strcspn(at, " ") + 1) {
		AUTO(free_memory) char *other = xstrndup(at, strcspn(at, " "));
		size_t distance = strcasecmp(word, other) ? text_distance(word, other) : 0;

		if (distance < best_distance) {
			best_distance = distance;
			free(best);
			best = TAKE(other);
		}
	}
	return best;
}

static void check_resource_names(struct reader *reader, json_t *list)
{
	const char *name;
	json_t *value;

	json_object_foreach(list, name, value)
		if (!listed(" cpu memory ephemeral-storage ", name) &&
		    !skip_prefix(name, "hugepages-") && !strchr(name, '/'))
			reader_fail(
				reader, list, name,
				"\"%.64s\" is not a resource; use cpu, memory, ephemeral-storage, "
				"hugepages-SIZE or DOMAIN/NAME",
				name);
}

static void check_resources(struct reader *reader, json_t *resources)
{
	AUTO(quantities_free) struct quantities requests = { 0 };
	AUTO(quantities_free) struct quantities limits = { 0 };

	check_resource_names(reader, read_object(reader, resources, "requests"));
	check_resource_names(reader, read_object(reader, resources, "limits"));
	requests = read_quantities(reader, resources, "requests");
	limits = read_quantities(reader, resources, "limits");
	for (size_t i = 0; i < requests.count; i++) {
		const char *name = requests.items[i].name;
		const struct quantity *limit = quantities_find(&limits, name);

		if (limit && requests.items[i].value.nanos > limit->nanos)
			reader_fail(reader, read_member(resources, "requests"), name,
				    "the request for %.100s is above its limit", name);
	}
}

static void check_toleration(struct reader *reader, json_t *toleration)
{
	bool exists = streq(read_string(reader, toleration, "operator"), "Exists");

	if (!exists && !*read_string(reader, toleration, "key"))
		reader_fail(reader, toleration, NULL,
			    "a toleration with no key needs \"operator: Exists\"");
	if (exists && *read_string(reader, toleration, "value"))
		reader_fail(reader, toleration, "value", "\"operator: Exists\" takes no value");
}

/* Charts leave such keys behind where a value is not set. They constrain nothing. */
static bool pass_over_empty(struct reader *reader, const json_t *json, const char *key)
{
	const json_t *value = read_member(json, key);
	bool empty = !value || (json_is_object(value) && !json_object_size(value)) ||
		     (json_is_array(value) && !json_array_size(value));

	/* In braces, "cpu:2" reads as a key with no value. */
	if (!empty || strpbrk(key, " :="))
		return false;
	reader_warn(reader, json, key,
		    "%.64s does not belong here; it is empty, and is passed over", key);
	return true;
}

static void check_key(struct reader *reader, const json_t *json, const char *key,
		      const struct spec_shape *shape, struct incoming_pod *pod)
{
	AUTO(free_memory) char *meant = NULL;

	if (reader->status < 0 || listed(shape->keys, key) || pass_over_empty(reader, json, key))
		return;
	meant = nearest(shape->keys, key);
	if (listed(placement_keys, key))
		reader_fail(reader, json, key, "%s does not belong in %s; check its indentation",
			    key, shape->name);
	else if (meant)
		reader_fail(reader, json, key, "%s has no field \"%s\"; did you mean \"%s\"?",
			    shape->name, key, meant);
	else if (pod->unchecked.count >= MAX_UNKNOWN_KEYS || strpbrk(key, " :=") || !*key)
		reader_fail(reader, json, key, "%s has no field \"%.64s\"", shape->name, key);
	else
		pod_note_unchecked(reader, pod, key);
}

static void check_choice(struct reader *reader, const json_t *json, const char *key,
			 const char *choices)
{
	const char *word = read_string(reader, json, key);

	if (*word && !listed(choices, word))
		reader_fail(reader, json, key, "%s cannot be \"%.64s\"; use one of:%.*s", key, word,
			    (int)strlen(choices) - 1, choices);
}

/* `kubectl apply` drops a member with no value, and so do we. `kubectl create` makes it 0 or "". */
static void check_entries(struct reader *reader, json_t *json, const char *key,
			  struct incoming_pod *pod)
{
	const char *name;
	json_t *value;

	json_object_foreach(read_member(json, key), name, value) {
		if (!json_is_null(value))
			continue;
		if (strpbrk(name, " :="))
			reader_fail(reader, read_member(json, key), name,
				    "\"%.64s\" has no value; write KEY: VALUE, with the space",
				    name);
		reader_warn(reader, read_member(json, key), name,
			    "%.100s has no value, and is left out as by kubectl apply", name);
		pod_note_unchecked(reader, pod, "keys with no value");
	}
}

/* A value of the wrong type passes here, and is refused where it is read. */
static void check_shape(struct reader *reader, json_t *json, const struct spec_shape *shape,
			struct incoming_pod *pod)
{
	const char *key;
	json_t *value;
	size_t i;

	json_array_foreach(json, i, value)
		check_shape(reader, value, shape, pod);
	if (!json_is_object(json))
		return;
	json_object_foreach(json, key, value)
		check_key(reader, json, key, shape, pod);
	for (i = 0; i < ARRAY_SIZE(shape->members) && shape->members[i].key; i++) {
		key = shape->members[i].key;
		if (shape->members[i].shape)
			check_shape(reader, read_member(json, key), shape->members[i].shape, pod);
		else if (shape->members[i].choices)
			check_choice(reader, json, key, shape->members[i].choices);
		else
			check_entries(reader, json, key, pod);
	}
	if (shape->check)
		shape->check(reader, json);
}

void validate_pod_spec(struct reader *reader, json_t *spec, struct incoming_pod *pod)
{
	check_shape(reader, spec, &pod_shape, pod);
}

void validate_wrapper(struct reader *reader, json_t *wrapper)
{
	const char *key;
	json_t *value;

	json_object_foreach(wrapper, key, value)
		if (listed(placement_keys, key) && !pass_over_empty(reader, wrapper, key))
			reader_fail(reader, wrapper, key,
				    "%s is outside the pod's spec; check its indentation", key);
}
