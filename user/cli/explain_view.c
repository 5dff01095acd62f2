#include "cli/explain_view.h"

#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "cli/amounts.h"
#include "cli/cells.h"
#include "cli/chart.h"
#include "cli/containment_view.h"
#include "cli/explain_containment.h"
#include "cli/page_text.h"
#include "cli/prose.h"
#include "model/usage.h"

#define WRITERS_SHOWN 3
#define OTHERS_SHOWN  10

/* One resource of a holder. */
struct section {
	const json_t *page, *holder, *json;
	enum fs_resource resource;
	struct buffer *out;
};

static void put_title(const json_t *page, const json_t *holder, struct buffer *out)
{
	const json_t *workload = json_object_get(holder, "workload");
	AUTO(free_memory) char *name = page_holder_name(holder);
	AUTO(buffer_free) struct buffer title = { 0 };

	if (!streq(name, member_text(holder, "kind")))
		buffer_printf(&title, "%s ", member_text(holder, "kind"));
	buffer_puts(&title, name);
	if (json_is_object(workload))
		buffer_printf(&title, ", of %s %s", member_text(workload, "kind"),
			      member_text(workload, "name"));
	if (*member_text(holder, "claim"))
		buffer_printf(&title, ", of the claim %s", member_text(holder, "claim"));
	if (*member_text(page, "node"))
		buffer_printf(&title, ", on %s", member_text(page, "node"));
	prose_line(out, 0, "%s", title.data);
}

static bool is_notable(const struct section *section, int64_t amount)
{
	return amount_is_notable(section->resource, (uint64_t)amount,
				 (uint64_t)member_amount(section->json, "amount"));
}

static void put_head(const struct section *section)
{
	const json_t *filesystems = json_object_get(section->json, "filesystems");
	int64_t amount = member_amount(section->json, "amount");
	int64_t own = member_amount(section->json, "reclaimable");
	int64_t quota = member_amount(json_array_get(filesystems, 0), "quota");
	int64_t limit = member_amount(json_array_get(filesystems, 0), "limit") ?: quota;
	enum fs_resource resource = section->resource;
	AUTO(buffer_free) struct buffer line = { 0 };

	buffer_printf(&line, "%s: %s", resource == FS_INODES ? "Inodes" : "Disk space",
		      exact_figure(resource, amount).text);
	if (streq(member_text(section->holder, "kind"), "pod")) {
		if (own < amount)
			buffer_printf(&line, ", of which an eviction gives back %s",
				      exact_figure(resource, own).text);
		if (limit)
			buffer_printf(&line, ". It is at %.0f%% of its limit of %s.",
				      floor(100.0 * (double)own / (double)limit),
				      exact_figure(resource, limit).text);
		else
			buffer_puts(&line, ". It has no limit.");
		if (quota)
			buffer_puts(
				&line,
				" That is a quota: creates fail there, and it is not evicted for it.");
	}
	buffer_putc(section->out, '\n');
	prose_line(section->out, 0, "%s", line.data);
}

static void put_climb(const struct section *section, const char *who, const json_t *climb)
{
	if (member_amount(climb, "gain"))
		prose_line(section->out, 2, "%s gained %s in %s.", who,
			   exact_figure(section->resource, member_amount(climb, "gain")).text,
			   figure_span(member_number(climb, "seconds")).text);
}

static void put_writers(const struct section *section, const json_t *row)
{
	const char *unit = fs_resource_name(section->resource);
	AUTO(buffer_free) struct buffer line = { 0 };
	const json_t *writer;
	size_t i;

	json_array_foreach(json_object_get(row, "writers"), i, writer) {
		AUTO(free_memory) char *name = page_holder_name(writer);

		if (i < WRITERS_SHOWN)
			buffer_printf(
				&line, "%s%s (%s)", i ? ", " : "", name,
				exact_figure(section->resource, member_amount(writer, unit)).text);
	}
	if (i > WRITERS_SHOWN)
		buffer_printf(&line, ", and %zu more", i - WRITERS_SHOWN);
	if (line.length)
		prose_line(section->out, 2, "Writers: %s", line.data);
	if (*member_text(row, "former_writers"))
		prose_line(section->out, 2, "Former writers: %s",
			   member_text(row, "former_writers"));
}

static void put_kept(const struct section *section, const json_t *kept)
{
	const json_t *maker = json_object_get(kept, "maker");
	AUTO(free_memory) char *name = page_holder_name(maker);
	AUTO(free_memory)
	char *size = xasprintf(", with %s", figure_bytes(member_amount(kept, "bytes")).text);

	if (kept)
		prose_line(section->out, 2, "Deleted files that it keeps open: %s%s%s%s",
			   exact_figure(FS_INODES, member_amount(kept, "files")).text,
			   section->resource == FS_BYTES ? size : "", *name ? ", made by " : "",
			   name);
}

