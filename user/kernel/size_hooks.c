#include "kernel/size_hooks.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "kernel/links.h"

#define EXACT_PROGRAM "nt_size_exact"

void size_hooks_close(struct size_hooks *hooks)
{
	while (hooks->link_count)
		bpf_link__destroy(hooks->links[--hooks->link_count]);
	free(TAKE(hooks->links));
	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS; kind++)
		bpf_link__destroy(TAKE(hooks->exact[kind]));
}

static bool is_cheap_hook(const struct bpf_program *program)
{
	return bpf_program__type(program) == BPF_PROG_TYPE_TRACING &&
	       !streq(bpf_program__name(program), EXACT_PROGRAM);
}

static int attach_all(struct size_hooks *hooks, enum object_kind kind, struct bpf_object *object,
		      struct error *error)
{
	AUTO(free_memory) char *prefix = size_link_prefix(kind);
	AUTO(close_dir) DIR *list = NULL;
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		AUTO(free_memory)
		char *name = xasprintf("%s%s", prefix, bpf_program__name(program));
		int r;

		if (!is_cheap_hook(program))
			continue;
		r = link_attach(hooks->pins, name, program, APPEND(hooks->links, hooks->link_count),
				error);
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
	size_t earlier_links = hooks->link_count;
	struct bpf_object *object = NULL;

	if (hooks->maps->sizers[kind] || *problem->text)
		return *problem->text ? problem->text : NULL;
	if (maps_open_object(hooks->maps, object_of_sizes(kind), &object, problem) == 0 &&
	    object_load(object, problem) == 0 && attach_all(hooks, kind, object, problem) == 0) {
		hooks->maps->sizers[kind] = object;
		return NULL;
	}
	size_links_remove(hooks->pins, kind);
	while (hooks->link_count > earlier_links)
		bpf_link__destroy(hooks->links[--hooks->link_count]);
	bpf_object__close(object);
	return problem->text;
}

int size_hooks_set_exact(struct size_hooks *hooks, enum object_kind kind, bool exact)
{
	if (!exact)
		bpf_link__destroy(TAKE(hooks->exact[kind]));
	else if (!hooks->exact[kind])
		hooks->exact[kind] = bpf_program__attach(
			bpf_object__find_program_by_name(hooks->maps->sizers[kind], EXACT_PROGRAM));
	return exact && !hooks->exact[kind] ? -errno : 0;
}
