#include "serve/labels.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "growth/workload.h"
#include "serve/exposition.h"

static void put_workload(struct buffer *labels, const struct holder *holder)
{
	AUTO(free_memory) char *name = holder->pod ? workload_name(holder->pod) : NULL;

	if (holder->pod)
		exposition_label(labels, "namespace", holder->pod->namespace);
	exposition_label(labels, "workload", name ?: holder->id);
	exposition_label(labels, "workload_kind", holder->pod ? workload_kind(holder->pod) : "Pod");
}

static void put_volume(struct buffer *labels, const struct volume *volume)
{
	const char *slash = volume->claim ? strchr(volume->claim, '/') : NULL;
	AUTO(free_memory) char *namespace = NULL;

	exposition_label(labels, "path", volume->path);
	if (!slash)
		return;
	namespace = xstrndup(volume->claim, (size_t)(slash - volume->claim));
	exposition_label(labels, "namespace", namespace);
	exposition_label(labels, "claim", slash + 1);
}

char *holder_labels(const struct holder *holder)
{
	struct buffer labels = { 0 };

	if (holder->volume) {
		put_volume(&labels, holder->volume);
	} else if (holder->pod) {
		exposition_label(&labels, "namespace", holder->pod->namespace);
		exposition_label(&labels, "pod", holder->pod->name);
		exposition_label(&labels, "uid", holder->pod->uid);
	} else {
		exposition_label(&labels, holder->kind == HOLDER_POD ? "uid" : "cgroup",
				 holder->id);
	}
	return buffer_take(&labels);
}

char *climb_labels(enum gauge_id id, const struct member *lead)
{
	const struct holder *holder = lead->row->holder;
	struct buffer labels = { 0 };

	exposition_label(&labels, "fs", fs_role_name(gauge_role(id)));
	exposition_label(&labels, "resource", fs_resource_name(gauge_resource(id)));
	exposition_label(&labels, "part", lead->part == PART_OWN ? "reclaimable" : "elsewhere");
	if (holder->kind == HOLDER_POD)
		put_workload(&labels, holder);
	else if (holder->volume)
		put_volume(&labels, holder->volume);
	else
		exposition_label(&labels, "path", holder->id);
	return buffer_take(&labels);
}
