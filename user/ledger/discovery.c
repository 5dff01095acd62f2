#include "ledger/discovery.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/layer.h"
#include "host/paths.h"
#include "host/pod_dirs.h"
#include "ledger/accounts.h"
#include "ledger/adopt_job.h"
#include "ledger/dirs.h"
#include "ledger/filesystems.h"
#include "ledger/stakes.h"

#define RETRY_MS 25 /* at first; a container's root is in place some 100 ms after its cgroup */
/* For so long after a new cgroup, what a pod has is its recent growth. */
#define STARTING_MS 30000
#define FULL_MS	    600000 /* a safety net: nothing is known to need it */

#define TIMESTAMP_GRAIN_MS 25 /* a jiffy is 10 ms at most */

struct pod_cgroup {
	char *path;
	bool lacks_layer;
	bool is_container;
};

/* Lasts while the pod has a cgroup. */
struct pod_search {
	struct pod_search *prev, *next;
	struct account *pod;
	struct pod_cgroup *cgroups;
	size_t cgroup_count;
	uint64_t changed_ms; /* when it last got a cgroup; 0 if it has had these since before us */
	uint64_t due_ms;     /* 0 when there is nothing left to find */
	bool reported;
};

struct look {
	struct ledger *ledger;
	uint64_t now_ms;
	bool all; /* also at pods that have not changed */
};

void discovery_init(struct ledger *ledger)
{
	ledger->discovery.pods_folder = path_on_host(ledger->config.kubelet_dir, "pods");
}

static void search_free(struct ledger *ledger, struct pod_search *search)
{
	DL_DELETE(ledger->discovery.searches, search);
	search->pod->search = NULL;
	account_assign(&search->pod, NULL);
	while (search->cgroup_count)
		free(search->cgroups[--search->cgroup_count].path);
	free(search->cgroups);
	free(search);
}

void discovery_close(struct ledger *ledger)
{
	while (ledger->discovery.searches)
		search_free(ledger, ledger->discovery.searches);
	free(ledger->discovery.pods_folder);
}

void discovery_note_cgroup(struct ledger *ledger, struct account *pod, const char *path,
			   bool is_container, uint64_t now_ms)
{
	struct pod_search *search = pod->search;

	if (!search) {
		search = pod->search = xcalloc(1, sizeof(*search));
		account_assign(&search->pod, pod);
		DL_APPEND(ledger->discovery.searches, search);
	}
	*APPEND(search->cgroups, search->cgroup_count) = (struct pod_cgroup){
		.path = xstrdup(path), .lacks_layer = is_container, .is_container = is_container
	};
	search->changed_ms = ledger->opening ? 0 : now_ms;
	search->due_ms = ledger->discovery.due_ms = now_ms;
}

static bool is_starting(const struct pod_search *search, uint64_t now_ms)
{
	return search && search->changed_ms && now_ms < search->changed_ms + STARTING_MS;
}

static void claim(const char *uid, enum location location, const char *path, int fd, void *context)
{
	const struct look *look = context;
	struct account *pod = account_get(look->ledger, HOLDER_POD, uid);

	dirs_claim(look->ledger, pod, location, path, fd,
		   !look->all || is_starting(pod->search, look->now_ms));
}

