#include "ledger/known_pods.h"

#include <errno.h>
#include <unistd.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

#define RETRY_MS 25 /* at first; a container's root is in place some 100 ms after its cgroup */
/* For so long after a new cgroup, what a pod has is its recent growth. */
#define STARTING_MS 30000

static bool cgroup_exists(const struct known_pods *pods, const struct pod_cgroup *cgroup)
{
	return faccessat(pods->cgroups_fd, cgroup->path + 1, F_OK, 0) == 0;
}

static void cgroup_release(struct pod_cgroup *cgroup)
{
	free(cgroup->path);
	arena_free(&cgroup->arena);
}

static int by_due_time(const struct known_pod *a, const struct known_pod *b)
{
	return ORDER(a->due_ms, b->due_ms);
}

/* 0 for never. Pods that are sought together come due in that order, and are appended. */
static void pod_set_due(struct known_pods *pods, struct known_pod *pod, uint64_t due_ms)
{
	if (pod->due_ms)
		DL_DELETE(pods->due, pod);
	pod->due_ms = due_ms;
	if (!due_ms)
		return;
	if (!pods->due || due_ms >= pods->due->prev->due_ms)
		DL_APPEND(pods->due, pod);
	else
		DL_INSERT_INORDER(pods->due, pod, by_due_time);
}

static void pod_free(struct known_pods *pods, struct known_pod *pod)
{
	HASH_DEL(pods->table, pod);
	pod_set_due(pods, pod, 0);
	pod_volumes_drop(pods->volumes, pod->account);
	account_assign(&pod->account, NULL);
	while (pod->cgroup_count)
		cgroup_release(&pod->cgroups[--pod->cgroup_count]);
	free(pod->cgroups);
	free(pod);
}

void known_pods_close(struct known_pods *pods)
{
	while (pods->table)
		pod_free(pods, pods->table);
}

struct known_pod *known_pod_find(const struct known_pods *pods, const char *uid)
{
	struct known_pod *pod;

	HASH_FIND_STR(pods->table, uid, pod);
	return pod;
}

/* Finds or adds the pod, and makes its search due. */
static struct known_pod *pod_changed(struct known_pods *pods, struct account *account,
				     uint64_t now_ms)
{
	struct known_pod *pod = known_pod_find(pods, account->id);

	if (!pod) {
		pod = xcalloc(1, sizeof(*pod));
		account_assign(&pod->account, account);
		HASH_ADD_KEYPTR(hh, pods->table, account->id, (unsigned)strlen(account->id), pod);
	}
	pod->only_layers = false;
	pod_set_due(pods, pod, now_ms);
	return pod;
}

void known_pod_add_cgroup(struct known_pods *pods, struct account *account,
			  const struct cgroup_node *node, bool is_container, bool is_new,
			  uint64_t now_ms)
{
	struct known_pod *pod = pod_changed(pods, account, now_ms);

	*APPEND(pod->cgroups, pod->cgroup_count) = (struct pod_cgroup){
		.id = node->id,
		.path = xstrdup(node->path),
		.lacks_layer = is_container,
		.is_container = is_container,
	};
	pod->changed_ms = is_new ? now_ms : 0;
	pods->arrivals += !is_container;
}

void known_pod_add_volume(struct known_pods *pods, struct account *account, const char *place,
			  bool lent, uint64_t now_ms)
{
	struct pod_volume *volume = pod_volumes_add(pods->volumes, account, place, true);

	pod_changed(pods, account, now_ms);
	if (lent)
		pod_volume_lend(pods->volumes, volume);
}

char **known_pod_containers(const struct known_pods *pods, const char *uid, size_t *count)
{
	const struct known_pod *pod = known_pod_find(pods, uid);
	char **paths = NULL;

	*count = 0;
	for (size_t i = 0; pod && i < pod->cgroup_count; i++)
		if (pod->cgroups[i].is_container)
			*APPEND(paths, *count) = xstrdup(pod->cgroups[i].path);
	return paths;
}

