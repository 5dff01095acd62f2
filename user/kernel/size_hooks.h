/*
 * The programs that count bytes. The cheap ones are pinned. The exact one comes and goes, and ends
 * with the agent. They need no backups: the next event about a file heals one that was skipped.
 */
#pragma once

#include "kernel/map_set.h"

/* Each array is by the kind of the filesystem's inode programs. */
struct size_hooks {
	struct maps *maps;
	const struct pins *pins;

	struct bpf_link **links;
	size_t link_count;
	struct bpf_link *exact[HOOKED_OBJECTS];
	struct error problems[HOOKED_OBJECTS]; /* why they could not be attached; else empty */
};

/* Pinned programs stay attached. */
void size_hooks_close(struct size_hooks *hooks);

/*
 * Attaches this release's cheap programs in place of the pinned ones, and returns NULL or why not.
 * Only the first call tries, since sizes that were missed meanwhile would never be made up.
 */
const char *size_hooks_attach(struct size_hooks *hooks, enum object_kind kind);

/* Takes up to a tenth of a second, so one worker does it. Returns 0 or -errno. */
int size_hooks_set_exact(struct size_hooks *hooks, enum object_kind kind, bool exact);
