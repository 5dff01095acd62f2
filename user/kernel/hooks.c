#include "kernel/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "abi/calls.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"

/* A miss is counted before its backup runs, so one that is unanswered may only be early. */
#define CHECKS_BEFORE_LOSS 3

/* Links are pinned as nt_link_<object>_<copy>_<program>. */
static char *link_prefix(enum object_kind kind, int copy)
{
	return copy < 0 ? xasprintf(LINK_PIN_PREFIX "%s_", object_name(kind))
			: xasprintf(LINK_PIN_PREFIX "%s_%d_", object_name(kind), copy);
}

static char *link_name(enum object_kind kind, int copy, const struct bpf_program *program)
{
	AUTO(free_memory) char *prefix = link_prefix(kind, copy);

	return xasprintf("%s%s", prefix, bpf_program__name(program));
}

static void add_misses(const struct pins *pins, const char *name, void *total)
{
	AUTO(close_fd) int link_fd = pins_get(pins, name);
	AUTO(close_fd) int program_fd = -1;
	struct bpf_link_info link = {};
	struct bpf_prog_info program = {};
	uint32_t link_size = sizeof(link), program_size = sizeof(program);

	if (link_fd < 0 || bpf_obj_get_info_by_fd(link_fd, &link, &link_size) < 0)
		return;
	program_fd = bpf_prog_get_fd_by_id(link.prog_id);
	if (program_fd >= 0 && bpf_obj_get_info_by_fd(program_fd, &program, &program_size) == 0)
		*(int64_t *)total += (int64_t)program.recursion_misses;
}

/* Recursion misses of the first copies: ours if they are attached, else the pinned ones. */
static int64_t misses(const struct hooks *hooks, enum object_kind kind)
{
	struct bpf_object *first = hooks->sets[kind].copies[0];
	struct bpf_program *program;
	int64_t total = 0;

	if (!first) {
		AUTO(free_memory) char *prefix = link_prefix(kind, 0);

		pins_each(hooks->pins, prefix, add_misses, &total);
		return total;
	}
	bpf_object__for_each_program(program, first) {
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);

		if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			total += (int64_t)info.recursion_misses;
	}
	return total;
}

/* Misses less rescues. Both move while they are read, so the truth lies between the two bounds. */
static void balance_read(const struct hooks *hooks, bool pinned_too, int64_t *low, int64_t *high)
{
	int64_t rescued_before = (int64_t)hooks->maps->control->rescued, total = 0;

	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS; kind++) {
		if (pinned_too || hooks->sets[kind].copies[0])
			total += misses(hooks, kind);
	}
	*low = total - (int64_t)hooks->maps->control->rescued;
	*high = total - rescued_before;
}

static void balance_settle(struct hooks *hooks, int64_t balance)
{
	volatile struct nt_control *control = hooks->maps->control;

	if (balance > control->miss_balance) {
		control->lost.recursion += (uint64_t)(balance - control->miss_balance);
		control->miss_balance = balance;
		control->backups_needed = 1;
	}
	hooks->suspect_checks = 0;
}

/* Linux 7.0 made tracepoints preemptible. Any other kernel shows it at its first miss. */
static bool kernel_preempts_programs(void)
{
	AUTO(close_file) FILE *file = NULL;
	char line[4096] = "";

	if (!kernel_at_least(7, 0))
		return false;
	file = fopen("/proc/cmdline", "re");
	if (file && !fgets(line, sizeof(line), file))
		return true;
	return !strstr(line, "preempt=none") && !strstr(line, "preempt=voluntary");
}

void hooks_init(struct hooks *hooks, const struct maps *maps, const struct pins *pins)
{
	int64_t low, high;

	*hooks = (struct hooks){ .maps = maps, .pins = pins };
	balance_read(hooks, true, &low, &high);
	balance_settle(hooks, low);
	hooks->backups = maps->control->backups_needed || kernel_preempts_programs();
}

static void set_close(struct hook_set *set)
{
	while (set->link_count)
		bpf_link__destroy(set->links[--set->link_count]);
	for (int copy = 0; copy < HOOK_COPIES_MAX; copy++)
		bpf_object__close(TAKE(set->copies[copy]));
}

void hooks_close(struct hooks *hooks)
{
	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS; kind++)
		set_close(&hooks->sets[kind]);
}

static void note_found(const struct pins *pins, const char *name, void *found)
{
	(void)pins;
	(void)name;
	*(bool *)found = true;
}

bool hooks_pinned(const struct hooks *hooks, enum object_kind kind)
{
	AUTO(free_memory) char *prefix = link_prefix(kind, 0);
	bool found = false;

	pins_each(hooks->pins, prefix, note_found, &found);
	return found;
}

