#include "ledger/discovery.h"

#include <errno.h>
#include <fcntl.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/paths.h"
#include "ledger/accounts.h"
#include "ledger/adopt_job.h"
#include "ledger/dirs.h"
#include "ledger/filesystems.h"
#include "ledger/loans.h"

#define RETRY_MS 25 /* at first; a container's root is in place some 100 ms after its cgroup */
/* For so long after a new cgroup, what a pod has is its recent growth. */
#define STARTING_MS 30000
#define FULL_MS	    600000 /* a safety net: nothing is known to need it */

static void cgroup_release(struct pod_cgroup *cgroup)
{
	free(cgroup->path);
	host_mounts_free(cgroup->writable, cgroup->writable_count);
}

static void forget_volumes(struct pod_search *search)
{
	for (; search->volume_count; search->volume_count--) {
		free(search->volumes[search->volume_count - 1].place);
		free(search->volumes[search->volume_count - 1].path);
		host_mount_release(&search->volumes[search->volume_count - 1].location);
	}
	free(TAKE(search->volumes));
}

static void search_free(struct ledger *ledger, struct pod_search *search)
{
	DL_DELETE(ledger->discovery.searches, search);
	search->pod->search = NULL;
	account_assign(&search->pod, NULL);
	while (search->cgroup_count)
		cgroup_release(&search->cgroups[--search->cgroup_count]);
	free(search->cgroups);
	forget_volumes(search);
	free(search);
}

void discovery_close(struct ledger *ledger)
{
	while (ledger->discovery.searches)
		search_free(ledger, ledger->discovery.searches);
	job_free(&ledger->discovery.job);
}

static struct pod_search *search_now(struct ledger *ledger, struct account *pod, uint64_t now_ms)
{
	struct pod_search *search = pod->search;

	if (!search) {
		search = pod->search = xcalloc(1, sizeof(*search));
		account_assign(&search->pod, pod);
		DL_APPEND(ledger->discovery.searches, search);
	}
	search->due_ms = ledger->discovery.due_ms = now_ms;
	return search;
}

void discovery_note_cgroup(struct ledger *ledger, struct account *pod, const char *path,
			   bool is_container, uint64_t now_ms)
{
	struct pod_search *search = search_now(ledger, pod, now_ms);

	*APPEND(search->cgroups, search->cgroup_count) = (struct pod_cgroup){
		.path = xstrdup(path), .lacks_layer = is_container, .is_container = is_container
	};
	search->changed_ms = ledger->opening ? 0 : now_ms;
}

static struct pod_volume *volume_at(const struct pod_search *search, const char *place)
{
	for (size_t i = 0; i < search->volume_count; i++)
		if (streq(search->volumes[i].place, place))
			return &search->volumes[i];
	return NULL;
}

static struct pod_volume *volume_get(struct pod_search *search, const char *place)
{
	struct pod_volume *volume = volume_at(search, place);

	if (!volume) {
		volume = APPEND(search->volumes, search->volume_count);
		*volume = (struct pod_volume){ .place = xstrdup(place), .path = xstrdup(place) };
	}
	return volume;
}

void discovery_note_volume(struct ledger *ledger, struct account *pod, const char *volume,
			   bool lent, uint64_t now_ms)
{
	struct pod_volume *known = volume_get(search_now(ledger, pod, now_ms), volume);

	known->listed = true;
	if (lent)
		loans_add(ledger, pod, known);
}

/* A borrower may have come while no agent ran, and the API server may be slow to name these. */
static void note_pinned_volumes(struct ledger *ledger)
{
	for (const struct owned_dir *dir = ledger->dirs; dir; dir = dir->hh.next)
		if (dir_is_volume(dir) && !dir->stake.disowned && dir->stake.account->search)
			volume_get(dir->stake.account->search, dir->path);
}

static bool search_has_ended(const struct pod_search *search)
{
	for (size_t i = 0; i < search->volume_count; i++)
		if (search->volumes[i].listed)
			return false;
	return !search->pod->living_cgroups;
}

void discovery_drop_volumes(struct ledger *ledger, const struct account *pod)
{
	struct pod_search *search = pod ? pod->search : NULL;

	if (!search)
		return;
	forget_volumes(search);
	ledger->discovery.due_ms = 0; /* its search may have ended */
}

static uint64_t search_age_ms(const struct ledger *ledger, const struct pod_search *search,
			      uint64_t now_ms)
{
	return excess(now_ms, search->changed_ms ?: ledger->discovery.opened_ms);
}

