#include "kernel/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "abi/calls.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "kernel/links.h"

/* A miss is counted before its backup runs, so a single check may see it too early. */
#define CHECKS_BEFORE_LOSS 3

/* With two, a busy CPU would skip both every few minutes. */
static const int copies_at[] = {
	[BACKUPS_NONE] = 1, [BACKUPS_FEW] = 3, [BACKUPS_MANY] = HOOK_COPIES_MAX
};

static char *link_name(enum object_kind kind, int copy, const struct bpf_program *program)
{
	AUTO(free_memory) char *prefix = link_prefix(kind, copy);

	return xasprintf("%s%s", prefix, bpf_program__name(program));
}

/* Recursion misses of the first copies: ours if they are attached, else the pinned ones. */
static int64_t misses(const struct hooks *hooks, enum object_kind kind)
{
	struct bpf_object *first = hooks->sets[kind].first;
	AUTO(free_memory) char *prefix = NULL;
	AUTO(close_dir) DIR *list = NULL;
	struct bpf_program *program;
	int64_t total = 0;

	if (first) {
		bpf_object__for_each_program(program, first)
			total += program_misses(bpf_program__fd(program));
		return total;
	}
	prefix = link_prefix(kind, 0);
	list = pins_list(hooks->pins);
	for (const char *name; (name = pins_next(list, prefix));) {
		AUTO(close_fd) int link_fd = pins_get(hooks->pins, name);
		AUTO(close_fd) int program_fd = -1;
		struct bpf_link_info link = {};
		uint32_t size = sizeof(link);

		if (link_fd >= 0 && bpf_obj_get_info_by_fd(link_fd, &link, &size) == 0)
			program_fd = bpf_prog_get_fd_by_id(link.prog_id);
		if (program_fd >= 0)
			total += program_misses(program_fd);
	}
	return total;
}

/*
 * The balance is the misses less the events that backups handled. Both move while they are read, so
 * this gives two bounds.
 */
static void balance_read(const struct hooks *hooks, bool pinned_too, int64_t *low, int64_t *high)
{
	int64_t rescued_before = (int64_t)hooks->maps->control->rescued, total = 0;

	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS; kind++) {
		if (pinned_too || hooks->sets[kind].first)
			total += misses(hooks, kind);
	}
	*low = total - (int64_t)hooks->maps->control->rescued;
	*high = total - rescued_before;
}

/* Counts a rise in the balance as lost events, and returns whether there was one. */
static bool balance_settle(struct hooks *hooks, int64_t balance)
{
	volatile struct nt_control *control = hooks->maps->control;
	int64_t lost = balance - control->miss_balance;

	hooks->suspect_checks = 0;
	if (lost <= 0)
		return false;
	control->lost.recursion += (uint64_t)lost;
	control->miss_balance = balance;
	return true;
}

static void backups_step_up(struct hooks *hooks)
{
	hooks->backups = MIN(hooks->backups + 1, BACKUPS_MANY);
	hooks->maps->control->backups_needed = hooks->backups;
}

int hooks_open(struct hooks *hooks, const struct maps *maps, const struct pins *pins,
	       struct error *error)
{
	int64_t low, high;
	int r;

	*hooks = (struct hooks){ .maps = maps, .pins = pins };
	hooks->backups = MIN(maps->control->backups_needed, BACKUPS_MANY);
	/* Linux 7.0 made tracepoints preemptible. */
	if (!hooks->backups && kernel_at_least(7, 0) && kernel_preempts_tasks())
		hooks->backups = BACKUPS_FEW;
	balance_read(hooks, true, &low, &high);
	/* With backups, one reading may see a miss that is about to be answered. */
	if (balance_settle(hooks, low) && !hooks->backups)
		backups_step_up(hooks);
	r = hooks_attach(hooks, OBJECT_CPU, error);
	if (r < 0)
		return r;
	hooks->events_fd =
		bpf_object__find_map_fd_by_name(hooks->sets[OBJECT_CPU].first, "nt_tree_events");
	return 0;
}

static void set_close(struct hook_set *set)
{
	while (set->link_count)
		bpf_link__destroy(set->links[--set->link_count]);
	bpf_object__close(TAKE(set->first));
}

void hooks_close(struct hooks *hooks)
{
	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS; kind++)
		set_close(&hooks->sets[kind]);
}

static int copy_load(const struct hooks *hooks, struct bpf_object **copies, enum object_kind kind,
		     struct nt_copy copy, struct error *error)
{
	int r = maps_open_object(hooks->maps, kind, &copies[copy.index], error);
	struct bpf_object *object = copies[copy.index];

	if (r < 0)
		return r;
	if (copy.count > 1)
		r = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
					       &copy, sizeof(copy));
	if (r == 0 && copy.index > 0)
		r = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "nt_marks"),
				      bpf_object__find_map_fd_by_name(copies[0], "nt_marks"));
	if (r < 0)
		return error_set(error, r,
				 "cannot set up the %s programs: %s; check the limit on open files",
				 object_name(kind), strerror(-r));
	return object_load(object, error);
}