bool known_pod_awaits_layer(const struct known_pods *pods, const char *uid, uint64_t since_ms)
{
	const struct known_pod *pod = known_pod_find(pods, uid);

	for (size_t i = 0; pod && pod->changed_ms > since_ms && i < pod->cgroup_count; i++)
		if (pod->cgroups[i].lacks_layer)
			return true;
	return false;
}

bool known_pods_mount(const struct known_pods *pods, const char *volume_id)
{
	for (const struct known_pod *pod = pods->table; pod; pod = pod->hh.next) {
		for (size_t i = 0; i < pod->cgroup_count; i++) {
			const struct pod_cgroup *cgroup = &pod->cgroups[i];

			for (size_t j = 0; j < cgroup->writable_count; j++)
				if (streq(cgroup->writable[j].volume_id ?: "", volume_id))
					return true;
		}
	}
	return false;
}

static bool pod_has_ended(const struct known_pods *pods, const struct known_pod *pod)
{
	return !pod->account->living_cgroups &&
	       !pod_volumes_any_listed(pods->volumes, pod->account);
}

/* At the search that every second has anyway. */
static void forget_if_ended(struct known_pods *pods, struct known_pod *pod, uint64_t now_ms)
{
	if (pod && pod_has_ended(pods, pod))
		pod_set_due(pods, pod, beat_after(now_ms));
}

void known_pod_end_cgroup(struct known_pods *pods, const struct account *account, uint64_t id,
			  uint64_t now_ms)
{
	struct known_pod *pod = known_pod_find(pods, account->id);

	for (size_t i = 0; pod && i < pod->cgroup_count; i++)
		pod->cgroups[i].has_ended |= pod->cgroups[i].id == id;
	forget_if_ended(pods, pod, now_ms);
}

void known_pod_drop_volumes(struct known_pods *pods, const struct account *account, uint64_t now_ms)
{
	struct known_pod *pod = account ? known_pod_find(pods, account->id) : NULL;

	pod_volumes_drop(pods->volumes, account);
	forget_if_ended(pods, pod, now_ms);
}

uint64_t known_pods_due_ms(const struct known_pods *pods)
{
	return pods->due ? pods->due->due_ms : UINT64_MAX;
}

static void pod_seek(struct known_pods *pods, struct known_pod *pod, struct search_job *job,
		     bool anew, uint64_t now_ms)
{
	struct arena *arena = &job->job.arena;
	struct sought_pod *sought = ARENA_APPEND(arena, job->sought, job->sought_count);
	size_t kept = 0;

	snprintf(sought->uid, sizeof(sought->uid), "%s", pod->account->id);
	sought->starting = pod->changed_ms && now_ms < pod->changed_ms + STARTING_MS;
	sought->only_layers = pod->only_layers && !job->all;
	for (size_t i = 0; i < pod->cgroup_count; i++) {
		struct pod_cgroup cgroup = pod->cgroups[i];

		if (cgroup.has_ended) {
			cgroup_release(&cgroup);
			continue;
		}
		cgroup.lacks_layer |= anew && cgroup.is_container;
		if (cgroup.lacks_layer)
			ARENA_APPEND(arena, sought->containers, sought->container_count)->cgroup =
				arena_strdup(arena, cgroup.path);
		pod->cgroups[kept++] = cgroup;
	}
	pod->cgroup_count = kept;
	pod_volumes_seek(pods->volumes, pod->account, arena, sought);
	pod_set_due(pods, pod, 0);
}

void known_pods_seek(struct known_pods *pods, struct search_job *job, bool anew, uint64_t now_ms)
{
	struct known_pod *pod, *next;

	pods->first_search_ms = pods->first_search_ms ?: now_ms;
	for (pod = job->all ? pods->table : pods->due; pod && (job->all || now_ms >= pod->due_ms);
	     pod = next) {
		next = job->all ? pod->hh.next : pod->next;
		if (pod_has_ended(pods, pod))
			pod_free(pods, pod);
		else
			pod_seek(pods, pod, job, anew, now_ms);
	}
}

