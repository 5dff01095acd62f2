/* The pinned links, which keep programs attached: nt_link_<object>_<copy or "sizes">_<program>. */
#pragma once

#include "kernel/objects.h"
#include "kernel/pins.h"

/* The caller frees these. A `copy` of -1 stands for all copies, and for the sizes too. */
char *link_prefix(enum object_kind kind, int copy);
char *size_link_prefix(enum object_kind kind);

/* Pins it in place of whatever had that name. `*link` is the caller's even after a failure. */
int link_attach(const struct pins *pins, const char *name, const struct bpf_program *program,
		struct bpf_link **link, struct error *error);

/* Whether an earlier agent left programs of this kind attached. */
bool links_pinned(const struct pins *pins, enum object_kind kind);

/*
 * Whether sizes are followed wherever inodes are. A release that knows nothing of bytes removes
 * their links with its own, which is how a rollback shows.
 */
bool size_links_pinned(const struct pins *pins);
void size_links_remove(const struct pins *pins, enum object_kind kind);