static void report_missing_layer(struct ledger *ledger, struct pod_search *search)
{
	if (search->reported)
		return;
	/*
	 * With a snapshotter other than overlayfs this is true of every pod, so one warning does.
	 */
	log_write(
		ledger->discovery.warned ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN,
		"found no overlay layer for a container of pod %s, so what it writes there counts as `elsewhere`; the agent needs the host's PID namespace, and the runtime overlayfs",
		search->pod->id);
	ledger->discovery.warned = search->reported = true;
}

static void seek_pod(struct ledger *ledger, struct pod_search *search, struct search_job *job,
		     uint64_t now_ms)
{
	struct sought_pod *pod = APPEND(job->sought, job->sought_count);
	size_t kept = 0;

	snprintf(pod->uid, sizeof(pod->uid), "%s", search->pod->id);
	pod->starting = search->changed_ms && now_ms < search->changed_ms + STARTING_MS;
	for (size_t i = 0; i < search->cgroup_count; i++) {
		struct pod_cgroup cgroup = search->cgroups[i];

		if (!pod_cgroup_exists(ledger, &cgroup)) {
			cgroup_release(&cgroup);
			continue;
		}
		cgroup.lacks_layer |= ledger->discovery.again && cgroup.is_container;
		if (cgroup.lacks_layer)
			APPEND(pod->containers, pod->container_count)->cgroup =
				xstrdup(cgroup.path);
		search->cgroups[kept++] = cgroup;
	}
	search->cgroup_count = kept;
	for (size_t i = 0; i < search->volume_count; i++) {
		const struct pod_volume *volume = &search->volumes[i];

		*APPEND(pod->volumes, pod->volume_count) = (struct sought_volume){
			.place = xstrdup(volume->place),
			.is_own = volume->location.root &&
				  !loans_cover(ledger, search->pod, volume->path),
		};
	}
	search->due_ms = 0;
}

/* Adds the pods that are due to the job, and forgets those that have ended. */
static void seek_pods(struct ledger *ledger, struct search_job *job, uint64_t now_ms)
{
	struct pod_search *search, *next;

	ledger->discovery.due_ms = UINT64_MAX;
	DL_FOREACH_SAFE(ledger->discovery.searches, search, next) {
		bool is_due = job->all || (search->due_ms && now_ms >= search->due_ms);

		if (search_has_ended(search))
			search_free(ledger, search);
		else if (is_due)
			seek_pod(ledger, search, job, now_ms);
		else if (search->due_ms)
			ledger->discovery.due_ms = MIN(ledger->discovery.due_ms, search->due_ms);
	}
	accounts_prune(ledger);
}

static void job_start(struct ledger *ledger, uint64_t now_ms)
{
	struct search_job *job = search_job_new();
	const char *layers_dir = ledger->fs[FS_IMAGE].path;

	job->claims = &ledger->claims;
	job->cgroups_fd = ledger->cgroups_fd;
	job->pods_folder = path_on_host(ledger->config.kubelet_dir, "pods");
	job->logs_folder = xstrdup(ledger->config.pod_log_dir);
	job->layers_dir = layers_dir ? xstrdup(layers_dir) : NULL;
	job->pods = ledger->discovery.pods;
	job->logs = ledger->discovery.logs;
	job->all = ledger->discovery.again || now_ms >= ledger->discovery.full_ms;
	if (job->all)
		ledger->discovery.full_ms = now_ms + FULL_MS;
	if (job->all || now_ms >= ledger->discovery.due_ms)
		seek_pods(ledger, job, now_ms);
	ledger->discovery.again = false;
	ledger->discovery.listed_ms = now_ms;
	ledger->discovery.job = &job->job;
	worker_submit(&ledger->scout, &job->job);
}

static void container_finish(struct pod_cgroup *cgroup, struct sought_container *found)
{
	cgroup->lacks_layer = found->result < 0;
	host_mounts_free(cgroup->writable, cgroup->writable_count);
	cgroup->writable = TAKE(found->writable);
	cgroup->writable_count = found->writable_count;
	found->writable_count = 0;
}

static void volume_finish(struct ledger *ledger, struct account *pod, struct pod_volume *volume,
			  struct sought_volume *found, uint64_t now_ms)
{
	bool is_new = !volume->location.root;

