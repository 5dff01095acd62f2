#include "kernel/links.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* Of the cheap programs of each filesystem, this is attached last. */
#define LAST_SIZE_PROGRAM "nt_size_written"

char *link_prefix(enum object_kind kind, int copy)
{
	return copy < 0 ? xasprintf(LINK_PIN_PREFIX "%s_", object_name(kind))
			: xasprintf(LINK_PIN_PREFIX "%s_%d_", object_name(kind), copy);
}

char *size_link_prefix(enum object_kind kind)
{
	return xasprintf(LINK_PIN_PREFIX "%s_sizes_", object_name(kind));
}

int link_attach(const struct pins *pins, const char *name, const struct bpf_program *program,
		struct bpf_link **link, struct error *error)
{
	int r;

	*link = bpf_program__attach(program);
	r = *link ? pins_put(pins, name, bpf_link__fd(*link)) : -errno;
	if (r < 0)
		return error_set(error, r, "cannot attach and pin %s: %s; run `nodetally doctor`",
				 bpf_program__section_name(program), strerror(-r));
	return 0;
}

bool links_pinned(const struct pins *pins, enum object_kind kind)
{
	AUTO(free_memory) char *prefix = link_prefix(kind, 0);

	return pins_exist(pins, prefix);
}

bool size_links_pinned(const struct pins *pins)
{
	for (enum object_kind kind = OBJECT_EXT4; kind < HOOKED_OBJECTS; kind++) {
		AUTO(free_memory) char *prefix = size_link_prefix(kind);
		AUTO(free_memory) char *last = xasprintf("%s" LAST_SIZE_PROGRAM, prefix);

		if (links_pinned(pins, kind) && !pins_exist(pins, last))
			return false;
	}
	return true;
}

void size_links_remove(const struct pins *pins, enum object_kind kind)
{
	AUTO(free_memory) char *prefix = size_link_prefix(kind);
	AUTO(close_dir) DIR *list = pins_list(pins);

	for (const char *name; (name = pins_next(list, prefix));)
		pins_remove(pins, name);
}
