/* The pin directory: a folder on bpffs that keeps maps and links alive while no agent runs. */
#pragma once

#include <dirent.h>
#include <stdbool.h>

#include "base/error.h"

struct pins {
	char *path; /* NULL when nothing is pinned */
	int fd;	    /* holds the lock */
};

/*
 * Locks `path`: -EBUSY if another agent has. With `create` it makes the directory, mounting bpffs
 * if need be; without, a missing one is -ENOENT.
 */
int pins_open(struct pins *pins, const char *path, bool create, struct error *error);
void pins_close(struct pins *pins);

/* Returns a descriptor of the pinned object, or -errno. */
int pins_get(const struct pins *pins, const char *name);

/* Pins `fd`, replacing in one step whatever had that name. */
int pins_put(const struct pins *pins, const char *name, int fd);

/* A listing for pins_next(), which the caller closes. NULL is an empty one. */
DIR *pins_list(const struct pins *pins);

/* The name of the next pin that starts with `prefix`, or NULL. The caller may remove that pin. */
const char *pins_next(DIR *list, const char *prefix);

/* Whether the name of any pin starts with `prefix`. */
bool pins_exist(const struct pins *pins, const char *prefix);

void pins_remove(const struct pins *pins, const char *name);

/* Removes all our pins but those of the history, and nothing else that is in the directory. */
void pins_clear(const struct pins *pins);

/* The same with the history, and then the directory if that is empty. */
int pins_destroy(const struct pins *pins, struct error *error);

#define PIN_PREFIX	   "nt_"
#define HISTORY_PIN_PREFIX "nt_history"
#define LINK_PIN_PREFIX	   "nt_link_"
