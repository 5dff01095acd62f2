/* Follows one collection of API objects for ever: list it, watch it, and recover from faults. */
#pragma once

#include <stdint.h>

#include "kube/client.h"

#define REFUSED_RETRY_MS 600000

/* These are called from inside kube_tick. */
struct reflector_handler {
	/* A list begins. Its objects count only if it ends; one that fails just begins again. */
	void (*list_begin)(void *context); /* may be NULL */
	void (*list_end)(void *context);
	/* An object of that list if `listed`, else one that the watch shows as added or changed. */
	void (*store)(void *context, json_t *object, bool listed);
	/* Only the object's metadata can be relied on. */
	void (*remove)(void *context, json_t *object);
	void *context;
};

struct reflector_config {
	const char *what;      /* for messages, such as "pods" */
	const char *path;      /* copied */
	const char *list_path; /* a constant, if less is to be listed than is watched; else NULL */
	bool metadata_only;
	/* If set, a 403 is logged once, with this, and asked again only after REFUSED_RETRY_MS. */
	const char *if_refused;
	const struct json_field *fields;
	bool sheds; /* a member of metadata, spec or status may be JSON_SPLIT_SHED */
	struct reflector_handler handler;
	/* The server is asked to end a watch after one to two times this. 0: five minutes. */
	unsigned watch_s;
};

struct reflector_status {
	bool synced;	     /* a whole list has been read */
	uint64_t changes;    /* rises with each whole list and each change after it */
	uint64_t skipped;    /* objects left out or trimmed, as too large or not decodable */
	const char *problem; /* why what is held may be out of date, already logged; or NULL */
};

struct reflector;

struct reflector *reflector_create(struct kube_client *client,
				   const struct reflector_config *config);
void reflector_free(struct reflector *reflector);

/* Returns the milliseconds until it has something to do. */
unsigned reflector_tick(struct reflector *reflector, uint64_t now_ms);

struct reflector_status reflector_status(const struct reflector *reflector);

/* There is no problem, and the server has been heard from as lately as can be expected. */
bool reflector_fresh(const struct reflector *reflector, uint64_t now_ms);

/* Gives up a watch that is about to have been silent for too long, and lists again. */
void reflector_keep_fresh(struct reflector *reflector, uint64_t now_ms);

/* Counts an object that is not kept whole, and logs "NAMESPACE/NAME is HOW: WHY". */
void reflector_note_skipped(struct reflector *reflector, const json_t *object, const char *how,
			    const char *why);
