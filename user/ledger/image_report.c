#include "ledger/image_report.h"

#include "ledger/image_survey.h"

struct image_sums {
	uint64_t unused[GAUGES], in_use[GAUGES], blobs[GAUGES];
	bool unused_whole; /* every unused layer is counted, and the blobs */
	bool in_use_whole;
};

static bool containers_run(const struct known_pods *pods)
{
	for (const struct known_pod *pod = pods->table; pod; pod = pod->hh.next)
		for (size_t i = 0; i < pod->cgroup_count && pod->account->living_cgroups; i++)
			if (pod->cgroups[i].is_container)
				return true;
	return false;
}

static void add_layer(const struct image_layer *layer, struct image_sums *sums,
		      struct snapshot *snapshot)
{
	uint64_t *sum = layer->is_blobs ? sums->blobs : layer->in_use ? sums->in_use : sums->unused;

	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++) {
		enum gauge_id id = gauge_of(resource, layer->fs);
		uint64_t amount = slot_report(&layer->slot, id, LOCATION_ELSEWHERE, snapshot);

		if (resource == FS_BYTES)
			amount += slot_live(&layer->slot, layer->fs) *
				  snapshot->gauges[id].inode_bytes;
		sum[id] += layer->left_ms ? 0 : amount;
	}
	if (!layer->walked && !layer->recent && !layer->left_ms)
		*(layer->in_use ? &sums->in_use_whole : &sums->unused_whole) = false;
}

/* Nothing on the disk ties a blob to its layer, so they are shared out as the layers are. */
static uint64_t unused_blobs(const struct image_sums *sums, enum gauge_id id)
{
	uint64_t unused = 0, all = 0;

	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		enum gauge_id on = gauge_of(gauge_resource(id), role);

		unused += sums->unused[on];
		all += sums->unused[on] + sums->in_use[on];
	}
	return all ? (uint64_t)((unsigned __int128)sums->blobs[id] * unused / all) : 0;
}

static bool may_have_images(const struct image_survey *survey, const struct snapshot *snapshot,
			    enum fs_role role)
{
	enum fs_role usual = snapshot->gauges[IMAGE_INODES].present ? FS_IMAGE : FS_NODE;

	if (!survey || survey->fs == FS_ROLES)
		return role == usual;
	return role == survey->fs || role == survey->blobs_fs ||
	       (role == usual && survey->use.has_strangers);
}

static uint64_t used_outside_pods(const struct snapshot *snapshot, enum gauge_id id)
{
	uint64_t used = gauge_used(&snapshot->gauges[id]);

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holding *holding = &snapshot->holders[i].holdings[id];

		if (snapshot->holders[i].kind == HOLDER_POD)
			used = excess(used,
				      holding_reclaimable(holding) + holding_elsewhere(holding));
	}
	return used;
}

void images_report(const struct images *images, struct snapshot *snapshot)
{
	const struct image_survey *survey = (const struct image_survey *)images->surveyed;
	/* If containers run and none is seen to use the store, any layer may be in use. */
	bool use_is_known = survey && !survey->use.has_unknowns &&
			    (survey->use.has_containers || !containers_run(images->pods));
	struct image_sums sums = { .in_use_whole = true };

	if (!images->store && !containers_run(images->pods))
		return;
	sums.unused_whole = use_is_known && survey->fs != FS_ROLES && !survey->starved &&
			    !survey->partial && !survey->use.has_strangers;
	for (const struct image_layer *layer = images->table; layer; layer = layer->hh.next)
		add_layer(layer, &sums, snapshot);

	for (enum gauge_id id = 0; id < GAUGES; id++) {
		struct gauge *gauge = &snapshot->gauges[id];
		uint64_t least = use_is_known && gauge->counted ? sums.unused[id] : 0, most;

		if (!gauge->present || !may_have_images(survey, snapshot, gauge_role(id)))
			continue;
		if (!sums.unused_whole || !gauge->counted)
			most = excess(used_outside_pods(snapshot, id), sums.in_use[id]);
		else if (!sums.in_use_whole)
			most = least + unused_blobs(&sums, id); /* the share can only fall */
		else
			most = least += unused_blobs(&sums, id);
		gauge->images_unused = least;
		gauge->images_unused_most = MAX(least, most);
	}
}
