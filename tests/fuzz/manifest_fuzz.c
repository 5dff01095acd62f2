/* Any manifest is refused with a line, or gives pods that fit a node made to their measure. */
#include "fuzz.h"

#include "base/cleanup.h"
#include "fit/filters.h"
#include "fit/manifest.h"
#include "policy/resource_math.h"

static void check_pod(const struct incoming_pod *pod)
{
	AUTO(resources_free) struct resources room = { 0 };
	AUTO(fit_reasons_free) struct fit_reasons reasons = { 0 };
	struct node node = { .name = pod->node_name,
			     .labels = pod->selector,
			     .label_count = pod->selector_count };

	for (size_t i = 0; i < pod->requests.count; i++)
		assert(pod->requests.items[i].amount >= 0);
	resources_set(&room, "pods", 1);
	resources_add(&room, &pod->requests);
	node.allocatable = room;
	reasons = fit_check(pod, &(struct node_info){ .node = node });
	assert(!reasons.count ||
	       (reasons.count == 1 && skip_prefix(reasons.items[0], "node affinity")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(yaml_file_free) struct yaml_file *file = NULL;
	AUTO(manifest_free) struct manifest manifest = { 0 };
	struct error error;

	if (yaml_file_parse("f", data, size, YAML_KUBECTL, &file, &error) < 0)
		return 0;
	if (manifest_from_files(&(const struct yaml_file *){ file }, 1, &manifest, &error) < 0) {
		assert(skip_prefix(error.text, "f:") && !strpbrk(error.text, "\n\033"));
		return 0;
	}
	assert(manifest.count > 0);
	for (size_t i = 0; i < manifest.count; i++)
		check_pod(&manifest.pods[i]);
	return 0;
}
