#include "ledger/usage_job.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "host/paths.h"
#include "host/usage_walk.h"

/* Of the directories that a holder's samples name outside its own, so many are walked. */
#define SAMPLED_ROOTS_MAX 32

struct usage_job {
	struct worker_job job;
	struct usage_walker *walker;
	const struct maps *maps;
	bool has_walker; /* `busy` is its to clear */
	bool counts_bytes;
	uint32_t *slots; /* through which the holder has files among those of others */
	size_t slot_count;
	struct places places;
	struct usage_walk walk;
};

static void trim_caches(void *memory)
{
	memory_cgroup_trim(memory);
}

int usage_walker_start(struct usage_walker *walker, const struct host_volumes *volumes,
		       const struct memory_cgroup *memory)
{
	*walker = (struct usage_walker){ volumes, volumes->dirs, .memory = *memory };
	return worker_start(&walker->worker, "nodetally-look", trim_caches, &walker->memory);
}

static bool weigh(void *context, const struct usage_root *root, ino_t ino, uint64_t *bytes)
{
	const struct usage_job *job = context;
	uint32_t owner;
	bool owned = false;

	if (!root->shared) {
		*bytes = job->counts_bytes ? call_size_of(job->maps, root->fs, ino, root->slot) : 0;
		return true;
	}
	owner = call_owner_of(job->maps, root->fs, ino);
	/* There the bytes count for who wrote them, who need not have made the file. */
	for (size_t i = 0; i < job->slot_count; i++) {
		owned |= job->slots[i] == owner;
		if (job->counts_bytes && !*bytes)
			*bytes = call_size_of(job->maps, root->fs, ino, job->slots[i]);
	}
	return owned;
}

static void let_go_of_walker(struct usage_job *job)
{
	if (job->has_walker)
		job->walker->busy = false;
	job->has_walker = false;
}

static void usage_release(struct worker_job *base)
{
	struct usage_job *job = (struct usage_job *)base;

	usage_walk_end(&job->walk);
	places_free(&job->places);
	let_go_of_walker(job);
}

/* The latest sample in a place that names a command, or NULL. */
static const struct place_sample *sample_in(const struct usage_job *job, enum fs_resource resource,
					    const struct usage_place *place)
{
	const struct usage *usage = &job->walk.result;
	const struct place_sample *best = NULL;

	for (size_t i = 0; i < job->places.sample_count; i++) {
		const struct place_sample *sample = &job->places.samples[i];

		if (sample->command && gauge_resource(sample->gauge) == resource &&
		    (!best || sample->to_ms > best->to_ms) &&
		    place_around(usage->places[resource], usage->place_count[resource],
				 sample->host_path) == place)
			best = sample;
	}
	return best;
}

/* Gives a place its command, and the name that it has in that command's container. */
static void name_place(struct usage_job *job, enum fs_resource resource, struct usage_place *place)
{
	const struct place_sample *sample = sample_in(job, resource, place);
	const struct container_path *mount = container_paths_find(
		&job->places.containers, place->host_path, sample ? sample->cgroup_id : 0);

	place->command = sample ? sample->command : NULL;
	if (!mount)
		return;
	place->container = mount->container;
	place->path = arena_take(&job->job.arena, container_path_inside(mount, place->host_path));
}

static bool usage_step(struct worker_job *base, uint64_t deadline_ms)
{
	struct usage_job *job = (struct usage_job *)base;
	struct usage *usage = &job->walk.result;
	uint64_t now_ms;

	while (!usage_walk_step(&job->walk, now_ms = clock_now_ms()))
		if (now_ms >= deadline_ms)
			return false;
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		for (size_t i = 0; i < usage->place_count[resource]; i++)
			name_place(job, resource, &usage->places[resource][i]);
	let_go_of_walker(job);
	return true;
}

static struct usage_root *root_add(struct usage_job *job, const struct snapshot *snapshot,
				   const char *path, enum fs_role fs)
{
	struct usage_root *root =
		ARENA_APPEND(&job->job.arena, job->walk.roots, job->walk.root_count);

	*root = (struct usage_root){
		.path = arena_strdup(&job->job.arena, path),
		.fs = fs,
		.location = LOCATION_ELSEWHERE,
		.inode_bytes = snapshot->gauges[gauge_of(FS_BYTES, fs)].inode_bytes,
	};
	return root;
}

static void add_pod_dirs(struct usage_job *job, const struct snapshot *snapshot,
			 const struct holder *holder)
{
	for (const struct owned_dir *dir = job->walker->dirs->table; dir; dir = dir->hh.next) {
		struct usage_root *root;

		if (dir->slot.account->holder != holder || dir->slot.disowned ||
		    !slot_live(&dir->slot, dir->fs))
			continue;
		root = root_add(job, snapshot, dir->path, dir->fs);
		root->ino = dir->root_ino;
		root->slot = dir->slot.index;
		root->location = dir->location;
		for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
			root->expected[resource] =
				slot_amount(&dir->slot, gauge_of(resource, dir->fs));
	}
}

