#include "kube/volumes.h"

#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/backoff.h"

#define REQUESTS_AT_ONCE       4
#define PROVISIONER_ANNOTATION "pv.kubernetes.io/provisioned-by"

/* A claim that is missing, unbound or forbidden stays so for a while, if not for good. */
#define FIRST_PAUSE_MS 1000
#define LAST_PAUSE_MS  600000

struct volume_lookup {
	struct volume_lookup *prev, *next;
	struct kube_volumes *volumes;
	char *pod_uid, *namespace, *claim;
	char *place; /* NULL unless the volume is known to go with its pod */
	struct kube_call *call;
	uint64_t pause_ms; /* 0 until it has failed */
	uint64_t due_ms;   /* 0: the pause has yet to begin */
	bool done, listed;
	bool lent; /* for good: what the borrower wrote outlasts it */
};

struct kube_volumes {
	struct kube_client *client;
	const struct kube_view *view;
	volume_found *found;
	volume_lost *lost;
	void *context;
	struct volume_lookup *lookups;
	uint64_t generation;
	bool warned;
};

struct kube_volumes *volumes_create(struct kube_client *client, const struct kube_view *view,
				    volume_found *found, volume_lost *lost, void *context)
{
	struct kube_volumes *volumes = xcalloc(1, sizeof(*volumes));

	*volumes = (struct kube_volumes){ client, view,	   found,
					  lost,	  context, .generation = UINT64_MAX };
	return volumes;
}

static void lookup_free(struct kube_volumes *volumes, struct volume_lookup *lookup)
{
	DL_DELETE(volumes->lookups, lookup);
	kube_cancel(lookup->call);
	free(lookup->pod_uid);
	free(lookup->namespace);
	free(lookup->claim);
	free(lookup->place);
	free(lookup);
}

void volumes_free(struct kube_volumes *volumes)
{
	while (volumes && volumes->lookups)
		lookup_free(volumes, volumes->lookups);
	free(volumes);
}

static void lookup_fail(struct volume_lookup *lookup, const struct kube_reply *reply)
{
	if (reply->status == 403 && !lookup->volumes->warned) {
		lookup->volumes->warned = true;
		log_warn(
			"cannot tell whether the volume of claim %s/%s goes with its pod, so it counts as `elsewhere`: %s; let the agent get persistentvolumeclaims and persistentvolumes",
			lookup->namespace, lookup->claim, reply->message);
	}
	lookup->pause_ms = MIN(2 * lookup->pause_ms ?: FIRST_PAUSE_MS, LAST_PAUSE_MS);
	lookup->due_ms = 0;
}

/* Takes `path`. */
static void lookup_get(struct volume_lookup *lookup, char *path,
		       void (*on_done)(void *context, const struct kube_reply *reply))
{
	const struct kube_request request = { .path = path, .on_done = on_done, .context = lookup };

	lookup->call = kube_send(lookup->volumes->client, &request);
	free(path);
}

/* NULL for a kind that is never on the node's own disk. */
static char *place_of(const json_t *volume)
{
	const json_t *spec = json_object_get(volume, "spec");
	const json_t *directory =
		json_object_get(spec, "hostPath") ?: json_object_get(spec, "local");
	const char *path = member_text(directory, "path");

	if (json_object_get(spec, "csi"))
		return xasprintf("volumes/kubernetes.io~csi/%s/mount",
				 metadata_text(volume, "name"));
	return *path == '/' ? xstrdup(path) : NULL;
}

/* `Delete` is only a wish where no provisioner or driver is there to carry it out. */
static bool goes_with_claim(const json_t *volume)
{
	const json_t *spec = json_object_get(volume, "spec");
	const json_t *metadata = json_object_get(volume, "metadata");
	const char *policy = member_text(spec, "persistentVolumeReclaimPolicy");

	if (streq(policy, "Recycle"))
		return json_object_get(spec, "hostPath");
	return streq(policy, "Delete") &&
	       (json_object_get(spec, "csi") ||
		*member_text(json_object_get(metadata, "annotations"), PROVISIONER_ANNOTATION));
}

static void lookup_report(const struct volume_lookup *lookup)
{
	const struct kube_volumes *volumes = lookup->volumes;

	if (lookup->place)
		volumes->found(lookup->pod_uid, lookup->place, lookup->lent, volumes->context);
}

static void on_volume(void *context, const struct kube_reply *reply)
{
	struct volume_lookup *lookup = context;

	lookup->call = NULL;
	lookup->done = !reply->error;
	if (reply->error)
		lookup_fail(lookup, reply);
	else if (goes_with_claim(reply->body))
		lookup->place = place_of(reply->body);
	lookup_report(lookup);
}