static void put_verdict(const struct section *section, const json_t *row)
{
	const json_t *own = json_object_get(row, "own_climb"), *all = json_object_get(row, "climb");
	const struct containment_view containment = containment_view_of(row);
	bool contains =
		streq(member_text(json_object_get(section->page, "contain"), "state"), "ready");
	bool is_observed = !containment.active && member_is_true(row, "would_go") &&
			   !member_is_true(row, "observed") &&
			   !member_is_true(section->page, "evicts");
	AUTO(free_memory)
	char *replicas = xasprintf("Its workload's %lld pods on this node",
				   (long long)member_amount(all, "pods"));

	if (!streq(member_text(section->holder, "kind"), "images"))
		prose_line(section->out, 2, "Verdict on %s: %s.%s", member_text(row, "fs"),
			   member_text(row, "verdict"),
			   !is_observed ? ""
			   : contains	? " This agent does not evict."
					: " This agent only observes.");
	put_climb(section, "It", own ?: all);
	if (member_amount(all, "pods") > 1)
		put_climb(section, replicas, all);
	put_writers(section, row);
	put_kept(section, json_object_get(row, "kept_open"));
	if (member_is_true(row, "walking"))
		prose_line(section->out, 2, "Its files are still being counted.");
}

static void put_chart(const struct section *section, bool unicode)
{
	const json_t *json = json_object_get(section->json, "chart");
	const json_t *values = json_object_get(json, "values");
	struct chart chart = { section->resource, member_amount(json, "seconds"),
			       .count = MIN(json_array_size(values), CHART_WIDTH_MAX) };

	for (size_t i = 0; i < chart.count; i++)
		chart.values[i] = MAX(json_integer_value(json_array_get(values, i)), 0);
	chart_render(&chart, unicode, section->out);
}

static const char *location_words(const char *location)
{
	static const char *const words[LOCATIONS] = { " (layer)", " (emptyDir)", " (logs)",
						      " (kubelet)", " (elsewhere)" };

	for (enum location at = 0; at < LOCATIONS; at++)
		if (streq(location, location_name(at)))
			return words[at];
	return "";
}

static void put_place(const struct section *section, const json_t *place)
{
	int64_t amount = member_amount(place, "amount");
	struct figure rate = rate_figure(section->resource, member_number(place, "rate"));
	AUTO(buffer_free) struct buffer line = { 0 };

	place_put_path(place, &line);
	buffer_printf(&line, "%s, %s%s%s", member_is_true(place, "rest") ? " (the rest)" : "",
		      member_is_true(place, "partial") ? "at least " : "",
		      exact_figure(section->resource, amount).text,
		      section->resource == FS_BYTES ? ""
		      : amount == 1		    ? " file"
						    : " files");
	if (*rate.text == '+')
		buffer_printf(&line, ", %s", rate.text);
	place_put_command(place, &line);
	if (streq(member_text(section->holder, "kind"), "pod"))
		buffer_puts(&line, location_words(member_text(place, "location")));
	prose_line(section->out, 4, "%s", line.data);
}

static const char *walk_state(const json_t *page)
{
	return member_text(json_object_get(page, "walk"), "state");
}

static void put_not_found(const struct section *section, const char *part)
{
	int64_t amount = member_amount(json_object_get(section->json, "not_found"), part);
	bool is_whole =
		streq(part, "reclaimable") || streq(member_text(section->holder, "kind"), "volume");

	if (is_notable(section, amount))
		prose_line(
			section->out, 2, "The walk did not find %s: %s.",
			exact_figure(section->resource, amount).text,
			streq(walk_state(section->page), "partial") ? "it did not read everything"
			: is_whole
				? "files that are deleted but still open"
				: "files that are in other directories, or deleted but still open");
}

static void put_places(const struct section *section)
{
	const json_t *places = json_object_get(section->json, "places"), *each;
	int64_t scattered = member_amount(section->json, "found");
	size_t i;

	if (json_array_size(places))
		prose_line(section->out, 2, "Where:");
	json_array_foreach(places, i, each) {
		put_place(section, each);
		scattered = MAX(scattered - member_amount(each, "amount"), 0);
	}
	if (is_notable(section, scattered))
		prose_line(section->out, json_array_size(places) ? 4 : 2,
			   "%s in smaller directories",
			   exact_figure(section->resource, scattered).text);
	json_array_foreach(json_object_get(section->json, "sampled"), i, each) {
		AUTO(buffer_free) struct buffer line = { 0 };

		place_put_path(each, &line);
		place_put_command(each, &line);
		prose_line(section->out, 2, "Last seen growing in %s", line.data);
	}
	json_array_foreach(json_object_get(section->json, "volumes"), i, each)
		if (member_amount(each, "amount"))
			prose_line(
				section->out, 2, "It has %s in the volume %s",
				exact_figure(section->resource, member_amount(each, "amount")).text,
				member_text(each, "path"));
	put_not_found(section, "reclaimable");
	put_not_found(section, "elsewhere");
}

