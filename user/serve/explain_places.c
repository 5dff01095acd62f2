#include "serve/explain_places.h"

#include <math.h>

#include "base/cleanup.h"
#include "host/paths.h"
#include "host/usage_tree.h"
#include "serve/json_values.h"

/* A place with less of the holder's rate is listed by its amount. */
#define GROWING_SHARE 0.1

json_t *rate_json(double rate)
{
	return number(fabs(rate) >= 100 ? round(rate) : round(rate * 1e6) / 1e6);
}

/*
 * Files' times overstate growth where files are replaced or written over, and a walk that was cut
 * short misses some. So the kernel's rate is the limit, and the place of its samples is served
 * first.
 */
static void fit_rates(struct usage_place *places, size_t total, struct usage_place *sampled,
		      double rate)
{
	double others = 0, scale;

	for (size_t i = 0; i < total; i++)
		others += &places[i] == sampled ? 0 : places[i].rate;
	if (sampled && sampled->partial && rate - others > rate * GROWING_SHARE)
		sampled->rate = fmax(sampled->rate, rate - others);
	if (sampled)
		sampled->rate = fmin(sampled->rate, rate);
	scale = others > 0 ? fmin((rate - (sampled ? sampled->rate : 0)) / others, 1) : 0;
	for (size_t i = 0; i < total; i++)
		places[i].rate *= &places[i] == sampled ? 1 : scale;
}

static double notable_rate(const struct usage_place *place, const struct kernel_account *kernel)
{
	return place->rate > kernel->rate * GROWING_SHARE ? place->rate : 0;
}

static int growing_then_largest(const void *left, const void *right, void *kernel)
{
	const struct usage_place *a = left, *b = right;

	return ORDER(notable_rate(b, kernel), notable_rate(a, kernel))
		       ?: ORDER(b->amount, a->amount) ?: strcmp(a->host_path, b->host_path);
}

static json_t *place_json(const struct usage_place *place)
{
	json_t *json = spot_json(
		&(struct spot){ place->host_path, place->container, place->path, place->command });

	set(json, "location", text(location_name(place->location)));
	set(json, "type", text(place->is_file ? "file" : "directory"));
	set(json, "amount", count(place->amount));
	set(json, "rate", rate_json(place->rate));
	set(json, "rest", json_boolean(place->is_rest));
	set(json, "partial", json_boolean(place->partial));
	return json;
}

/* Whether a place says all that the spot does, once it has the spot's command. */
static bool is_told(struct usage_place *places, size_t total, const struct spot *spot)
{
	bool told = false;

	for (struct usage_place *place = places; place < places + total; place++) {
		const char *rest = path_below(spot->host_path, place->host_path);

		if (!rest || (*rest && place->rate <= 0))
			continue;
		place->command = *rest ? place->command ?: spot->command
				       : spot->command ?: place->command;
		told = true;
	}
	return told;
}

void places_describe(json_t *json, enum fs_resource resource, const struct kernel_account *kernel,
		     const struct usage *usage)
{
	size_t total = usage ? usage->place_count[resource] : 0;
	AUTO(free_memory) struct usage_place *places = xcalloc(total, sizeof(*places));
	uint64_t counted = kernel->counted[PART_OWN] + kernel->counted[PART_ELSEWHERE];
	json_t *list = json_array(), *others = json_array();

	for (size_t i = 0; i < total; i++)
		places[i] = usage->places[resource][i];
	fit_rates(places, total,
		  kernel->spot_count ? place_around(places, total, kernel->spots->host_path) : NULL,
		  fmax(kernel->rate, 0));
	qsort_r(places, total, sizeof(*places), growing_then_largest, (void *)kernel);
	for (size_t i = 0; i < kernel->spot_count; i++)
		if (!is_told(places, total, &kernel->spots[i]))
			json_array_append_new(others, spot_json(&kernel->spots[i]));
	for (size_t i = 0; i < total; i++)
		if (notable_rate(&places[i], kernel) > 0 ||
		    amount_is_notable(resource, places[i].amount, places[i].partial ? 0 : counted))
			json_array_append_new(list, place_json(&places[i]));
	set(json, "places", list);
	set(json, "sampled", others);
	if (!usage)
		return;
	set(json, "found",
	    count(usage->found[resource][PART_OWN] + usage->found[resource][PART_ELSEWHERE]));
	set(json, "not_found",
	    json_pack("{s:o, s:o}", "reclaimable",
		      count(excess(kernel->counted[PART_OWN], usage->found[resource][PART_OWN])),
		      "elsewhere",
		      count(excess(kernel->counted[PART_ELSEWHERE],
				   usage->found[resource][PART_ELSEWHERE]))));
}
