/*
 * Requests to the API server, many at once on one thread. Only the functions that say so block.
 * Callbacks run inside kube_tick, never inside kube_send, and may send and cancel freely.
 */
#pragma once

#include <jansson.h>
#include <poll.h>
#include <stddef.h>
#include <time.h>

#include "base/error.h"
#include "base/json_split.h"
#include "kube/credentials.h"

/* etcd refuses objects over 1.5 MiB, and JSON takes more room than its protobuf. */
#define KUBE_OBJECT_MAX_BYTES (4 << 20)
#define KUBE_TIMEOUT_MS	      30000

/* For the `accept` of a list. */
#define KUBE_METADATA_ONLY                                                                         \
	"application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

/* Likewise of one object, or of a watch. */
#define KUBE_METADATA_OF_ONE                                                                       \
	"application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

/* For the `accept` of a list that is only counted. With includeObject=None, an object is a line. */
#define KUBE_TABLE "application/json;as=Table;g=meta.k8s.io;v=v1"

/* Valid until the callback returns. */
struct kube_reply {
	int error;    /* 0 for a whole 2xx reply, else -errno: -EREMOTEIO if it has a status */
	int status;   /* HTTP; 0 if no whole reply came */
	json_t *body; /* NULL if it was streamed, or is not JSON */
	unsigned retry_after_s; /* 0 without that header */
	time_t server_time;	/* its Date header; 0 or less without one */
	const char *message;	/* on an error, one printable line with the cause; else "" */
};

struct kube_request {
	const char *method;  /* NULL: GET. A PATCH is a JSON merge patch */
	const char *path;    /* with its query; see kube_path */
	const json_t *body;  /* or NULL */
	const char *accept;  /* NULL: application/json */
	unsigned timeout_ms; /* for all of it; 0: KUBE_TIMEOUT_MS */
	bool compress;	     /* ask for gzip. Unpacking a long reply can hold up kube_tick */
	/* If set, runs when a 2xx status has come, before any of the body. */
	void (*on_open)(void *context);
	/* If set, takes a 2xx body as it arrives. -errno ends the call with that error. */
	int (*on_data)(void *context, const char *data, size_t size);
	/*
	 * If set, the call only connects. This gets libcurl's handle to send and receive on, and
	 * the request line and headers of a GET. The call then lasts until it is cancelled.
	 */
	void (*on_connect)(void *context, void *easy, const char *head);
	/* Runs exactly once unless the call is cancelled. The call is gone by then. May be NULL. */
	void (*on_done)(void *context, const struct kube_reply *reply);
	void *context;
};

struct kube_client;
struct kube_call;

/* Takes `credentials`, also on failure. Does no I/O to the server. */
int kube_open(struct credentials *credentials, struct kube_client **out, struct error *error);

/* The same, with the credentials that credentials_for_cli finds. */
int kube_open_for_cli(const char *kubeconfig, const char *context, struct kube_client **out,
		      struct error *error);

/* Cancels what is under way. Free the client's users (view, events...) first. Takes NULL. */
void kube_close(struct kube_client *client);

const struct credentials *kube_credentials(const struct kube_client *client);

/* Copies what it needs of `request`. Never fails: every failure goes to on_done. Never retries. */
struct kube_call *kube_send(struct kube_client *client, const struct kube_request *request);

/* No callback of the call runs after this. The server may still act on it. Takes NULL. */
void kube_cancel(struct kube_call *call);

/* Call kube_tick when this is readable. */
int kube_fd(const struct kube_client *client);

/* Also call it by this time. Each send or cancel can move that, so ask just before a poll. */
uint64_t kube_due_ms(const struct kube_client *client);

/* Moves the requests on and runs their callbacks. Never sleeps. */
void kube_tick(struct kube_client *client);

/* A copy of `text` without the call's token, which a proxy or a webhook may quote back. */
char *kube_redact(const struct kube_call *call, const char *text);

/* Like xasprintf, but only for %s and %%, and it percent-encodes each argument. */
char *kube_path(const char *format, ...) PRINTF(1, 2);

/* The rest blocks, for commands. It honours Retry-After, and tries a GET again after a fault. */

/* Sleeps until the client has work, or for `timeout_ms`, and ticks it once. */
void kube_wait(struct kube_client *client, unsigned timeout_ms);

/*
 * Sends one request. Returns 0 for 2xx, -ENOENT for 404, -EACCES for 401 and 403, -EEXIST for 409,
 * or another -errno. `reply` may be NULL; the caller drops the reference.
 */
int kube_fetch(struct kube_client *client, const char *method, const char *path, const json_t *body,
	       json_t **reply, struct error *error);

/*
 * A GET for a caller that is short of time: each try is brief, and none is planned for after
 * `limit_ms`. Only 2xx, 401, 403 and 404 end the tries. Returns the last HTTP status, or 0.
 */
int kube_get_until(struct kube_client *client, const char *path, uint64_t limit_ms, json_t **reply,
		   struct error *error);

/* Waits in place of poll, for a command that has more to do meanwhile. False gives up. */
struct kube_idler {
	bool (*wait)(void *context, struct pollfd *fds, size_t count, unsigned timeout_ms);
	void *context;
};

/* Returns 0 or -ECANCELED, perhaps early, and need not set `revents`. `idler` may be NULL. */
int kube_idle(const struct kube_idler *idler, struct pollfd *fds, size_t count, unsigned timeout_ms,
	      struct error *error);

struct kube_list_handler {
	/* Each object in turn, without `kind`. -errno, with `error` set, ends the list. */
	int (*on_item)(void *context, json_t *item, struct error *error);
	/* The list begins again (expired, or cut short): forget its items. May be NULL. */
	void (*on_restart)(void *context);
	/* For an item that is too large, with its leading members. NULL: fail instead. */
	int (*on_skipped)(void *context, json_t *head, const char *why);
	void *context;
	const struct json_field *fields; /* what to keep of each item; NULL keeps all */
	const char *accept;		 /* for kube_list, as in struct kube_request */
	const struct kube_idler *idler;	 /* for kube_list; may be NULL */
};

/* Lists `path`, which may have a query, in pages. One object is in memory at a time. */
int kube_list(struct kube_client *client, const char *path, const struct kube_list_handler *handler,
	      struct error *error);