/* The name alone does not make a claim the pod's: another may have had it first. */
static bool is_owned_by(const json_t *claim, const char *pod_uid)
{
	json_t *owners = json_object_get(json_object_get(claim, "metadata"), "ownerReferences");
	json_t *owner = json_array_get(owners, 0);

	return json_array_size(owners) == 1 && streq(member_text(owner, "uid"), pod_uid);
}

static void on_claim(void *context, const struct kube_reply *reply)
{
	struct volume_lookup *lookup = context;
	const char *volume = member_text(json_object_get(reply->body, "spec"), "volumeName");
	const char *phase = member_text(json_object_get(reply->body, "status"), "phase");

	lookup->call = NULL;
	/* Until it is bound, `volumeName` is only what its author asks for. */
	if (reply->error || !streq(phase, "Bound") || !is_owned_by(reply->body, lookup->pod_uid))
		lookup_fail(lookup, reply);
	else
		lookup_get(lookup, kube_path("/api/v1/persistentvolumes/%s", volume), on_volume);
}

static void note_volume(struct kube_volumes *volumes, const struct pod *pod, const char *name)
{
	AUTO(free_memory) char *claim = xasprintf("%s-%s", pod->name, name);
	struct volume_lookup *lookup;

	DL_FOREACH(volumes->lookups, lookup)
		if (streq(lookup->pod_uid, pod->uid) && streq(lookup->claim, claim))
			break;
	if (!lookup) {
		lookup = xcalloc(1, sizeof(*lookup));
		*lookup = (struct volume_lookup){ .volumes = volumes,
						  .pod_uid = xstrdup(pod->uid),
						  .namespace = xstrdup(pod->namespace),
						  .claim = TAKE(claim) };
		DL_APPEND(volumes->lookups, lookup);
	}
	lookup->listed = true;
}

static void note_borrower(struct kube_volumes *volumes, const struct pod *pod, const char *claim)
{
	struct volume_lookup *lookup;

	DL_FOREACH(volumes->lookups, lookup) {
		if (lookup->lent || !streq(lookup->claim, claim) ||
		    !streq(lookup->namespace, pod->namespace) || streq(lookup->pod_uid, pod->uid))
			continue;
		lookup->lent = true;
		lookup_report(lookup);
	}
}

static void follow_pods(struct kube_volumes *volumes)
{
	struct volume_lookup *lookup, *next;

	for (const struct pod *pod = NULL; (pod = view_next_pod(volumes->view, pod));)
		for (size_t i = 0; i < pod->ephemeral_volumes.count; i++)
			note_volume(volumes, pod, pod->ephemeral_volumes.items[i]);
	DL_FOREACH_SAFE(volumes->lookups, lookup, next) {
		if (lookup->listed) {
			lookup->listed = false;
			continue;
		}
		volumes->lost(lookup->pod_uid, volumes->context);
		lookup_free(volumes, lookup);
	}
	for (const struct pod *pod = NULL; (pod = view_next_pod(volumes->view, pod));)
		for (size_t i = 0; i < pod->claims.count; i++)
			note_borrower(volumes, pod, pod->claims.items[i]);
	volumes->generation = view_status(volumes->view).changes;
}

void volumes_tick(struct kube_volumes *volumes, uint64_t now_ms)
{
	unsigned under_way = 0;
	struct volume_lookup *lookup;

	if (volumes->generation != view_status(volumes->view).changes)
		follow_pods(volumes);
	DL_FOREACH(volumes->lookups, lookup)
		under_way += lookup->call != NULL;
	DL_FOREACH(volumes->lookups, lookup) {
		if (lookup->done || lookup->call)
			continue;
		if (!lookup->due_ms)
			lookup->due_ms =
				now_ms + lookup->pause_ms + jitter((uint32_t)lookup->pause_ms / 4);
		if (now_ms < lookup->due_ms || under_way++ >= REQUESTS_AT_ONCE)
			continue;
		lookup_get(lookup,
			   kube_path("/api/v1/namespaces/%s/persistentvolumeclaims/%s",
				     lookup->namespace, lookup->claim),
			   on_claim);
	}
}

bool volumes_pending(const struct kube_volumes *volumes)
{
	const struct volume_lookup *lookup;

	DL_FOREACH(volumes->lookups, lookup)
		if (!lookup->done && !lookup->pause_ms)
			return true;
	return false;
}