static int copy_load(const struct hooks *hooks, struct hook_set *set, enum object_kind kind,
		     struct nt_copy copy, struct error *error)
{
	struct bpf_object *object;
	int rc = object_open(kind, &object, error);

	if (rc < 0)
		return rc;
	set->copies[copy.index] = object;
	rc = maps_share(hooks->maps, object);
	if (rc == 0 && copy.count > 1)
		rc = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
						&copy, sizeof(copy));
	if (rc == 0 && copy.index > 0)
		rc = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "nt_marks"),
				       bpf_object__find_map_fd_by_name(set->copies[0], "nt_marks"));
	if (rc < 0)
		return error_set(error, rc,
				 "cannot set up the %s programs: %s; check the limit on open files",
				 object_name(kind), strerror(-rc));
	return object_load(object, error);
}

/* The kernel runs a tracepoint's programs in the order of attaching, which backups rely on. */
static int copy_attach(const struct hooks *hooks, struct hook_set *set, enum object_kind kind,
		       int copy, struct error *error)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, set->copies[copy]) {
		AUTO(free_memory) char *name = link_name(kind, copy, program);
		struct bpf_link *link = bpf_program__attach(program);
		int rc = link ? 0 : -errno;

		if (link) {
			set->links[set->link_count++] = link;
			rc = pins_put(hooks->pins, name, bpf_link__fd(link));
		}
		if (rc < 0)
			return error_set(error, rc,
					 "cannot attach and pin %s: %s; run `nodetally doctor`",
					 bpf_program__section_name(program), strerror(-rc));
	}
	return 0;
}

struct keeping {
	const struct hook_set *set;
	enum object_kind kind;
};

static void remove_unless_kept(const struct pins *pins, const char *name, void *context)
{
	const struct keeping *keep = context;
	struct bpf_program *program;

	for (int copy = 0; copy < HOOK_COPIES_MAX && keep->set->copies[copy]; copy++) {
		bpf_object__for_each_program(program, keep->set->copies[copy]) {
			AUTO(free_memory) char *kept = link_name(keep->kind, copy, program);

			if (streq(name, kept))
				return;
		}
	}
	pins_remove(pins, name);
}

/* Puts `set` in place of what is attached. The old programs' misses go with them. */
static void set_install(struct hooks *hooks, enum object_kind kind, const struct hook_set *set,
			int64_t old_misses)
{
	AUTO(free_memory) char *prefix = link_prefix(kind, -1);
	struct keeping keep = { .set = set, .kind = kind };

	pins_each(hooks->pins, prefix, remove_unless_kept, &keep);
	set_close(&hooks->sets[kind]);
	hooks->sets[kind] = *set;
	hooks->maps->control->miss_balance -= old_misses;
	hooks->suspect_checks = 0;
}

static int set_replace(struct hooks *hooks, enum object_kind kind, struct error *error)
{
	/* The CPU programs run with interrupts off. */
	uint32_t count = hooks->backups && kind != OBJECT_CPU ? HOOK_COPIES_MAX : 1;
	struct hook_set set = {};
	int64_t old_misses;
	int rc = 0;

	for (uint32_t copy = 0; copy < count && rc == 0; copy++)
		rc = copy_load(hooks, &set, kind, (struct nt_copy){ copy, count }, error);
	old_misses = misses(hooks, kind);
	for (uint32_t copy = 0; copy < count && rc == 0; copy++)
		rc = copy_attach(hooks, &set, kind, (int)copy, error);
	if (rc < 0)
		set_close(&set);
	else
		set_install(hooks, kind, &set, old_misses);
	return rc;
}

int hooks_attach(struct hooks *hooks, enum object_kind kind, struct error *error)
{
	return hooks->sets[kind].copies[0] ? 0 : set_replace(hooks, kind, error);
}

void hooks_detach(struct hooks *hooks, enum object_kind kind)
{
	set_install(hooks, kind, &(struct hook_set){}, misses(hooks, kind));
}

static void add_backups(struct hooks *hooks)
{
	struct error error;

	log_warn("this kernel skips programs that it has preempted; attaching backups");
	hooks->backups = true;
	for (enum object_kind kind = OBJECT_EXT4; kind < HOOKED_OBJECTS; kind++) {
		if (hooks->sets[kind].copies[0] && set_replace(hooks, kind, &error) < 0)
			log_error("%s", error.text);
	}
}

uint64_t hooks_unanswered(const struct hooks *hooks)
{
	int64_t unanswered = hooks->suspect_balance - hooks->maps->control->miss_balance;

	return hooks->suspect_checks ? (uint64_t)MAX(unanswered, 0) : 0;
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
	balance_settle(hooks, hooks->suspect_balance);
	if (!hooks->backups)
		add_backups(hooks);
}