static struct usage_root *add_elsewhere(struct usage_job *job, const struct snapshot *snapshot,
					const struct holder *holder, const char *path,
					enum fs_role fs)
{
	struct usage_root *root = root_add(job, snapshot, path, fs);

	root->shared = holder->kind != HOLDER_VOLUME;
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		root->expected[resource] =
			holding_elsewhere(&holder->holdings[gauge_of(resource, fs)]);
	return root;
}

static bool has_files_in(const struct holder *holder, const struct volume *volume, enum fs_role fs)
{
	const struct volume_writer *writer = volume_writer_of(volume, holder);

	return writer &&
	       (writer->amount[gauge_of(FS_INODES, fs)] || writer->amount[gauge_of(FS_BYTES, fs)]);
}

/* The holder itself if it is one, else those that it has files in. */
static void add_volumes(struct usage_job *job, const struct snapshot *snapshot,
			const struct holder *holder)
{
	for (const struct host_volume *volume = job->walker->volumes->table; volume;
	     volume = volume->hh.next) {
		const struct holder *own =
			volume->slot.account ? volume->slot.account->holder : NULL;
		struct usage_root *root;

		if (!own || !own->volume ||
		    (own != holder && !has_files_in(holder, own->volume, volume->entry.fs)))
			continue;
		root = add_elsewhere(job, snapshot, holder, own->volume->path, volume->entry.fs);
		root->ino = volume->entry.root_ino;
		root->slot = volume->slot.index;
	}
}

static bool has_shared_root_around(const struct usage_job *job, const char *path)
{
	for (size_t i = 0; i < job->walk.root_count; i++)
		if (job->walk.roots[i].shared && path_below(job->walk.roots[i].path, path))
			return true;
	return false;
}

/* Outside its own directories a holder has no root, so the kernel's samples stand in for one. */
static void add_sampled(struct usage_job *job, const struct snapshot *snapshot,
			const struct holder *holder)
{
	const size_t most = job->walk.root_count + SAMPLED_ROOTS_MAX;

	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct spot *spot = holder->holdings[id].spots[PART_ELSEWHERE];

		if (spot && !has_shared_root_around(job, spot->host_path))
			add_elsewhere(job, snapshot, holder, spot->host_path, gauge_role(id))
				->untrusted = true;
	}
	for (size_t i = 0; i < job->places.sample_count && job->walk.root_count < most; i++) {
		const struct place_sample *sample = &job->places.samples[i];

		if (sample->part == PART_ELSEWHERE &&
		    !has_shared_root_around(job, sample->host_path))
			add_elsewhere(job, snapshot, holder, sample->host_path,
				      gauge_role(sample->gauge))
				->untrusted = true;
	}
}

static void add_slots(struct usage_job *job, const struct holder *holder)
{
	for (const struct owner_slot *slot = job->walker->dirs->slots->bound; slot;
	     slot = slot->hh.next)
		if (!slot->is_dir && slot->account && slot->account->holder == holder &&
		    slot_total(slot))
			*ARENA_APPEND(&job->job.arena, job->slots, job->slot_count) = slot->index;
}

struct usage_job *usage_job_new(struct usage_walker *walker, const struct snapshot *snapshot,
				const struct holder *holder, struct places places,
				const uint64_t window_ms[FS_RESOURCES])
{
	struct usage_job *job = xcalloc(1, sizeof(*job));

	*job = (struct usage_job){
		.job = { .step = usage_step, .release = usage_release },
		.walker = walker,
		.places = places,
		.maps = walker->dirs->maps,
		.counts_bytes = snapshot->gauges[NODE_BYTES].counted ||
				snapshot->gauges[IMAGE_BYTES].counted,
		.walk = { .host_fd = walker->dirs->host_fd,
			  .limit_ms = USAGE_LIMIT_MS,
			  .window_ms = { window_ms[FS_INODES], window_ms[FS_BYTES] },
			  .weigh = weigh,
			  .context = job,
			  .arena = &job->job.arena },
	};
	if (holder->kind == HOLDER_POD)
		add_pod_dirs(job, snapshot, holder);
	add_volumes(job, snapshot, holder);
	if (holder->kind == HOLDER_POD || holder->kind == HOLDER_CGROUP) {
		add_slots(job, holder);
		add_sampled(job, snapshot, holder);
	}
	if (job->walk.root_count)
		return job;
	usage_job_free(job);
	return NULL;
}

bool usage_job_start(struct usage_job *job)
{
	if (atomic_exchange(&job->walker->busy, true))
		return false;
	job->has_walker = true;
	worker_submit(&job->walker->worker, &job->job);
	return true;
}

const struct usage *usage_job_result(const struct usage_job *job)
{
	return job_done(&job->job) ? &job->walk.result : NULL;
}

void usage_job_free(struct usage_job *job)
{
	struct worker_job *base = job ? &job->job : NULL;

	job_free(&base);
}