/* The kernel runs a tracepoint's programs in the order of attaching, which backups rely on. */
static int copy_attach(const struct hooks *hooks, struct hook_set *set, enum object_kind kind,
		       struct bpf_object *object, int copy, struct error *error)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		AUTO(free_memory) char *name = link_name(kind, copy, program);
		int r = link_attach(hooks->pins, name, program, &set->links[set->link_count++],
				    error);

		if (r < 0)
			return r;
	}
	return 0;
}

static bool set_has_link(const struct hook_set *set, enum object_kind kind, const char *name)
{
	struct bpf_program *program;

	for (int copy = 0; copy < set->copies; copy++) {
		bpf_object__for_each_program(program, set->first) {
			AUTO(free_memory) char *own = link_name(kind, copy, program);

			if (streq(name, own))
				return true;
		}
	}
	return false;
}

/* Puts `set` in place of what is attached. The old programs' misses go with them. */
static void set_install(struct hooks *hooks, enum object_kind kind, const struct hook_set *set,
			int64_t old_misses)
{
	AUTO(free_memory) char *prefix = link_prefix(kind, -1);
	AUTO(free_memory) char *of_sizes = size_link_prefix(kind);
	AUTO(close_dir) DIR *list = pins_list(hooks->pins);

	for (const char *name; (name = pins_next(list, prefix));) {
		if (!set_has_link(set, kind, name) &&
		    !(set->link_count && skip_prefix(name, of_sizes)))
			pins_remove(hooks->pins, name);
	}
	set_close(&hooks->sets[kind]);
	hooks->sets[kind] = *set;
	hooks->maps->control->miss_balance -= old_misses;
	hooks->suspect_checks = 0;
}

static int set_replace(struct hooks *hooks, enum object_kind kind, struct error *error)
{
	/* The CPU programs run with interrupts off, so they need no backups. */
	struct hook_set set = { .copies = kind == OBJECT_CPU ? 1 : copies_at[hooks->backups] };
	struct bpf_object *copies[HOOK_COPIES_MAX] = {};
	int64_t old_misses;
	int r = 0;

	for (struct nt_copy copy = { 0, (uint32_t)set.copies }; copy.index < copy.count && r == 0;
	     copy.index++)
		r = copy_load(hooks, copies, kind, copy, error);
	old_misses = misses(hooks, kind);
	for (int copy = 0; copy < set.copies && r == 0; copy++)
		r = copy_attach(hooks, &set, kind, copies[copy], copy, error);
	set.first = copies[0];
	for (int copy = 1; copy < set.copies; copy++)
		bpf_object__close(copies[copy]);
	if (r < 0)
		set_close(&set);
	else
		set_install(hooks, kind, &set, old_misses);
	return r;
}

int hooks_attach(struct hooks *hooks, enum object_kind kind, struct error *error)
{
	return hooks->sets[kind].first ? 0 : set_replace(hooks, kind, error);
}

void hooks_detach(struct hooks *hooks, enum object_kind kind)
{
	set_install(hooks, kind, &(struct hook_set){}, misses(hooks, kind));
}

uint64_t hooks_unanswered(const struct hooks *hooks)
{
	int64_t unanswered = hooks->suspect_balance - hooks->maps->control->miss_balance;

	return hooks->suspect_checks ? (uint64_t)MAX(unanswered, 0) : 0;
}

static void backups_add(struct hooks *hooks)
{
	struct error error;
	int64_t low, high;

	backups_step_up(hooks);
	log_warn("this kernel skips programs that it has preempted; attaching %d backups",
		 copies_at[hooks->backups] - 1);
	for (enum object_kind kind = OBJECT_EXT4; kind < HOOKED_OBJECTS; kind++) {
		if (hooks->sets[kind].first && set_replace(hooks, kind, &error) < 0)
			log_error("%s", error.text);
	}
	/* What the old programs lost meanwhile must not count against the new ones. */
	balance_read(hooks, false, &low, &high);
	balance_settle(hooks, low);
}

void hooks_check(struct hooks *hooks)
{
	volatile struct nt_control *control = hooks->maps->control;
	int64_t low, high;

	balance_read(hooks, false, &low, &high);
	/* Backups that outlive their first copy for a moment count rescues without a miss. */
	if (high < control->miss_balance)
		control->miss_balance = high;
	if (low <= control->miss_balance) {
		hooks->suspect_checks = 0;
		return;
	}
	hooks->suspect_balance = hooks->suspect_checks++ ? MIN(hooks->suspect_balance, low) : low;
	if (hooks->backups && hooks->suspect_checks < CHECKS_BEFORE_LOSS)
		return;
	if (balance_settle(hooks, hooks->suspect_balance) && hooks->backups < BACKUPS_MANY)
		backups_add(hooks);
}
