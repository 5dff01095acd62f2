#include "ledger/pod_paths.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/layer_paths.h"

struct paths_of_pod {
	UT_hash_handle hh;
	char uid[POD_UID_SIZE];
	struct container_paths paths;
	uint64_t changed; /* the count of all changes, at its last */
};

static void pod_free(struct pod_paths *pods, struct paths_of_pod *pod)
{
	HASH_DEL(pods->table, pod);
	container_paths_free(&pod->paths);
	free(pod);
}

void pod_paths_close(struct pod_paths *pods)
{
	while (pods->table)
		pod_free(pods, pods->table);
}

static struct paths_of_pod *pod_find(const struct pod_paths *pods, const char *uid)
{
	struct paths_of_pod *pod;

	HASH_FIND_STR(pods->table, uid, pod);
	return pod;
}

void pod_paths_take_found(struct pod_paths *pods, const struct search_job *search)
{
	struct paths_of_pod *pod, *next;

	for (size_t i = 0; i < search->sought_count; i++) {
		const struct sought_pod *sought = &search->sought[i];

		if (!sought->paths.count)
			continue;
		pod = pod_find(pods, sought->uid);
		if (!pod) {
			pod = xcalloc(1, sizeof(*pod));
			memcpy(pod->uid, sought->uid, sizeof(pod->uid));
			HASH_ADD_STR(pods->table, uid, pod);
		}
		container_paths_merge(&pod->paths, &sought->paths);
		pod->changed = ++pods->changes;
	}
	/* Nobody asks for the paths of a pod that is gone, so they wait until there are many. */
	if (HASH_COUNT(pods->table) <= HASH_COUNT(pods->accounts->table))
		return;
	HASH_ITER(hh, pods->table, pod, next)
		if (!account_find(pods->accounts, pod->uid))
			pod_free(pods, pod);
}

uint64_t pod_paths_changed(const struct pod_paths *pods, const struct account *account)
{
	const struct paths_of_pod *pod = pod_find(pods, account->id);

	return pod ? pod->changed : 0;
}

static void add_nameless_layer(struct container_paths *paths, const char *folder)
{
	AUTO(free_memory) char *upper = layer_paths_upper(folder);
	const struct container_path *mount = upper ? container_paths_find(paths, upper, 0) : NULL;

	if (upper && (!mount || !streq(mount->host_path, upper)))
		container_paths_add(paths, &(struct container_path){ upper, .path = "/" });
}

void pod_paths_copy(const struct pod_paths *pods, const struct account *account,
		    struct container_paths *out)
{
	const struct paths_of_pod *pod = pod_find(pods, account->id);

	if (account->kind != HOLDER_POD)
		return;
	for (size_t i = 0; pod && i < pod->paths.count; i++)
		container_paths_add(out, &pod->paths.items[i]);
	for (const struct owned_dir *dir = pods->dirs->of_layers; dir; dir = dir->next_alike)
		if (dir->slot.account == account)
			add_nameless_layer(out, dir->path);
}
