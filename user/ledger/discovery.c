#include "ledger/discovery.h"

#include "base/clock.h"
#include "host/paths.h"

#define FULL_MS		 600000 /* a safety net: nothing is known to need it */
#define NO_ROOM_RETRY_MS 5000

void discovery_close(struct discovery *discovery)
{
	job_free(&discovery->job);
	folder_watch_close(&discovery->pods_watch);
	folder_watch_close(&discovery->logs_watch);
}

static void search_start(struct discovery *discovery, uint64_t now_ms)
{
	struct search_job *job = search_job_new();
	struct arena *arena = &job->job.arena;
	const char *pods_path = arena_take(arena, path_on_host(discovery->kubelet_dir, "pods"));
	const char *logs_path = arena_strdup(arena, discovery->pod_log_dir);
	int host_fd = discovery->claims->host_fd;

	job->claims = discovery->claims;
	job->cgroups_fd = discovery->pods->cgroups_fd;
	job->pods_folder = (struct pods_folder){ host_fd, pods_path, LOCATION_OTHER };
	job->logs_folder = (struct pods_folder){ host_fd, logs_path, LOCATION_LOGS };
	job->layers_dir = arena_strdup(arena, discovery->filesystems->fs[FS_IMAGE].path);
	job->pods = discovery->pods_folder;
	job->logs = discovery->logs_folder;
	job->pods_watch = &discovery->pods_watch;
	job->logs_watch = &discovery->logs_watch;
	job->all = discovery->restarted || now_ms >= discovery->full_ms;
	job->moved = discovery->moved;
	if (job->all)
		discovery->full_ms = now_ms + FULL_MS;
	known_pods_seek(discovery->pods, job, discovery->restarted, now_ms);
	discovery->restarted = discovery->moved = false;
	discovery->started_ms = now_ms;
	discovery->job = &job->job;
	worker_submit(discovery->finder, discovery->job);
}

void discovery_open(struct discovery *discovery, uint64_t now_ms)
{
	/* A borrower may have come while no agent ran, and the API may be slow to name volumes. */
	for (const struct owned_dir *dir = discovery->dirs->table; dir; dir = dir->hh.next) {
		struct account *pod = dir->slot.account;

		if (dir_is_volume(dir) && known_pod_find(discovery->pods, pod->id))
			pod_volumes_add(discovery->volumes, pod, dir->path, false);
	}
	discovery_restart(discovery);
	search_start(discovery, now_ms);
}

void discovery_restart(struct discovery *discovery)
{
	discovery->restarted = discovery->searching = true;
}

void discovery_note_move(struct discovery *discovery)
{
	discovery->moved = true;
	discovery_restart(discovery);
}

const struct search_job *discovery_result(const struct discovery *discovery)
{
	return job_done(discovery->job) ? (const struct search_job *)discovery->job : NULL;
}

void discovery_finish(struct discovery *discovery, uint64_t now_ms)
{
	const struct search_job *job = (const struct search_job *)discovery->job;

	dirs_collect(discovery->dirs);
	if (job->sought_count) {
		known_pods_take_found(discovery->pods, job, now_ms);
		dirs_review_volumes(discovery->dirs);
	}
	if (job->all)
		pod_volumes_prune_loans(discovery->volumes);
	/* No watch tells of that directory again, and repairs back off to ten minutes. */
	if (job->lacked_room)
		discovery->full_ms = MIN(discovery->full_ms, now_ms + NO_ROOM_RETRY_MS);
	discovery->has_searched = true;
	discovery->pods_folder = job->pods;
	discovery->logs_folder = job->logs;
	discovery->searching = discovery->restarted;
	job_free(&discovery->job);
}

bool discovery_is_busy(const struct discovery *discovery)
{
	const struct search_job *job = (const struct search_job *)discovery->job;

	return discovery->searching || (job && job->sought_count);
}

/* Even with no pod due there is a search each second, for changes in the two folders. */
uint64_t discovery_tick(struct discovery *discovery, uint64_t now_ms)
{
	if (!discovery->job &&
	    (discovery->restarted || now_ms >= beat_after(discovery->started_ms) ||
	     now_ms >= known_pods_due_ms(discovery->pods)))
		search_start(discovery, now_ms);
	return discovery_is_busy(discovery) ? now_ms : known_pods_due_ms(discovery->pods);
}

void discovery_report(const struct discovery *discovery, struct snapshot *snapshot)
{
	snapshot->searched = !discovery->searching;
	if (discovery->has_searched)
		return;
	/* A volume from the pins may hold what another pod wrote while no agent ran. */
	for (const struct owned_dir *dir = discovery->dirs->table; dir; dir = dir->hh.next)
		for (enum gauge_id id = 0; id < GAUGES && dir_is_volume(dir); id++)
			snapshot->gauges[id].error_bound += slot_amount(&dir->slot, id);
}
