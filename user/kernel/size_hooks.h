/*
 * The programs that count bytes. The cheap ones are pinned. The exact ones come and go, and end
 * with the agent. They need no backups: the next event about a file heals one that was skipped.
 */
#pragma once

#include "kernel/map_set.h"

#define EXACT_HOOK_PREFIX "nt_exact_" /* of the programs' names */

struct size_links {
	struct bpf_link **links;
	size_t count;
};

/* Each array is by the kind of the filesystem's inode programs. */
struct size_hooks {
	struct maps *maps;
	const struct pins *pins;

	struct size_links cheap[HOOKED_OBJECTS], exact[HOOKED_OBJECTS];
	struct error problems[HOOKED_OBJECTS]; /* why they could not be attached; else empty */
};

/* Pinned programs stay attached. */
void size_hooks_close(struct size_hooks *hooks);

/*
 * Attaches this release's cheap programs in place of the pinned ones, and returns NULL or why not.
 * Only the first call tries, since sizes that were missed meanwhile would never be made up.
 */
const char *size_hooks_attach(struct size_hooks *hooks, enum object_kind kind);

/* Takes up to a tenth of a second, so one worker does it. Attaches all or none. */
int size_hooks_set_exact(struct size_hooks *hooks, enum object_kind kind, bool exact);
