#include "kube/decode.h"

#include "base/cleanup.h"
#include "base/json.h"
#include "kube/demand.h"
#include "kube/fields.h"
#include "kube/reader.h"

#define MIRROR_ANNOTATION "kubernetes.io/config.mirror"
#define DEFAULT_GRACE_S	  30

/* Enough for an ordinary pod's labels, owners, containers or conditions. */
#define TRIMMED_PART_BYTES 2048

/* clang-format off */
#define STATUS_FIELDS ALL("code"), ALL("reason"), ALL("message"), ALL("details")

#define MOST_MOUNTS 256

static const struct json_field no_fields[] = { { NULL, NULL } };

const struct json_field pod_fields[] = {
	ALL("kind"),
	SOME("metadata", ALL("name"), ALL("namespace"), ALL("uid"), ALL("resourceVersion"),
	     ALL("labels"), ALL("ownerReferences"), ALL("deletionTimestamp"),
	     ALL("deletionGracePeriodSeconds"),
	     SOME("annotations", ALL(MIRROR_ANNOTATION), ALL(INODE_LIMIT_ANNOTATION),
		  ALL(BYTES_LIMIT_ANNOTATION))),
	SOME("spec", ALL("nodeName"), ALL("priority"), ALL("terminationGracePeriodSeconds"),
	     SOME("volumes", ALL("name"), { "ephemeral", no_fields }, ALL("persistentVolumeClaim"),
		  SOME("image", ALL("reference"))),
	     SOME("ephemeralContainers", ALL("image")),
	     POD_SPEC_DEMAND(CONTAINER_FIELDS, SOME("volumeMounts", ALL("name"), ALL("mountPath")))),
	SOME("status", ALL("phase"), ALL("qosClass"), ALL("startTime"), POD_STATUS_DEMAND),
	STATUS_FIELDS,
	{ NULL, NULL },
};

const struct json_field node_fields[] = {
	ALL("kind"),
	SOME("metadata", ALL("name"), ALL("uid"), ALL("resourceVersion"), ALL("labels")),
	SOME("spec", ALL("taints"), ALL("unschedulable")),
	SOME("status", ALL("allocatable"), ALL("addresses"), ALL("daemonEndpoints"),
	     SOME("conditions", ALL("type"), ALL("status"))),
	STATUS_FIELDS,
	{ NULL, NULL },
};
/* clang-format on */

static char *copy_required(struct reader *reader, const json_t *metadata, const char *key)
{
	char *text = read_copy(reader, metadata, key);

	if (!*text)
		reader_fail(reader, metadata, key, "metadata.%s is missing", key);
	return text;
}

/* The server allows a NUL here, and "apps/v1\0" must not pass for the version that it checks. */
static bool has_nul(json_t *owner)
{
	const char *key;
	json_t *value;

	json_object_foreach(owner, key, value)
		if (json_is_string(value) &&
		    strlen(json_string_value(value)) != json_string_length(value))
			return true;
	return false;
}

static struct controller read_controller(struct reader *reader, const json_t *metadata)
{
	json_t *owners = read_objects(reader, metadata, "ownerReferences"), *owner;
	size_t i;

	json_array_foreach(owners, i, owner) {
		if (read_bool(reader, owner, "controller") && !has_nul(owner))
			return (struct controller){
				.api_version = read_copy(reader, owner, "apiVersion"),
				.kind = read_copy(reader, owner, "kind"),
				.name = read_copy(reader, owner, "name"),
				.uid = read_copy(reader, owner, "uid"),
			};
	}
	return (struct controller){ 0 };
}

static void read_pod_metadata(struct reader *reader, const json_t *metadata, const json_t *status,
			      struct pod *pod)
{
	json_t *annotations = read_object(reader, metadata, "annotations");
	const char *hash = read_string(reader, annotations, MIRROR_ANNOTATION);

	pod->name = copy_required(reader, metadata, "name");
	pod->namespace = copy_required(reader, metadata, "namespace");
	pod->uid = copy_required(reader, metadata, "uid");
	pod->resource_version = read_copy(reader, metadata, "resourceVersion");
	pod->controller = read_controller(reader, metadata);
	pod->labels = read_labels(reader, metadata, "labels", &pod->label_count);
	pod->terminating = read_member(metadata, "deletionTimestamp") != NULL;
	if (read_member(annotations, INODE_LIMIT_ANNOTATION))
		pod->inode_limit = read_copy(reader, annotations, INODE_LIMIT_ANNOTATION);
	if (read_member(annotations, BYTES_LIMIT_ANNOTATION))
		pod->bytes_limit = read_copy(reader, annotations, BYTES_LIMIT_ANNOTATION);

