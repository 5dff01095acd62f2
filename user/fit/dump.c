#include "fit/dump.h"

#include <byteswap.h>
#include <errno.h>
#include <unistr.h>

#include "base/cleanup.h"
#include "base/json.h"

#define REMEDY "save the cluster with 'kubectl get nodes,pods -A -o json'"

#define CHUNK_BYTES 65536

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
static void note_namespace(struct dump *dump, const json_t *pod)
{
	const char *namespace = metadata_text(pod, "namespace");

	if (!*dump->namespace)
		snprintf(dump->namespace, sizeof(dump->namespace), "%s", namespace);
	dump->several_namespaces |= !streq(namespace, dump->namespace);
}

static int take_item(void *context, json_t *item)
{
	struct dump *dump = context;
	const char *kind = json_string_value(read_member(item, "kind")) ?: kind_by_shape(item);

	dump->items++;
	if (!kind)
		return cluster_refuse(item, "it has no \"kind\"", dump->error);
	if (streq(kind, "Pod"))
		note_namespace(dump, item);
	for (enum cluster_list list = 0; list < CLUSTER_LISTS; list++)
		if (streq(kind, cluster_sources[list].kind))
			return cluster_add(dump->cluster, list, item, dump->error);
	if (kind_by_shape(item))
		return cluster_refuse(item, "its \"kind\" must be Node or Pod", dump->error);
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
	return cluster_refuse(head, why, ((struct dump *)context)->error);
}

static int feed_utf8(FILE *stream, struct json_split *split, struct error *error)
{
	char chunk[CHUNK_BYTES];
	size_t size;
	int r = 0;

	while (r == 0 && (size = fread(chunk, 1, sizeof(chunk), stream)))
		r = json_split_feed(split, chunk, size, error);
	return r;
}

/* Not by iconv, whose UTF-16 module is a file that the image does not have. */
static int feed_utf16(FILE *stream, bool swapped, struct json_split *split, struct error *error)
{
	uint16_t units[CHUNK_BYTES / 2];
	size_t held = 0, count, size;
	int r = 0;

	while (r == 0 && (count = fread(units + held, 2, ARRAY_SIZE(units) - held, stream))) {
		AUTO(free_memory) uint8_t *text = NULL;

		for (size_t i = held; swapped && i < held + count; i++)
			units[i] = bswap_16(units[i]);
		count += held;
		/* The first half of a surrogate pair waits for the next chunk. */
		held = count == ARRAY_SIZE(units) && (units[count - 1] & 0xfc00) == 0xd800;
		text = u16_to_u8(units, count - held, NULL, &size);
		if (!text)
			return error_set(error, -EILSEQ, "not valid UTF-16 text; " REMEDY);
		r = json_split_feed(split, text, size, error);
		units[0] = units[count - 1];
	}
	return r;
}

/* Windows PowerShell saves a command's output as UTF-16, with a byte order mark. */
static int feed_all(FILE *stream, struct json_split *split, struct error *error)
{
	uint16_t mark = 0;
	size_t size = fread(&mark, 1, sizeof(mark), stream);
	int r;

	if (mark == 0xfeff || mark == 0xfffe)
		r = feed_utf16(stream, mark == 0xfffe, split, error);
	else if (memcmp(&mark, "\xef\xbb", 2) == 0 && getc(stream) == 0xbf)
		r = feed_utf8(stream, split, error);
	else if (memchr(&mark, '\0', size))
		r = error_set(error, -EILSEQ,
			      "not UTF-8, or UTF-16 with a byte order mark; " REMEDY);
	else
		r = json_split_feed(split, &mark, size, error) ?: feed_utf8(stream, split, error);
	if (ferror(stream))
		return error_set(error, -EIO, "cannot be read: %s", strerror(errno));
	return r ?: json_split_finish(split, error);
}

int dump_read(FILE *stream, const char *name, struct cluster *cluster, struct error *error)
{
	struct dump dump = { .cluster = cluster, .error = error };
	AUTO(json_split_free) struct json_split *split = NULL;
	int r;

	split = json_split_new(&(struct json_split_handler){
		.item = take_item,
		.document = take_document,
		.skipped = refuse_skipped,
		.context = &dump,
		.fields = cluster_fields,
	});
	r = feed_all(stream, split, error);
	if (r < 0)
		return error_set(error, r, "%s:%zu: %s%s", name, json_split_line(split),
				 error->text,
				 dump.items || strstr(error->text, REMEDY) ? "" : "; " REMEDY);
	if (!dump.documents || (dump.items && !cluster->node_count))
		return error_set(error, -ENODATA, "%s: no nodes in it; " REMEDY, name);
	cluster->one_namespace = !dump.several_namespaces;
	cluster_finish(cluster);
	return 0;
}

int dump_load(const char *path, struct cluster *cluster, struct error *error)
{
	AUTO(close_file) FILE *file = NULL;

	if (streq(path, "-"))
		return dump_read(stdin, "standard input", cluster, error);
	file = fopen(path, "re");
	if (!file)
		return error_set(error, -errno, "cannot read %s: %s", path, strerror(errno));
	return dump_read(file, path, cluster, error);
}
