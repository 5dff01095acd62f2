#include "kernel/size_hooks.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "kernel/links.h"

static void size_links_close(struct size_links *set)
{
	while (set->count)
		bpf_link__destroy(set->links[--set->count]);
	free(TAKE(set->links));
}

void size_hooks_close(struct size_hooks *hooks)
{
	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS; kind++) {
		size_links_close(&hooks->cheap[kind]);
		size_links_close(&hooks->exact[kind]);
	}
}

static bool is_exact_hook(const struct bpf_program *program)
{
	return skip_prefix(bpf_program__name(program), EXACT_HOOK_PREFIX);
}

static bool is_cheap_hook(const struct bpf_program *program)
{
	return bpf_program__type(program) == BPF_PROG_TYPE_TRACING && !is_exact_hook(program);
}

static int attach_all(struct size_hooks *hooks, enum object_kind kind, struct bpf_object *object,
		      struct error *error)
{
	AUTO(free_memory) char *prefix = size_link_prefix(kind);
	struct size_links *set = &hooks->cheap[kind];
	AUTO(close_dir) DIR *list = NULL;
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		AUTO(free_memory)
		char *name = xasprintf("%s%s", prefix, bpf_program__name(program));
		int r;

		if (!is_cheap_hook(program))
			continue;
		r = link_attach(hooks->pins, name, program, APPEND(set->links, set->count), error);
		if (r < 0)
			return r;
	}
	list = pins_list(hooks->pins);
	for (const char *name; (name = pins_next(list, prefix));)
		if (!bpf_object__find_program_by_name(object, skip_prefix(name, prefix)))
			pins_remove(hooks->pins, name);
	return 0;
}

const char *size_hooks_attach(struct size_hooks *hooks, enum object_kind kind)
{
	struct error *problem = &hooks->problems[kind];
	struct bpf_object *object = NULL;

	if (hooks->maps->sizers[kind] || *problem->text)
		return *problem->text ? problem->text : NULL;
	if (maps_open_object(hooks->maps, object_of_sizes(kind), &object, problem) == 0 &&
	    object_load(object, problem) == 0 && attach_all(hooks, kind, object, problem) == 0) {
		hooks->maps->sizers[kind] = object;
		return NULL;
	}
	size_links_remove(hooks->pins, kind);
	size_links_close(&hooks->cheap[kind]);
	bpf_object__close(object);
	return problem->text;
}

int size_hooks_set_exact(struct size_hooks *hooks, enum object_kind kind, bool exact)
{
	struct size_links *set = &hooks->exact[kind];
	struct bpf_program *program;

	if (!exact)
		size_links_close(set);
	if (!exact || set->count)
		return 0;
	bpf_object__for_each_program(program, hooks->maps->sizers[kind]) {
		struct bpf_link *link;

		if (!is_exact_hook(program))
			continue;
		link = bpf_program__attach(program);
		if (!link) {
			int r = -errno;

			size_links_close(set);
			return r;
		}
		*APPEND(set->links, set->count) = link;
	}
	return 0;
}