	/*
	 * Anyone can create a pod with a mirror's annotations and owner, but not with a status. The
	 * kubelet runs no such pod, and writes a status only to the mirror of a static pod that it
	 * has. The hash is taken from the mirror annotation, which unlike config.hash cannot be
	 * changed later.
	 */
	pod->mirror = *hash && read_member(status, "startTime");
	pod->host_uid = arena_strdup(reader->arena, pod->mirror ? hash : pod->uid);
}

static void read_volumes(struct reader *reader, const json_t *spec, struct pod *pod)
{
	json_t *volumes = read_objects(reader, spec, "volumes"), *volume;
	size_t i;

	json_array_foreach(volumes, i, volume) {
		json_t *source = read_object(reader, volume, "persistentVolumeClaim");

		if (source && !json_is_true(read_member(source, "readOnly")))
			strings_add(reader->arena, &pod->claims,
				    read_string(reader, source, "claimName"));
		if (read_member(volume, "ephemeral"))
			strings_add(reader->arena, &pod->ephemeral_volumes,
				    read_string(reader, volume, "name"));
	}
}

/* The claim behind one of the pod's volumes, or "". */
static const char *claim_behind(const json_t *spec, const char *name)
{
	json_t *volume;
	size_t i;

	json_array_foreach(json_object_get(spec, "volumes"), i, volume)
		if (streq(member_text(volume, "name"), name))
			return member_text(json_object_get(volume, "persistentVolumeClaim"),
					   "claimName");
	return "";
}

static void note_mount(struct pod *pod, const char *written, const char *claim)
{
	size_t length = strlen(written);
	char *path;

	while (length && written[length - 1] == '/')
		length--;
	path = arena_printf(&pod->arena, "%s%.*s", *written == '/' ? "" : "/", (int)length,
			    written);
	for (size_t i = 0; i < pod->claim_mount_count; i++) {
		if (!streq(pod->claim_mounts[i].key, path))
			continue;
		if (!streq(pod->claim_mounts[i].value, claim))
			*pod->claim_mounts[i].value = '\0';
		return;
	}
	*ARENA_APPEND(&pod->arena, pod->claim_mounts, pod->claim_mount_count) =
		(struct label){ path, arena_strdup(&pod->arena, claim) };
}

/* Any past the first few hundred are left out, as each is compared with all before it. */
static void read_claim_mounts(const json_t *spec, struct pod *pod)
{
	static const char *const lists[] = { "containers", "initContainers" };
	json_t *container, *mount;
	size_t i, j, left = pod->claims.count ? MOST_MOUNTS : 0;

	for (size_t list = 0; list < ARRAY_SIZE(lists); list++) {
		json_array_foreach(json_object_get(spec, lists[list]), i, container) {
			json_array_foreach(json_object_get(container, "volumeMounts"), j, mount) {
				if (!left--)
					return;
				note_mount(pod, member_text(mount, "mountPath"),
					   claim_behind(spec, member_text(mount, "name")));
			}
		}
	}
}

static void read_images(struct reader *reader, const json_t *spec, struct pod *pod)
{
	static const char *const lists[] = { "containers", "initContainers", "ephemeralContainers",
					     "volumes" };

	for (size_t list = 0; list < ARRAY_SIZE(lists); list++) {
		json_t *items = read_objects(reader, spec, lists[list]), *item;
		size_t i;

		json_array_foreach(items, i, item) {
			json_t *image = read_member(item, "image"); /* a volume's is an object */
			const char *reference =
				json_string_value(read_member(image, "reference") ?: image);

			if (reference)
				strings_add(reader->arena, &pod->images, reference);
		}
	}
}

static enum qos_class read_qos(struct reader *reader, const json_t *status)
{
	const char *name = read_string(reader, status, "qosClass");

	if (streq(name, "Guaranteed"))
		return QOS_GUARANTEED;
	return streq(name, "Burstable") ? QOS_BURSTABLE : QOS_BEST_EFFORT;
}

int pod_from_json(json_t *json, struct pod *out, struct error *error)
{
	struct pod pod = { 0 };
	struct reader reader = { .arena = &pod.arena, .error = error };
	json_t *metadata = read_object(&reader, json, "metadata");
	json_t *spec = read_object(&reader, json, "spec");
	json_t *status = read_object(&reader, json, "status");
	json_t *disruption = read_condition(&reader, status, "DisruptionTarget");
	AUTO(demand_free) struct demand demand = demand_of_bound_pod(&reader, spec, status);
	int64_t priority = read_integer(&reader, spec, "priority", 0);

	read_pod_metadata(&reader, metadata, status, &pod);
	pod.priority = (int32_t)MAX(MIN(priority, INT32_MAX), INT32_MIN);
	read_volumes(&reader, spec, &pod);
	read_claim_mounts(spec, &pod);
	read_images(&reader, spec, &pod);
	pod.qos = read_qos(&reader, status);
	pod.finished = read_finished(&reader, status);
	pod.disrupted = streq(read_string(&reader, disruption, "status"), "True");
	pod.grace_s = read_integer(&reader, spec, "terminationGracePeriodSeconds", DEFAULT_GRACE_S);
	pod.grace_s = read_integer(&reader, metadata, "deletionGracePeriodSeconds", pod.grace_s);
	pod.requests = requests_of_pod(&pod.arena, &demand);

	if (reader.status < 0)
		pod_free(&pod);
	else
		*out = pod;
	return reader.status;
}