static void put_section(const struct section *section, bool unicode)
{
	const json_t *row;
	size_t i;

	put_head(section);
	json_array_foreach(json_object_get(section->json, "filesystems"), i, row)
		put_verdict(section, row);
	if (is_notable(section, member_amount(section->json, "amount")) ||
	    member_number(section->json, "rate") > 0)
		put_chart(section, unicode);
	put_places(section);
}

static void put_walk(const json_t *page, const json_t *holder, struct buffer *out)
{
	static const char *const notes[][2] = {
		{ "partial",
		  "The walk could not read everything in its time. Where it says \"at least\", it left a directory early." },
		{ "nowhere", "Nothing was walked, since no directory of it is known." },
		{ "busy",
		  "Nothing was walked, since the agent is busy with other walks; try again." },
		{ "stalled", "The walk got no answer from the disk." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(notes); i++) {
		if (streq(walk_state(page), notes[i][0]) &&
		    !streq(member_text(holder, "kind"), "images")) {
			buffer_putc(out, '\n');
			prose_line(out, 0, "%s", notes[i][1]);
		}
	}
}

/* All of them for the node's cause, else those that are under pressure. */
static void put_gauges(const json_t *page, const json_t *holder, struct buffer *out)
{
	const json_t *gauge;
	size_t i;

	json_array_foreach(json_object_get(page, "gauges"), i, gauge) {
		if (*member_text(page, "target") && streq(member_text(gauge, "pressure"), "none"))
			continue;
		buffer_puts(out, out->length ? "\n" : "");
		prose_line(out, 0, "%s", member_text(gauge, "summary"));
		explain_other_containments(gauge, holder, out);
	}
}

void explain_view_full(const json_t *page, bool unicode, struct buffer *out)
{
	const json_t *holder = json_array_get(json_object_get(page, "holders"), 0);

	if (holder)
		put_title(page, holder, out);
	else if (*member_text(page, "node"))
		prose_line(out, 0, "node %s", member_text(page, "node"));
	explain_containment(page, holder, out);
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++) {
		const json_t *json = json_object_get(holder, fs_resource_name(resource));

		if (json)
			put_section(&(struct section){ page, holder, json, resource, out },
				    unicode);
	}
	put_walk(page, holder, out);
	put_gauges(page, holder, out);
}

void explain_view_others(const struct explained *holders, size_t count, struct buffer *out)
{
	const size_t figures_width = FS_RESOURCES * (8 + 12);
	size_t node_width = strlen("NODE"), name_width, shown = MIN(count, OTHERS_SHOWN);

	for (size_t i = 0; i < shown; i++)
		node_width = MAX(node_width, cell_width(member_text(holders[i].page, "node")));
	node_width = MIN(node_width, (PROSE_WIDTH - figures_width) / 2 - 2);
	name_width = PROSE_WIDTH - figures_width - node_width - 1;
	buffer_printf(out, "\n%-*s %-*s%8s%12s%8s%12s\n", (int)name_width, "OTHERS",
		      (int)node_width, "NODE", "INODES", "RATE", "BYTES", "RATE");
	for (size_t i = 0; i < shown; i++) {
		AUTO(free_memory) char *name = page_holder_name(holders[i].holder);

		cell_append(out, name, name_width, CELL_NAME);
		buffer_putc(out, ' ');
		cell_append(out, member_text(holders[i].page, "node"), node_width, CELL_NAME);
		for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++) {
			const json_t *json =
				json_object_get(holders[i].holder, fs_resource_name(resource));
			const char *word = resource == FS_INODES
						   ? explain_refusal_word(holders[i].holder)
						   : NULL;
			struct figure rate = rate_figure(resource, member_number(json, "rate"));

			buffer_printf(
				out, "%8s%12s",
				json ? amount_figure(resource, member_amount(json, "amount")).text
				     : "-",
				word ?: rate.text);
		}
		buffer_putc(out, '\n');
	}
	if (count > shown)
		prose_line(out, 0, "and %zu more; -o json lists them.", count - shown);
}
