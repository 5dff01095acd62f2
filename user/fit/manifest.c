#include "fit/manifest.h"

#include <errno.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "fit/admission.h"
#include "fit/validate.h"

#define MANIFEST_MAX_PODS 1000

/* The group of a custom resource has a dot. Its kind may be a built-in name, like Volcano's Job. */
static bool is_custom(const json_t *object)
{
	return strchr(member_text(object, "apiVersion"), '.');
}

/* In any letter case, so that a "pod" is refused and not passed over. */
static const struct workload_kind *find_workload(const json_t *object, const char *kind)
{
	const struct workload_kind *workload;

	for (workload = workload_kinds; workload->name; workload++)
		if (!is_custom(object) && strcasecmp(kind, workload->name) == 0)
			return workload;
	for (const char *const *key = workload->path; *key; key++)
		object = read_member(object, *key);
	return read_member(object, "containers") ? workload : NULL;
}

static json_t *find_pod_spec(struct reader *reader, json_t *json, const struct incoming_pod *pod)
{
	for (const char *const *key = pod->kind->path; *key; key++) {
		json_t *parent = json;

		if (pod->kind->name)
			validate_wrapper(reader, parent);
		json = read_object(reader, parent, *key);
		if (!json) {
			reader_fail(reader, parent, *key, "%s has no %s here", pod->title, *key);
			return NULL;
		}
	}
	return json;
}

static char *read_title(struct reader *reader, const json_t *object, const char *kind)
{
	json_t *metadata = read_object(reader, object, "metadata");
	AUTO(free_memory) char *name = yaml_to_text(read_member(metadata, "name"));

	if (!name)
		name = yaml_to_text(read_member(metadata, "generateName"));
	return arena_printf(reader->arena, "%.64s%s%.253s", kind, name ? "/" : "", name ?: "");
}

/* The namespace is the workload's, and the labels are those beside the pod's spec. */
static void read_metadata(struct reader *reader, const json_t *object, struct incoming_pod *pod)
{
	const json_t *template = object;

	for (const char *const *key = pod->kind->path; key[1]; key++)
		template = read_member(template, *key);
	pod->namespace =
		arena_take(reader->arena,
			   yaml_to_text(read_member(read_member(object, "metadata"), "namespace")))
			?: "";
	pod->labels = read_labels(reader, read_object(reader, template, "metadata"), "labels",
				  &pod->label_count);
}

static bool has_containers(json_t *json)
{
	const char *key;
	json_t *value;
	size_t i;

	json_array_foreach(json, i, value)
		if (has_containers(value))
			return true;
	json_object_foreach(json, key, value)
		if ((streq(key, "containers") && json_array_size(value)) || has_containers(value))
			return true;
	return false;
}

/* An object that is no workload. It is applied with them, so the cluster does not show it yet. */
static void read_other(struct reader *reader, json_t *object, const char *kind,
		       struct manifest *manifest)
{
	json_t *metadata = read_member(object, "metadata");

	manifest->has_limit_range |= streq(kind, "LimitRange");
	if (streq(kind, "Namespace")) {
		manifest->labels_namespace |= json_object_size(read_member(metadata, "labels")) > 0;
		manifest->annotates_namespace |= namespace_sets_placement(reader, metadata);
	}
	if (has_containers(object))
		reader_warn(reader, object, "kind",
			    "this %.64s has containers, but not in spec.template.spec, "
			    "and is passed over",
			    kind);
}

static void note_others(struct reader *reader, const struct manifest *manifest,
			struct incoming_pod *pod)
{
	if (manifest->has_limit_range)
		pod_note_unchecked(reader, pod, "LimitRange");
	if (manifest->annotates_namespace)
		pod_note_unchecked(reader, pod, UNCHECKED_ANNOTATIONS);
	pod->namespace_relabeled = manifest->labels_namespace;
}

static void read_workload(struct reader *reader, json_t *object, const char *kind,
			  struct manifest *manifest)
{
	const struct workload_kind *workload = find_workload(object, kind);
	struct incoming_pod *pod;
	json_t *spec;