static bool is_large(const json_t *part)
{
	if (json_is_string(part))
		return streq(json_string_value(part), JSON_SPLIT_SHED);
	return json_dumpb(part, NULL, 0, JSON_COMPACT) > TRIMMED_PART_BYTES;
}

int pod_from_trimmed_json(json_t *json, struct pod *out, struct error *error)
{
	bool labels_unknown = is_large(read_member(read_member(json, "metadata"), "labels"));
	const char *section_name, *part_name;
	json_t *section, *part;
	void *next;
	int r;

	json_object_foreach(json, section_name, section)
		json_object_foreach_safe(section, next, part_name, part)
			if (is_large(part))
				json_object_del(section, part_name);
	r = pod_from_json(json, out, error);
	if (r == 0)
		out->labels_unknown = labels_unknown;
	return r;
}

void pod_free(struct pod *pod)
{
	arena_free(&pod->arena);
	*pod = (struct pod){ 0 };
}

static void read_taints(struct reader *reader, const json_t *spec, struct node *node)
{
	json_t *taints = read_objects(reader, spec, "taints"), *json;
	size_t i;

	json_array_foreach(taints, i, json) {
		struct taint *taint = ARENA_APPEND(reader->arena, node->taints, node->taint_count);

		taint->key = read_copy(reader, json, "key");
		taint->value = read_copy(reader, json, "value");
		taint->effect = read_copy(reader, json, "effect");
		taint->json = arena_take(reader->arena, json_dumps(json, JSON_COMPACT));
		if (!taint->json)
			reader_fail(reader, json, NULL, "no memory to keep a taint");
	}
}

static const char *address_of(struct reader *reader, const json_t *status, const char *type)
{
	json_t *addresses = read_objects(reader, status, "addresses"), *entry;
	size_t i;

	json_array_foreach(addresses, i, entry) {
		if (streq(read_string(reader, entry, "type"), type))
			return read_string(reader, entry, "address");
	}
	return NULL;
}

static void read_kubelet(struct reader *reader, const json_t *status, struct node *node)
{
	json_t *daemons = read_object(reader, status, "daemonEndpoints");
	int64_t port =
		read_integer(reader, read_object(reader, daemons, "kubeletEndpoint"), "Port", 0);

	node->address = arena_strdup(reader->arena, address_of(reader, status, "InternalIP")
					?: address_of(reader, status, "ExternalIP") ?: "");
	node->hostname = arena_strdup(reader->arena, address_of(reader, status, "Hostname") ?: "");
	node->kubelet_port = port > 0 && port <= UINT16_MAX ? (uint16_t)port : 0;
}

int node_from_json(json_t *json, struct node *out, struct error *error)
{
	struct node node = { 0 };
	struct reader reader = { .arena = &node.arena, .error = error };
	json_t *metadata = read_object(&reader, json, "metadata");
	json_t *spec = read_object(&reader, json, "spec");
	json_t *status = read_object(&reader, json, "status");
	json_t *ready = read_condition(&reader, status, "Ready");
	AUTO(quantities_free) struct quantities allocatable = { 0 };

	node.name = copy_required(&reader, metadata, "name");
	node.uid = read_copy(&reader, metadata, "uid");
	node.resource_version = read_copy(&reader, metadata, "resourceVersion");
	node.labels = read_labels(&reader, metadata, "labels", &node.label_count);
	read_taints(&reader, spec, &node);
	read_kubelet(&reader, status, &node);
	allocatable = read_quantities(&reader, status, "allocatable");
	node.allocatable = requests_round(&node.arena, &allocatable);
	node.unschedulable = read_bool(&reader, spec, "unschedulable");
	node.not_ready = ready && !streq(read_string(&reader, ready, "status"), "True");
	node.unreachable = streq(read_string(&reader, ready, "status"), "Unknown");

	if (reader.status < 0)
		node_free(&node);
	else
		*out = node;
	return reader.status;
}

void node_free(struct node *node)
{
	arena_free(&node->arena);
	*node = (struct node){ 0 };
}
