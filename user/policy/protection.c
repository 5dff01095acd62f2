#include "policy/protection.h"

#include <errno.h>

#include "base/quantity.h"

/*
 * Steps through a list that commas or spaces divide. Returns the next item's length; 0 at the end.
 */
static size_t list_next(const char **rest, const char **item)
{
	size_t length;

	if (!*rest)
		return 0;
	*item = *rest + strspn(*rest, ", ");
	length = strcspn(*item, ", ");
	*rest = *item + length;
	return length;
}

static bool span_is(const char *span, size_t length, const char *text)
{
	return strncmp(span, text, length) == 0 && text[length] == '\0';
}

static bool namespace_is_listed(const char *list, const struct pod *pod)
{
	const char *item;
	size_t length;

	while ((length = list_next(&list, &item)))
		if (span_is(item, length, pod->namespace))
			return true;
	return false;
}

bool namespace_is_enforced(const struct eviction_config *config, const struct pod *pod)
{
	return !config->enforce_namespaces ||
	       (pod && namespace_is_listed(config->enforce_namespaces, pod));
}

bool pod_is_enforced(const struct eviction_config *config, const struct pod *pod)
{
	return !config->observes && namespace_is_enforced(config, pod);
}

bool enforces_nowhere(const struct eviction_config *config)
{
	const char *list = config->enforce_namespaces, *item;

	return list && !list_next(&list, &item);
}

static bool label_is_listed(const char *list, const struct pod *pod)
{
	const char *item;
	size_t length;

	while ((length = list_next(&list, &item))) {
		size_t key = strcspn(item, "=, ");

		if (pod->labels_unknown)
			return true;
		for (size_t i = 0; i < pod->label_count; i++)
			if (span_is(item, key, pod->labels[i].key) &&
			    (key == length ||
			     span_is(item + key + 1, length - key - 1, pod->labels[i].value)))
				return true;
	}
	return false;
}

bool pod_grows_on_purpose(const struct eviction_config *config, const struct pod *pod)
{
	return pod && label_is_listed(config->protect_label, pod);
}

/*
 * A false claim on apps/v1 does not last: the garbage collector deletes a pod whose owner does not
 * exist, and a DaemonSet disowns or deletes a stranger. Under another version nothing checks it.
 */
bool pod_is_of_daemonset(const struct pod *pod)
{
	const struct controller *owner = &pod->controller;

	return owner->kind && streq(owner->kind, "DaemonSet") &&
	       streq(owner->api_version, "apps/v1");
}

/* A DaemonSet's pod is back at once, so evicting it does not even stop what it writes elsewhere. */
bool eviction_stops_writer(const struct eviction_config *config, const struct holder *holder)
{
	return config->evict_writers && holder->running && !holder->pod->finished &&
	       !pod_is_of_daemonset(holder->pod);
}

enum obstacle pod_protection(const struct eviction_config *config, const struct holder *holder)
{
	const struct pod *pod = holder->pod;

	if (holder->is_self)
		return OBSTACLE_SELF;
	if (!pod)
		return OBSTACLE_NONE;
	if (pod->mirror)
		return OBSTACLE_STATIC;
	if (pod_is_of_daemonset(pod) && !config->evict_daemonsets)
		return OBSTACLE_DAEMONSET;
	if (pod->priority >= config->protect_priority)
		return OBSTACLE_PRIORITY;
	if (namespace_is_listed(config->protect_namespaces, pod))
		return OBSTACLE_NAMESPACE;
	return pod_grows_on_purpose(config, pod) ? OBSTACLE_LABEL : OBSTACLE_NONE;
}

int limit_parse(const char *text, enum fs_resource resource, uint64_t *out, struct error *error)
{
	struct quantity limit;

	if (quantity_check_count(text, error) < 0)
		return -EINVAL;
	if (quantity_parse(text, &limit) < 0 || limit.nanos <= 0)
		return error_set(error, -EINVAL,
				 "\"%.80s\" is not a number of %s above zero; write it like %s",
				 text, fs_resource_name(resource),
				 resource == FS_INODES ? "50000 or 100k" : "500Mi or 1.5Gi");
	*out = (uint64_t)quantity_whole(limit);
	return 0;
}

const char *limit_annotation(enum fs_resource resource)
{
	return resource == FS_INODES ? INODE_LIMIT_ANNOTATION : BYTES_LIMIT_ANNOTATION;
}

const char *pod_limit_text(const struct pod *pod, enum fs_resource resource)
{
	return resource == FS_INODES ? pod->inode_limit : pod->bytes_limit;
}

static bool is_lower(uint64_t limit, uint64_t other)
{
	return limit && (!other || limit < other);
}

/* 0 if it has no annotation, or one that is not valid. */
static uint64_t pod_own_limit(const struct pod *pod, enum fs_resource resource)
{
	const char *text = pod_limit_text(pod, resource);
	struct error ignored;
	uint64_t own = 0;

	return text && limit_parse(text, resource, &own, &ignored) == 0 ? own : 0;
}

struct limit pod_limit(const struct eviction_config *config, const struct holder *holder,
		       enum fs_resource resource)
{
	uint64_t own, shared = holder->namespace ? holder->namespace->limit[resource] : 0;
	struct limit limit = { config->pod_limit[resource], .source = LIMIT_OF_FLAG };

	if (!holder->pod)
		return (struct limit){ 0 };
	own = pod_own_limit(holder->pod, resource);
	if (is_lower(own, limit.amount))
		limit = (struct limit){ own, .source = LIMIT_OF_POD };
	limit.without_namespace = limit.amount;
	if (is_lower(shared, limit.amount))
		limit = (struct limit){ shared, LIMIT_OF_NAMESPACE, limit.amount };
	return limit;
}

static struct limit quota_of(const struct eviction_config *config, const struct snapshot *snapshot,
			     const struct holder *holder)
{
	struct limit limit;

	if (holder->kind != HOLDER_POD || holder->is_self)
		return (struct limit){ 0 };
	/* A new agent goes on with the last one's until it knows the pod and its Namespace. */
	if (!holder->pod)
		return (struct limit){ .amount = snapshot->clustered
							 ? holder->quota
							 : config->pod_limit[FS_INODES] };
	if (pod_grows_on_purpose(config, holder->pod))
		return (struct limit){ pod_own_limit(holder->pod, FS_INODES),
				       .source = LIMIT_OF_POD };
	limit = pod_limit(config, holder, FS_INODES);
	if (holder->namespace && holder->namespace->pending && holder->quota &&
	    holder->quota < (limit.amount ?: UINT64_MAX))
		return (struct limit){ holder->quota, LIMIT_OF_NAMESPACE, limit.amount };
	return limit;
}

struct limit limit_in_force(const struct eviction_config *config, const struct snapshot *snapshot,
			    const struct holder *holder, enum fs_resource resource)
{
	return limit_is_quota(snapshot, resource) ? quota_of(config, snapshot, holder)
						  : pod_limit(config, holder, resource);
}

const char *limit_source_phrase(enum limit_source source, enum fs_resource resource)
{
	if (source == LIMIT_OF_FLAG)
		return resource == FS_INODES ? "--pod-inode-limit" : "--pod-bytes-limit";
	return source == LIMIT_OF_NAMESPACE ? "its Namespace" : "its own annotation";
}