	if (!workload) {
		read_other(reader, object, kind, manifest);
		return;
	}
	if (workload->name && !streq(kind, workload->name))
		reader_fail(reader, object, "kind", "there is no kind \"%s\"; did you mean \"%s\"?",
			    kind, workload->name);
	if (!workload->name && read_member(object, "apiVersion") && !is_custom(object))
		reader_fail(reader, object, "kind", "%.64s has no kind \"%.64s\"",
			    member_text(object, "apiVersion"), kind);
	if (manifest->count == MANIFEST_MAX_PODS) {
		reader_fail(reader, object, NULL, "more than %d workloads", MANIFEST_MAX_PODS);
		return;
	}
	pod = ARENA_APPEND(reader->arena, manifest->pods, manifest->count);
	pod->kind = workload;
	pod->title = read_title(reader, object, kind);
	spec = find_pod_spec(reader, object, pod);
	validate_pod_spec(reader, spec, pod);
	if (!json_array_size(read_objects(reader, spec, "containers")))
		reader_fail(reader, spec, "containers", "%s has no containers", pod->title);
	if (reader->status < 0)
		return;
	read_metadata(reader, object, pod);
	incoming_pod_read(reader, kind, spec, pod);
	if (json_array_size(read_member(read_member(object, "spec"), "volumeClaimTemplates")))
		pod_note_unchecked(reader, pod, "volumeClaimTemplates");
	if (!workload->name)
		pod_note_unchecked(reader, pod, "what its controller adds");
}

/* Text before the first "---", such as the Pulled: and Digest: lines of `helm template`. */
static bool is_preamble(json_t *document)
{
	const char *key;
	json_t *value;

	json_object_foreach(document, key, value)
		if (strcasecmp(key, "kind") == 0 || strcasecmp(key, "apiVersion") == 0 ||
		    json_is_object(value) || json_is_array(value))
			return false;
	return !json_is_array(document);
}

/* `implied` is the kind of an item that names none, such as Pod in a PodList. */
static void read_objects_in(struct reader *reader, const json_t *array, size_t first,
			    const char *implied, struct manifest *manifest)
{
	for (size_t i = first; i < json_array_size(array) && reader->status == 0; i++) {
		json_t *object = json_array_get(array, i);
		const char *own = read_string(reader, object, "kind");
		const char *kind = *own ? own : implied;
		size_t stem = strlen(kind) - MIN(strlen(kind), strlen("List"));

		if (json_is_array(object)) {
			read_objects_in(reader, object, 0, implied, manifest);
		} else if (!*kind && !json_is_null(object) && reader->status == 0) {
			reader->status = yaml_error(
				reader->file, yaml_item_line(reader->file, array, i), reader->error,
				"not a Kubernetes object: it has no \"kind\"");
		} else if (streq(kind + stem, "List")) {
			AUTO(free_memory) char *item_kind = xstrndup(kind, stem);

			read_objects_in(reader, read_array(reader, object, "items"), 0, item_kind,
					manifest);
		} else if (json_is_object(object)) {
			read_workload(reader, object, kind, manifest);
		}
	}
}

/* Returns the file's first object, or NULL if it has none. */
static json_t *read_file(struct reader *reader, struct manifest *manifest)
{
	json_t *documents = yaml_file_documents(reader->file);
	size_t skipped =
		json_array_size(documents) > 1 && is_preamble(json_array_get(documents, 0));

	read_objects_in(reader, documents, skipped, "", manifest);
	return json_array_get(documents, skipped);
}

int manifest_from_files(const struct yaml_file *const *files, size_t count, struct manifest *out,
			struct error *error)
{
	struct manifest manifest = { 0 };
	struct reader reader = { .warnings = &manifest.warnings,
				 .arena = &manifest.arena,
				 .error = error };
	json_t *first = NULL;

	for (size_t i = 0; i < count; i++) {
		reader.file = files[i];
		first = read_file(&reader, &manifest);
	}
	if (!manifest.count && !first && reader.status == 0)
		reader.status = yaml_error(reader.file, 1, error,
					   "empty; expected a Pod, or a workload such as a Job");
	if (!manifest.count)
		reader_fail(&reader, first, "kind",
			    "no Pod or workload with a pod template; the first kind is \"%.64s\"",
			    read_string(&reader, first, "kind"));
	for (size_t i = 0; i < manifest.count; i++)
		note_others(&reader, &manifest, &manifest.pods[i]);
	if (reader.status < 0)
		manifest_free(&manifest);
	else
		*out = manifest;
	return reader.status;
}

int manifest_load(const char *paths, bool stdin_taken, struct manifest *out, struct error *error)
{
	AUTO(free_memory) char *list = xstrdup(paths);
	AUTO(free_memory) struct yaml_file **files = NULL;
	const char *separators = access(list, F_OK) == 0 ? "" : ",";
	size_t count = 0;
	int r = 0;

	for (char *rest = list, *path; r == 0 && (path = strsep(&rest, separators));)
		if (stdin_taken && streq(path, "-"))
			r = error_set(
				error, -EINVAL,
				"-f and --from cannot both read standard input; give one a file");
		else
			r = yaml_file_read(path, YAML_KUBECTL, APPEND(files, count), error);
	if (r == 0)
		r = manifest_from_files((const struct yaml_file *const *)files, count, out, error);
	for (size_t i = 0; i < count; i++)
		yaml_file_free(&files[i]);
	return r;
}

void manifest_free(struct manifest *manifest)
{
	arena_free(&manifest->arena);
}
