#include "serve/report.h"

double report_cpu_ratio(const struct report *report)
{
	const struct taint_reading *usage = &report->tainter->readings[0];

	return report->tainter->reading_count && usage->available ? usage->percent / 100 : -1;
}

static uint64_t images_total(const struct snapshot *snapshot, enum gauge_id id)
{
	for (size_t i = 0; i < snapshot->holder_count; i++)
		if (snapshot->holders[i].kind == HOLDER_IMAGES)
			return holding_elsewhere(&snapshot->holders[i].holdings[id]);
	return 0;
}

struct image_usage report_images(const struct report *report, enum gauge_id id)
{
	const struct gauge *gauge = &report->snapshot->gauges[id];
	uint64_t total = images_total(report->snapshot, id);

	return (struct image_usage){
		.in_use = total - MIN(total, gauge->images_unused),
		.unused = gauge->images_unused,
		.complete = gauge->counted && gauge->images_unused_most <= gauge->images_unused,
	};
}

uint64_t report_unattributed(const struct report *report, enum gauge_id id)
{
	const struct snapshot *snapshot = report->snapshot;
	uint64_t amount = snapshot->gauges[id].unattributed + images_total(snapshot, id);

	for (size_t i = 0; i < snapshot->holder_count; i++)
		amount += volume_unowned(&snapshot->holders[i], id);
	return amount;
}
