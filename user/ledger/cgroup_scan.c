#include "ledger/cgroup_scan.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/cgroup_path.h"
#include "host/cgroups.h"
#include "kernel/hooks.h"
#include "ledger/cgroup_heirs.h"

/* So many look-ups cost less than a reading of all entries, even of an empty map. */
#define SLOTLESS_TRIED 64

/* No record tells of the entry that an exiting task makes for a cgroup which was folded. */
#define REREAD_MS 60000

/* A cgroup cannot be renamed or moved, so its account is chosen once, when it is first seen. */
static void choose_account(struct cgroup_scan *scan, struct known_cgroup *cgroup,
			   const struct cgroup_node *node)
{
	struct cgroup_table *table = scan->table;
	const struct known_cgroup *parent = known_cgroup_find(table, node->parent_id);
	bool inherited = parent && known_cgroup_counts_for_pod(parent);
	struct cgroup_place place;
	struct account *account;

	/* A user with a delegated cgroup can call it anything, and must not pass for a pod. */
	if (cgroup_path_parse(node->path, &place) && (inherited || !node->delegated)) {
		account = account_get(table->accounts, HOLDER_POD, place.pod_uid);
		cgroup->is_nested = inherited;
		if (!inherited || place.is_container)
			known_pod_add_cgroup(scan->pods, account, node, place.is_container,
					     table->is_filled, scan->now_ms);
	} else {
		account = account_get(table->accounts, HOLDER_CGROUP, node->path);
	}
	account_assign(&cgroup->slot.account, account);
	account_assign(&cgroup->counted, account);
	account_count_cgroup(account, 1);
}

static bool note_node(const struct cgroup_node *node, void *context)
{
	struct cgroup_scan *scan = context;
	struct known_cgroup *cgroup = known_cgroup_get(scan->table, node->id, scan->now_ms);

	cgroup->in_tree = true;
	if (node->parent_id)
		cgroup->parent_id = node->parent_id;
	if (cgroup->was_living || cgroup->removed_ms)
		return true;
	choose_account(scan, cgroup, node);
	cgroup->name = xstrdup(strrchr(node->path, '/') + 1);
	cgroup->living = cgroup->was_living = true;
	if (scan->table->is_filled && !cgroup->slot.index)
		known_cgroup_move(cgroup, &scan->table->slotless);
	return true;
}

/* NULL if an ancestor has ended, which can be known first only after a loss. */
static char *path_of(const struct cgroup_table *table, const struct known_cgroup *cgroup)
{
	AUTO(free_memory) char *path = xstrdup("");

	for (; cgroup && cgroup->living; cgroup = known_cgroup_find(table, cgroup->parent_id)) {
		char *longer;

		if (!*cgroup->name)
			return *path ? TAKE(path) : xstrdup("/");
		longer = xasprintf("/%s%s", cgroup->name, path);
		free(path);
		path = longer;
	}
	return NULL;
}

/* The tree has the last word, so that a cgroup gets the account that a scan would give it. */
static void note_made(struct cgroup_scan *scan, const struct nt_tree_event *event)
{
	struct cgroup_table *table = scan->table;
	const struct known_cgroup *parent = known_cgroup_find(table, event->parent_id), *gone;
	AUTO(free_memory) char *parent_path = path_of(table, parent);
	int r = -ENOENT;

	/* It is outside our tree, or its parent's record was lost and a scan will find both. */
	if (!parent || (!parent->living && !known_cgroup_has_ended(parent)))
		return;
	if (parent_path && *event->name)
		r = cgroup_visit_child(scan->cgroups_fd,
				       &(struct cgroup_node){ parent->id, .path = parent_path },
				       event->name, event->id, note_node, scan);
	if (r == 0 || r == -ENAMETOOLONG)
		return;
	/* It is gone already. Noted now, it is known before its children are. */
	gone = cgroup_table_read_entry(table, event->id, scan->now_ms);
	scan->must_scan |= !gone || !gone->removed_ms;
}

static void note_removed(struct cgroup_scan *scan, uint64_t id)
{
	struct known_cgroup *cgroup = cgroup_table_read_entry(scan->table, id, scan->now_ms)
					      ?: known_cgroup_find(scan->table, id);

	if (cgroup && cgroup->living)
		known_cgroup_note_gone(scan->table, cgroup);
}

/* A record of what a scan has seen changes nothing. An error ends the reading of the ring. */
static int note_event(void *context, void *record, size_t size)
{
	const struct nt_tree_event *event = record;
	struct cgroup_scan *scan = context;

	(void)size;
	scan->must_scan |= event->epoch > scan->tree_epoch + 1;
	scan->tree_epoch = MAX(scan->tree_epoch, event->epoch);
	if (event->is_removal)
		note_removed(scan, event->id);
	else
		note_made(scan, event);
	return event->epoch >= scan->until_epoch ? -EAGAIN : 0;
}

