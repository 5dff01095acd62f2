/* Plays the timeline on standard input, and prints /metrics and a form feed at each of its `asks`.
 */
#include <err.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "serve/metrics.h"
#include "timeline/timeline.h"

static void scrape(struct sim *sim, const struct gauge_verdict *verdict, void *context)
{
	static const struct tainter_status no_taints;
	static const struct decision_counters no_decisions;
	AUTO(buffer_free) struct buffer page = { 0 };

	(void)verdict;
	(void)context;
	metrics_render(&(struct report){ .snapshot = &sim->snapshot,
					 .verdict = &sim->verdict,
					 .counters = &no_decisions,
					 .tainter = &no_taints,
					 .api_healthy = true },
		       &page);
	printf("%s\f", page.data);
}

int main(void)
{
	json_error_t problem;
	json_auto_t *json = json_loadf(stdin, 0, &problem);
	AUTO(timeline_free) struct timeline timeline = { 0 };
	struct error error;

	if (!json || timeline_read(json, &timeline, &error) < 0)
		errx(2, "%s", json ? error.text : problem.text);
	timeline.sim->snapshot.gauges[sim_gauge(timeline.sim, FS_NODE)].type = "ext4";
	timeline.on_answer = scrape;
	timeline_play(&timeline);
	return 0;
}
