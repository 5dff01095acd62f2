#include "act/uninstall.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "fit/incoming_pod.h"
#include "fit/filters.h"
#include "kube/backoff.h"

/* Well inside the 30 s that a pod has to stop, which must also do for the taints. */
#define ASK_LIMIT_MS   12000
#define ASK_TIMEOUT_MS 5000

enum outlook {
	OUTLOOK_UNKNOWN,
	OUTLOOK_REPLACED,
	OUTLOOK_DELETED,
	OUTLOOK_DESELECTED,
	OUTLOOK_LOCKED_OUT,
};

struct inquiry {
	const struct kube_view *view; /* NULL: ask only whether the object is being deleted */
	uint64_t limit_ms;
	bool waiting;
	enum outlook outlook;
	struct backoff backoff;
	struct error problem; /* why the outlook is unknown */
};

/* The node's labels are from the watch. The DaemonSet's controller acted on the same event. */
static enum outlook read_daemonset(struct inquiry *inquiry, const json_t *daemonset)
{
	const json_t *template = read_member(read_member(daemonset, "spec"), "template");
	const struct node *node = view_node(inquiry->view);
	struct reader reader = { .error = &inquiry->problem };
	AUTO(incoming_pod_free) struct incoming_pod pod = { 0 };

	incoming_pod_read(&reader, "DaemonSet", read_member(template, "spec"), &pod);
	if (reader.status == 0 && node && !fit_keeps_running(&pod, node))
		return OUTLOOK_DESELECTED;
	return OUTLOOK_REPLACED;
}

/*
 * Helm deletes the account and its roles a moment after the DaemonSet, so being refused is the
 * usual sign of an uninstall. Where it is not one, the next agent only has to walk the directories
 * again.
 */
static void on_answer(void *context, const struct kube_reply *reply)
{
	struct inquiry *inquiry = context;

	inquiry->waiting = false;
	if (reply->status == 404 || *metadata_text(reply->body, "deletionTimestamp")) {
		inquiry->outlook = OUTLOOK_DELETED;
	} else if (!reply->error) {
		inquiry->outlook =
			inquiry->view ? read_daemonset(inquiry, reply->body) : OUTLOOK_REPLACED;
	} else if (reply->status == 401 || reply->status == 403) {
		inquiry->outlook = OUTLOOK_LOCKED_OUT;
	} else {
		error_set(&inquiry->problem, reply->error, "%s", reply->message);
		backoff_fail(&inquiry->backoff, reply->retry_after_s, clock_now_ms());
	}
}

static void inquire(struct kube_client *client, const char *path, struct inquiry *inquiry)
{
	const struct kube_request request = {
		.path = path, .timeout_ms = ASK_TIMEOUT_MS, .on_done = on_answer, .context = inquiry
	};

	while (inquiry->outlook == OUTLOOK_UNKNOWN &&
	       inquiry->backoff.until_ms < inquiry->limit_ms) {
		unsigned pause_ms = time_until(inquiry->backoff.until_ms, clock_now_ms());

		if (!inquiry->waiting && pause_ms == 0) {
			inquiry->waiting = true;
			kube_send(client, &request);
		}
		kube_wait(client, inquiry->waiting ? ASK_TIMEOUT_MS : pause_ms);
	}
}

static enum outlook find_outlook(struct agent *agent)
{
	const char *name = agent->options->daemonset;
	AUTO(free_memory)
	char *namespace = kube_escape(kube_credentials(agent->client)->namespace ?: "default");
	AUTO(free_memory)
	char *path = xasprintf("/apis/apps/v1/namespaces/%s/daemonsets/%s", namespace, name);
	AUTO(free_memory) char *namespace_path = xasprintf("/api/v1/namespaces/%s", namespace);
	struct inquiry daemonset = { .view = agent->view,
				     .limit_ms = clock_now_ms() + ASK_LIMIT_MS };
	struct inquiry home = { .limit_ms = daemonset.limit_ms };

	inquire(agent->client, path, &daemonset);
	if (daemonset.outlook == OUTLOOK_UNKNOWN)
		log_warn("cannot read the DaemonSet %s, so pins and taints stay: %s", name,
			 daemonset.problem.text);
	if (daemonset.outlook != OUTLOOK_REPLACED)
		return daemonset.outlook;

	/*
	 * A namespace that is deleted loses its pods first, while the DaemonSet still looks well.
	 */
	inquire(agent->client, namespace_path, &home);
	return home.outlook == OUTLOOK_DELETED ? OUTLOOK_DELETED : OUTLOOK_REPLACED;
}

bool departure_handle(struct agent *agent)
{
	static const char *const causes[] = {
		[OUTLOOK_DELETED] = "is deleted",
		[OUTLOOK_DESELECTED] = "no longer runs on this node",
		[OUTLOOK_LOCKED_OUT] = "may no longer be read",
	};
	const char *name = agent->options->daemonset;
	enum outlook outlook = name && agent->client ? find_outlook(agent) : OUTLOOK_UNKNOWN;
	struct error error;

	if (outlook == OUTLOOK_UNKNOWN || outlook == OUTLOOK_REPLACED)
		return false;
	log_info("the DaemonSet %s %s, so counting ends here", name, causes[outlook]);
	if (ledger_unpin(agent->ledger, &error) < 0)
		log_error("%s", error.text);
	/* Those that are locked out leave this to the chart's cleanup Job. */
	if (outlook != OUTLOOK_LOCKED_OUT && tainter_remove_all(agent->tainter, &error) < 0)
		log_warn("%s; 'nodetally cleanup --cluster' removes what is left", error.text);
	return true;
}
