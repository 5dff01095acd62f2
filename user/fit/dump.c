#include "fit/dump.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/encoding.h"
#include "base/json.h"
#include "base/json_split.h"
#include "fit/admission.h"
#include "kube/decode.h"
#include "kube/reader.h"

#define REMEDY "save the cluster with 'kubectl get nodes,pods -A -o json'"

struct dump {
	struct cluster *cluster;
	struct error *error;
	size_t documents, items;
	char namespace[64]; /* of the first pod */
	bool several_namespaces;
};

/* The API server leaves the kind out of a list's items. */
static const char *kind_by_shape(const json_t *object)
{
	if (read_member(read_member(object, "spec"), "containers"))
		return "Pod";
	return read_member(read_member(object, "status"), "allocatable") ? "Node" : NULL;
}

/* Every cluster has pods in more than one namespace, unless it was saved without -A. */
static int take_pod(struct dump *dump, json_t *pod)
{
	const char *namespace = metadata_text(pod, "namespace");

	if (!*dump->namespace)
		snprintf(dump->namespace, sizeof(dump->namespace), "%s", namespace);
	dump->several_namespaces |= !streq(namespace, dump->namespace);
	return cluster_add_pod(dump->cluster, pod, dump->error);
}

static int take_item(void *context, json_t *item)
{
	struct dump *dump = context;
	const char *kind = json_string_value(read_member(item, "kind")) ?: kind_by_shape(item);

	dump->items++;
	if (!kind)
		return cluster_blame(item, "it has no \"kind\"", dump->error);
	if (streq(kind, "Node"))
		return cluster_add_node(dump->cluster, item, dump->error);
	if (streq(kind, "Pod"))
		return take_pod(dump, item);
	for (enum admission_list list = 0; list < ADMISSION_LISTS; list++)
		if (streq(kind, admission_sources[list].kind))
			return cluster_add_other(dump->cluster, list, item, dump->error);
	if (kind_by_shape(item))
		return cluster_blame(item, "its \"kind\" must be Node or Pod", dump->error);
	return 0;
}

static int take_document(void *context, json_t *document)
{
	struct dump *dump = context;
	const char *kind = json_string_value(read_member(document, "kind"));
	json_t *items = read_member(document, "items");

	dump->documents++;
	if (json_string_length(read_member(read_member(document, "metadata"), "continue")))
		return error_set(dump->error, -EBADMSG,
				 "this is one page of a longer list; " REMEDY);
	if (json_is_array(items) && !json_array_size(items))
		return 0;
	if (items || !kind || streq(kind, "Status"))
		return error_set(dump->error, -EBADMSG, "not a list of objects; " REMEDY);
	return take_item(dump, document);
}

/* An answer that left out a pod would look right and be wrong. */
static int refuse_skipped(void *context, json_t *head, const char *why)
{
	return cluster_blame(head, why, ((struct dump *)context)->error);
}

static int feed_all(FILE *stream, struct json_split *split, struct error *error)
{
	AUTO(buffer_free) struct buffer text = { 0 };
	struct decoder decoder = { 0 };
	char chunk[65536];
	size_t size;
	int status;

	do {
		size = fread(chunk, 1, sizeof(chunk), stream);
		if (ferror(stream))
			return error_set(error, -EIO, "cannot be read: %s", strerror(errno));
		buffer_truncate(&text, 0);
		if (decoder_feed(&decoder, chunk, size, &text) < 0)
			return error_set(error, -EILSEQ, "not UTF-8 or UTF-16 text; " REMEDY);
		status = json_split_feed(split, text.data, text.length, error);
	} while (status == 0 && size);
	return status < 0 ? status : json_split_finish(split, error);
}

int dump_read(FILE *stream, const char *name, struct cluster *cluster, struct error *error)
{
	struct dump dump = { .cluster = cluster, .error = error };
	AUTO(json_split_free) struct json_split *split = NULL;
	int status;

	split = json_split_new(&(struct json_split_handler){
		.item = take_item,
		.document = take_document,
		.skipped = refuse_skipped,
		.context = &dump,
		.fields = cluster_fields,
	});
	status = feed_all(stream, split, error);
	if (status < 0)
		return error_set(error, status, "%s:%zu: %s%s", name, json_split_line(split),
				 error->text,
				 dump.items || strstr(error->text, REMEDY) ? "" : "; " REMEDY);
	if (!dump.documents || (dump.items && !cluster->nodes))
		return error_set(error, -ENODATA, "%s: no nodes in it; " REMEDY, name);
	cluster->one_namespace = !dump.several_namespaces;
	cluster_finish(cluster);
	return 0;
}
