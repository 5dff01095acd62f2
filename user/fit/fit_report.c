#include "fit/fit_report.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "policy/resource_math.h"

#define MAX_NAME_WIDTH 63

static void print_inert(FILE *out, const char *before, const char *text, int width)
{
	AUTO(free_memory) char *printable = text_to_printable(text);

	fprintf(out, "%s%-*s", before, width, printable);
}

static void print_heading(FILE *out, const struct incoming_pod *pod)
{
	print_inert(out, "", pod->title, 0);
	fputs(pod->requests.count ? " requests" : " requests nothing", out);
	for (size_t i = 0; i < pod->requests.count; i++) {
		const struct resource *request = &pod->requests.items[i];

		print_inert(out, i ? ", " : " ", request->name, 0);
		fprintf(out, " %s", resource_format(request->name, request->amount).text);
	}
	fputs("\n\n", out);
}

/* Counts the node once under each rule that it breaks. Reasons of one rule are neighbours. */
static void tally_rules(json_t *tally, const struct fit_reasons *reasons)
{
	for (size_t i = 0; i < reasons->count; i++) {
		const char *reason = reasons->items[i];
		size_t length = strcspn(reason, ":");
		AUTO(free_memory) char *rule = xstrndup(reason, length);
		json_int_t count = json_integer_value(json_object_get(tally, rule));

		if (i == 0 || strncmp(reason, reasons->items[i - 1], length + 1) != 0)
			json_object_set_new(tally, rule, json_integer(count + 1));
	}
}

static void print_list(FILE *out, const char *title, const struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		print_inert(out, i ? ", " : title, list->items[i], 0);
	if (list->count)
		fputc('\n', out);
}

static void print_node(FILE *out, const char *name, int width, const struct fit_reasons *reasons)
{
	print_inert(out, "", name, width);
	fputs(reasons->count ? "  no" : "  yes", out);
	for (size_t i = 0; i < reasons->count; i++)
		print_inert(out, i ? "; " : "    ", reasons->items[i], 0);
	for (size_t i = 0; i < reasons->notes.count; i++)
		print_inert(out, i || reasons->count ? "; " : "   ", reasons->notes.items[i], 0);
	fputc('\n', out);
}

static void print_summary(FILE *out, const struct diagnosis *diagnosis, json_t *tally)
{
	size_t nodes = diagnosis->cluster->node_count, pods = diagnosis->cluster->pod_count;
	const char *rule;
	json_t *count;

	fprintf(out, "\nFits on %zu of %zu node%s, beside %zu pod%s.\n", diagnosis->feasible, nodes,
		nodes == 1 ? "" : "s", pods, pods == 1 ? "" : "s");
	json_object_foreach(tally, rule, count) {
		fprintf(out, "%6" JSON_INTEGER_FORMAT, json_integer_value(count));
		print_inert(out, "  ", rule, 0);
		fputc('\n', out);
	}
	print_list(out, "Not checked: ", &diagnosis->unchecked);
	print_list(out, "Not read: ", &diagnosis->unread);
}

void fit_report_table(FILE *out, struct diagnosis *diagnosis)
{
	json_auto_t *tally = json_object();
	const struct node_info *first = diagnosis->cluster->nodes, *info;
	int width = (int)strlen("NODE");

	for (info = first; info; info = info->hh.next)
		width = MAX(width, (int)strnlen(info->name, MAX_NAME_WIDTH));
	print_heading(out, diagnosis->pod);
	fprintf(out, "%-*s  FITS  REASONS\n", width, "NODE");
	for (info = first; info; info = info->hh.next) {
		AUTO(fit_reasons_free)
		struct fit_reasons reasons = diagnosis_judge(diagnosis, info);

		print_node(out, info->name, width, &reasons);
		tally_rules(tally, &reasons);
	}
	print_summary(out, diagnosis, tally);
}

/* Takes `value`. ASCII only, since JSON allows control characters that a terminal would obey. */
static void print_json(FILE *out, const char *before, json_t *value)
{
	AUTO(free_memory) char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

	fputs(before, out);
	fputs(text ? text : "null", out);
	json_decref(value);
}

static json_t *string_of(const char *text)
{
	AUTO(free_memory) char *valid = text_to_utf8(text);

	return json_string(valid);
}

static json_t *strings_of(char *const *strings, size_t count)
{
	json_t *array = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, string_of(strings[i]));
	return array;
}

/* Written one node at a time and one to a line, for memory and for grep. */
void fit_report_json(FILE *out, struct diagnosis *diagnosis)
{
	const struct incoming_pod *pod = diagnosis->pod;
	const struct node_info *first = diagnosis->cluster->nodes;
	json_t *requests = json_object();

	for (size_t i = 0; i < pod->requests.count; i++) {
		const struct resource *request = &pod->requests.items[i];

		json_object_set_new(
			requests, request->name,
			json_string(resource_format(request->name, request->amount).text));
	}
	print_json(out, "{\n  \"workload\": ", string_of(pod->title));
	print_json(out, ",\n  \"requests\": ", requests);
	fputs(",\n  \"nodes\": [", out);
	for (const struct node_info *info = first; info; info = info->hh.next) {
		AUTO(fit_reasons_free)
		struct fit_reasons reasons = diagnosis_judge(diagnosis, info);

		print_json(out, info == first ? "\n    " : ",\n    ",
			   json_pack("{s:o, s:b, s:o, s:o}", "name", string_of(info->name), "fits",
				     !reasons.count, "reasons",
				     strings_of(reasons.items, reasons.count), "notes",
				     strings_of(reasons.notes.items, reasons.notes.count)));
	}
	print_json(out, "\n  ],\n  \"unchecked\": ",
		   strings_of(diagnosis->unchecked.items, diagnosis->unchecked.count));
	print_json(out, ",\n  \"unread\": ",
		   strings_of(diagnosis->unread.items, diagnosis->unread.count));
	fputs("\n}\n", out);
}