/* Only as far as the events that are counted now, or a flood would keep the loop here. */
static void read_events(struct cgroup_scan *scan)
{
	scan->until_epoch = scan->table->maps->control->tree_epoch;
	ring_buffer__consume(scan->events);
	scan->must_scan |= scan->tree_epoch < scan->until_epoch;
	scan->tree_epoch = MAX(scan->tree_epoch, scan->until_epoch);
}

static int read_tree(struct cgroup_scan *scan)
{
	struct cgroup_table *table = scan->table;
	struct known_cgroup *cgroup;
	int r;

	for (cgroup = table->by_id; cgroup; cgroup = cgroup->hh.next)
		cgroup->in_tree = false;
	r = cgroups_scan(scan->cgroups_fd, "/", note_node, scan);
	for (cgroup = table->by_id; cgroup && r == 0; cgroup = cgroup->hh.next)
		if (cgroup->living && !cgroup->in_tree)
			known_cgroup_note_gone(table, cgroup);
	return r;
}

/* After a failure it stays behind, and so is tried again. */
static int read_all(struct cgroup_scan *scan)
{
	struct cgroup_table *table = scan->table;
	uint64_t owner_epoch = table->maps->control->owner_epoch, started_ms = clock_now_ms();
	int r = scan->must_scan ? read_tree(scan) : 0;

	r = r ?: cgroup_table_read_entries(table, scan->now_ms);
	if (r == 0) {
		scan->must_scan = false;
		scan->owner_epoch = owner_epoch;
		scan->slots_found = table->slots_found;
		scan->read_ms = scan->now_ms;
	}
	/* An entry may be of a cgroup that was made meanwhile, under a parent that is as new. */
	read_events(scan);
	scan->pace.cost_ms = clock_now_ms() - started_ms;
	scan->pace.ended_ms = scan->now_ms + scan->pace.cost_ms;
	return r;
}

/* The kernel counts the slots that are taken, but does not say by whom. */
static bool lacks_slots(const struct cgroup_scan *scan)
{
	return scan->table->maps->control->owner_epoch - scan->owner_epoch !=
	       scan->table->slots_found - scan->slots_found;
}

/* Most slots are taken by a cgroup that has just been made. */
static void seek_slots(struct cgroup_scan *scan)
{
	struct known_cgroup *cgroup = scan->table->slotless, *next;

	for (int tried = 0; cgroup && tried < SLOTLESS_TRIED && lacks_slots(scan); tried++) {
		next = cgroup->next;
		cgroup_table_read_entry(scan->table, cgroup->id, scan->now_ms);
		cgroup = next;
	}
}

/* All first, so that an account whose cgroups end together is seen to have none. */
static void settle(struct cgroup_scan *scan, bool anew)
{
	struct known_cgroup *cgroup;

	DL_FOREACH(scan->table->ending, cgroup) {
		if (!cgroup->living)
			continue;
		cgroup->living = false;
		free(TAKE(cgroup->name));
		account_count_cgroup(cgroup->slot.account, -1);
		if (known_cgroup_counts_for_pod(cgroup))
			known_pod_end_cgroup(scan->pods, cgroup->counted, cgroup->id, scan->now_ms);
	}
	cgroup_heirs_settle(scan->table, anew);
}

int cgroup_scan_open(struct cgroup_scan *scan, int events_fd, uint64_t now_ms, struct error *error)
{
	int r;

	scan->events = ring_buffer__new(events_fd, note_event, scan, NULL);
	if (!scan->events)
		return error_set(
			error, -errno,
			"cannot map nt_tree_events: %m; check the limits on memory and open files");
	scan->now_ms = now_ms;
	read_events(scan);
	scan->must_scan = true;
	r = read_all(scan);
	if (r < 0)
		return error_set(error, r, "cannot read the cgroup tree: %s; check --cgroup-root",
				 strerror(-r));
	settle(scan, true);
	scan->table->is_filled = true;
	return 0;
}

void cgroup_scan_close(struct cgroup_scan *scan)
{
	ring_buffer__free(TAKE(scan->events));
}

bool cgroup_scan_is_behind(const struct cgroup_scan *scan)
{
	return scan->must_scan || lacks_slots(scan);
}

enum cgroup_news cgroup_scan_follow(struct cgroup_scan *scan, bool may_reread, uint64_t now_ms)
{
	struct cgroup_table *table = scan->table;
	uint64_t tree_epoch = scan->tree_epoch;
	bool rereads, changed;

	scan->now_ms = now_ms;
	read_events(scan);
	seek_slots(scan);
	rereads = may_reread &&
		  (cgroup_scan_is_behind(scan) || now_ms >= beat_after(scan->read_ms + REREAD_MS));
	if (rereads)
		read_all(scan);
	changed = scan->tree_epoch != tree_epoch || table->ending ||
		  scan->slots_told != table->slots_found;
	scan->slots_told = table->slots_found;
	settle(scan, rereads);
	if (rereads)
		return CGROUPS_REREAD;
	return changed ? CGROUPS_CHANGED : CGROUPS_SAME;
}

uint64_t cgroup_scan_whole_ms(const struct cgroup_scan *scan)
{
	return scan->must_scan ? excess(scan->read_ms, 1) : UINT64_MAX;
}