static uint64_t search_age_ms(const struct look *look, const struct pod_search *search)
{
	return look->now_ms - (search->changed_ms ?: look->ledger->discovery.opened_ms);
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

static bool find_layer(struct look *look, struct pod_search *search, const char *cgroup)
{
	struct ledger *ledger = look->ledger;
	AUTO(layer_release) struct layer layer = {};
	int rc = layer_find(ledger->host_fd, ledger->cgroups_fd, cgroup, ledger->fs[FS_IMAGE].path,
			    &layer);

	if (rc == -ENOENT && search_age_ms(look, search) >= STARTING_MS)
		report_missing_layer(ledger, search);
	if (rc < 0)
		return false;
	filesystems_note_layer(ledger, layer.paths[0]);
	for (size_t i = 0; i < ARRAY_SIZE(layer.paths) && layer.paths[i]; i++) {
		AUTO(close_fd)
		int fd = path_open_on_host(ledger->host_fd, layer.paths[i], O_PATH | O_DIRECTORY);

		if (fd >= 0)
			claim(search->pod->id, LOCATION_LAYER, layer.paths[i], fd, look);
	}
	return true;
}

/* Returns whether a layer is still missing. */
static bool find_layers(struct look *look, struct pod_search *search)
{
	bool missing = false;
	size_t kept = 0;

	for (size_t i = 0; i < search->cgroup_count; i++) {
		struct pod_cgroup cgroup = search->cgroups[i];

		if (faccessat(look->ledger->cgroups_fd, cgroup.path + 1, F_OK, 0) < 0) {
			free(cgroup.path);
			continue;
		}
		if (cgroup.lacks_layer)
			cgroup.lacks_layer = !find_layer(look, search, cgroup.path);
		missing |= cgroup.lacks_layer;
		search->cgroups[kept++] = cgroup;
	}
	search->cgroup_count = kept;
	return missing;
}

static void search_pod(struct look *look, struct pod_search *search)
{
	struct ledger *ledger = look->ledger;
	uint64_t age_ms = search_age_ms(look, search);
	bool missing = find_layers(look, search);

	/* The kubelet makes a pod's volumes before it starts any of its containers. */
	pod_dirs_visit_kubelet(ledger->host_fd, ledger->discovery.pods_folder, search->pod->id,
			       claim, look);
	search->due_ms = 0;
	if ((missing || search->cgroup_count < 2) && age_ms < STARTING_MS)
		search->due_ms = look->now_ms + MAX(RETRY_MS, age_ms / 4);
}

static void note_pod_dir(const char *uid, const char *name, void *context)
{
	struct look *look = context;
	const struct account *pod = account_find(look->ledger, uid);

	(void)name;
	if (look->all || !pod || !pod->has_kubelet_dir)
		pod_dirs_visit_kubelet(look->ledger->host_fd, look->ledger->discovery.pods_folder,
				       uid, claim, look);
}

/* Also for a pod that has one: no new cgroup tells us when a log directory is made anew. */
static void note_log_dir(const char *uid, const char *name, void *context)
{
	struct look *look = context;

	pod_dirs_visit_logs(look->ledger->host_fd, look->ledger->config.pod_log_dir, uid, name,
			    claim, look);
}

/* Timestamps are coarse, so a folder is read until a further change would be sure to show. */
static bool needs_listing(const struct look *look, const char *folder, struct listed_folder *last)
{
	AUTO(close_fd)
	int fd = path_open_on_host(look->ledger->host_fd, folder, O_PATH | O_DIRECTORY);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return false;
	if (st.st_ctim.tv_sec != last->ctime.tv_sec || st.st_ctim.tv_nsec != last->ctime.tv_nsec)
		*last = (struct listed_folder){ .ctime = st.st_ctim, .changed_ms = clock_now_ms() };
	else if (!last->changed_ms)
		return look->all;
	else if (look->now_ms >= last->changed_ms + TIMESTAMP_GRAIN_MS)
		last->changed_ms = 0;
	return true;
}

static void note_kubelet_dirs(struct ledger *ledger)
{
	for (struct account *account = ledger->accounts; account; account = account->hh.next)
		account->has_kubelet_dir = false;
	for (const struct dir *dir = ledger->dirs; dir; dir = dir->hh.next) {
		if (dir->location == LOCATION_OTHER && !stake_is_empty(ledger, &dir->stake))
			dir->stake.account->has_kubelet_dir = true;
	}
}

/* Returns whether it looked at the folders' contents. */
static bool list_folders(struct look *look)
{
	struct ledger *ledger = look->ledger;
	const char *pods_folder = ledger->discovery.pods_folder;
	const char *logs_folder = ledger->config.pod_log_dir;
	bool pods = needs_listing(look, pods_folder, &ledger->discovery.pods);
	bool logs = needs_listing(look, logs_folder, &ledger->discovery.logs);

	ledger->discovery.listed_ms = look->now_ms;
	if (pods) {
		note_kubelet_dirs(ledger);
		pod_dirs_list(ledger->host_fd, pods_folder, note_pod_dir, look);
	}
	if (logs)
		pod_dirs_list(ledger->host_fd, logs_folder, note_log_dir, look);
	return pods || logs;
}

/* Returns whether any pod was searched, or has ended. */
static bool search_pods(struct ledger *ledger, uint64_t now_ms, bool all)
{
	struct look look = { ledger, now_ms, .all = true };
	struct pod_search *search, *next;
	bool searched = false;

	ledger->discovery.due_ms = UINT64_MAX;
	DL_FOREACH_SAFE(ledger->discovery.searches, search, next) {
		if (!search->pod->living_cgroups) {
			search_free(ledger, search);
			searched = true;
			continue;
		}
		if (all || (search->due_ms && now_ms >= search->due_ms)) {
			search_pod(&look, search);
			searched = true;
		}
		if (search->due_ms)
			ledger->discovery.due_ms = MIN(ledger->discovery.due_ms, search->due_ms);
	}
	return searched;
}

uint64_t discovery_tick(struct ledger *ledger, uint64_t now_ms)
{
	struct look look = { ledger, now_ms, .all = now_ms >= ledger->discovery.full_ms };
	bool looked = look.all;

	if (ledger->opening)
		ledger->discovery.opened_ms = now_ms;
	if (look.all)
		ledger->discovery.full_ms = now_ms + FULL_MS;
	if (look.all || now_ms >= ledger->discovery.due_ms)
		looked |= search_pods(ledger, now_ms, look.all);
	if (looked || now_ms >= beat_after(ledger->discovery.listed_ms))
		looked |= list_folders(&look);
	if (looked)
		accounts_prune(ledger);
	return ledger->discovery.due_ms;
}

void discovery_restart(struct ledger *ledger)
{
	ledger->discovery.full_ms = 0;
	for (struct pod_search *search = ledger->discovery.searches; search;
	     search = search->next) {
		for (size_t i = 0; i < search->cgroup_count; i++)
			search->cgroups[i].lacks_layer = search->cgroups[i].is_container;
	}
}

bool discovery_limit_adoption(const struct account *pod, struct job *job)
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