	free(volume->path);
	host_mount_release(&volume->location);
	volume->path = TAKE(found->path);
	volume->location = (struct host_mount){ found->location.dev, TAKE(found->location.root) };
	/* The next search claims it, unless it turns out to be lent. */
	if (is_new) {
		loans_note_found(ledger, pod, volume);
		search_now(ledger, pod, now_ms);
	}
}

static void pod_finish(struct ledger *ledger, const struct sought_pod *pod, uint64_t now_ms)
{
	const struct account *account = account_find(ledger, pod->uid);
	struct pod_search *search = account ? account->search : NULL;
	bool missing = false;
	uint64_t age_ms;

	if (!search)
		return;
	age_ms = search_age_ms(ledger, search, now_ms);
	for (size_t i = 0; i < pod->container_count; i++) {
		struct sought_container *container = &pod->containers[i];

		for (size_t j = 0; j < search->cgroup_count; j++)
			if (streq(search->cgroups[j].path, container->cgroup))
				container_finish(&search->cgroups[j], container);
		missing |= container->result < 0;
		if (container->result == -ENOENT && age_ms >= STARTING_MS)
			report_missing_layer(ledger, search);
	}
	for (size_t i = 0; i < pod->volume_count; i++) {
		struct pod_volume *volume = volume_at(search, pod->volumes[i].place);

		if (volume && pod->volumes[i].location.root)
			volume_finish(ledger, search->pod, volume, &pod->volumes[i], now_ms);
	}
	/* A search that a stalled disk has held up was still made while the pod was starting. */
	if (!search->due_ms && (missing || search->cgroup_count < 2) &&
	    (age_ms < STARTING_MS || pod->starting)) {
		search->due_ms = now_ms + MAX(RETRY_MS, MIN(age_ms, STARTING_MS) / 4);
		ledger->discovery.due_ms = MIN(ledger->discovery.due_ms, search->due_ms);
	}
}

static void job_finish(struct ledger *ledger, uint64_t now_ms)
{
	const struct search_job *job = (const struct search_job *)ledger->discovery.job;

	if (job->found_layers_dir && !filesystems_note_layers(ledger, job->found_layers_dir))
		return;
	dirs_collect(ledger);
	for (size_t i = 0; i < job->sought_count; i++)
		pod_finish(ledger, &job->sought[i], now_ms);
	if (job->sought_count) {
		loans_find(ledger);
		dirs_review_volumes(ledger);
	}
	if (job->all)
		loans_prune(ledger);
	ledger->discovery.loans_known = true;
	ledger->discovery.pods = job->pods;
	ledger->discovery.logs = job->logs;
	ledger->discovery.behind = ledger->discovery.again;
	job_free(&ledger->discovery.job);
}

bool discovery_is_busy(const struct ledger *ledger)
{
	const struct search_job *job = (const struct search_job *)ledger->discovery.job;

	return ledger->discovery.behind || (job && job->sought_count);
}

uint64_t discovery_tick(struct ledger *ledger, uint64_t now_ms)
{
	if (ledger->opening) {
		ledger->discovery.opened_ms = now_ms;
		note_pinned_volumes(ledger);
	}
	if (ledger->discovery.job && job_done(ledger->discovery.job))
		job_finish(ledger, now_ms);
	if (!ledger->discovery.job &&
	    (ledger->discovery.again || now_ms >= ledger->discovery.due_ms ||
	     now_ms >= beat_after(ledger->discovery.listed_ms)))
		job_start(ledger, now_ms);
	return discovery_is_busy(ledger) ? now_ms : ledger->discovery.due_ms;
}

void discovery_restart(struct ledger *ledger)
{
	ledger->discovery.again = ledger->discovery.behind = true;
	ledger->housekeeping_ms = 0;
}

bool discovery_limit_adoption(const struct account *pod, struct worker_job *job)
{
	size_t count = pod->search ? pod->search->cgroup_count : 0;

	for (size_t i = 0; i < count; i++)
		adopt_job_limit_to(job, pod->search->cgroups[i].path);
	return count > 0;
}

char **discovery_containers(const struct account *pod, size_t *count)
{
	const struct pod_search *search = pod ? pod->search : NULL;
	char **paths = NULL;

	*count = 0;
	for (size_t i = 0; search && i < search->cgroup_count; i++)
		if (search->cgroups[i].is_container)
			*APPEND(paths, *count) = xstrdup(search->cgroups[i].path);
	return paths;
}