/* With a snapshotter other than overlayfs this is true of every pod, so one warning does. */
static void report_missing_layer(struct known_pods *pods, struct known_pod *pod)
{
	log_write(
		pods->warned ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN,
		"found no overlay layer for a container of pod %s, so what it writes there counts as `elsewhere`; the agent needs the host's PID namespace, and the runtime overlayfs",
		pod->account->id);
	pods->warned = pod->reported = true;
}

static void cgroup_take_found(struct pod_cgroup *cgroup, const struct sought_container *found)
{
	struct arena *arena = &cgroup->arena;

	cgroup->lacks_layer = found->result < 0;
	arena_free(arena);
	cgroup->writable_count = found->writable_count;
	cgroup->writable = arena_alloc(arena, found->writable_count * sizeof(*cgroup->writable));
	for (size_t i = 0; i < found->writable_count; i++) {
		const struct writable_mount *mount = &found->writable[i];

		cgroup->writable[i] = (struct writable_mount){
			{ mount->source.dev, arena_strdup(arena, mount->source.root) },
			arena_strdup(arena, mount->point),
			arena_strdup(arena, mount->volume_id),
		};
	}
}

static void pod_take_found(struct known_pods *pods, struct known_pod *pod,
			   const struct sought_pod *sought, uint64_t now_ms)
{
	uint64_t age_ms = excess(now_ms, pod->changed_ms ?: pods->first_search_ms);
	bool incomplete = pod->cgroup_count < 2; /* it has no container yet */

	for (size_t i = 0; i < sought->container_count; i++) {
		struct sought_container *container = &sought->containers[i];

		for (size_t j = 0; j < pod->cgroup_count; j++)
			if (streq(pod->cgroups[j].path, container->cgroup))
				cgroup_take_found(&pod->cgroups[j], container);
		incomplete |= container->result < 0;
		if (container->result == -ENOENT && age_ms >= STARTING_MS && !pod->reported)
			report_missing_layer(pods, pod);
	}
	/* It takes another search to claim a volume. */
	if (pod_volumes_take_found(pods->volumes, pod->account, sought))
		pod_set_due(pods, pod, now_ms);
	/* A search that a stalled disk has held up was still made while the pod was starting. */
	if (sought->starting)
		age_ms = MIN(age_ms, STARTING_MS);
	/* Ever more seldom, but without end: on a busy node a container takes minutes to start. */
	if (!pod->due_ms && incomplete) {
		pod->only_layers = sought->container_count && !sought->starting;
		pod_set_due(pods, pod, now_ms + MAX(RETRY_MS, age_ms / 4));
	}
}

/* A mount above the volume does not count: provisioners and node agents have those. */
static bool is_mounted_by_another(const struct known_pods *pods, const struct pod_volume *volume)
{
	for (const struct known_pod *pod = pods->table; pod; pod = pod->hh.next) {
		for (size_t i = 0; i < pod->cgroup_count && pod->account != volume->pod; i++) {
			const struct pod_cgroup *cgroup = &pod->cgroups[i];

			for (size_t j = 0; j < cgroup->writable_count; j++)
				if (host_mount_holds(&volume->location,
						     &cgroup->writable[j].source) &&
				    cgroup_exists(pods, cgroup))
					return true;
		}
	}
	return false;
}

void known_pods_take_found(struct known_pods *pods, const struct search_job *job, uint64_t now_ms)
{
	for (size_t i = 0; i < job->sought_count; i++) {
		struct known_pod *pod = known_pod_find(pods, job->sought[i].uid);

		if (pod)
			pod_take_found(pods, pod, &job->sought[i], now_ms);
	}
	for (struct pod_volume *volume = pods->volumes->list; volume; volume = volume->next)
		if (!volume->lent && (pod_volume_overlaps(pods->volumes, volume) ||
				      is_mounted_by_another(pods, volume)))
			pod_volume_lend(pods->volumes, volume);
}
