#include "ledger/caps.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/kernel_traits.h"

/* For so long after a container's cgroup is made, its layer is expected to be found. */
#define LAYER_PATIENCE_MS 5000

struct wanted_cap {
	UT_hash_handle hh; /* by cap.holder */
	struct cap cap;	   /* its rooms count from the last snapshot */
	bool is_listed;
	bool has_account, is_starting;
	uint64_t own, own_listed; /* its inodes, and those of them that the entry adds up */
	struct nt_cap entry, before;
};

struct installed_cap {
	UT_hash_handle hh;
	uint64_t cgroup_id;
	struct nt_cap entry;
	bool is_wanted;
};

_Static_assert(NT_CAP_OWN == 1 << PART_OWN && NT_CAP_ELSEWHERE == 1 << PART_ELSEWHERE,
	       "nt_caps has a bit for each part");

static struct wanted_cap *wanted_find(const struct caps *caps, uint64_t holder)
{
	struct wanted_cap *wanted;

	HASH_FIND(hh, caps->wanted, &holder, sizeof(holder), wanted);
	return wanted;
}

static struct wanted_cap *wanted_for(const struct caps *caps, const struct account *account)
{
	struct wanted_cap *wanted = account ? wanted_find(caps, account->key) : NULL;

	return wanted && wanted->has_account ? wanted : NULL;
}

static struct wanted_cap *wanted_get(struct caps *caps, uint64_t holder)
{
	struct wanted_cap *wanted = wanted_find(caps, holder);

	if (!wanted) {
		wanted = xcalloc(1, sizeof(*wanted));
		wanted->cap.holder = holder;
		HASH_ADD(hh, caps->wanted, cap.holder, sizeof(holder), wanted);
	}
	return wanted;
}

static struct installed_cap *installed_get(struct caps *caps, uint64_t cgroup_id)
{
	struct installed_cap *installed;

	HASH_FIND(hh, caps->installed, &cgroup_id, sizeof(cgroup_id), installed);
	if (!installed) {
		installed = xcalloc(1, sizeof(*installed));
		installed->cgroup_id = cgroup_id;
		HASH_ADD(hh, caps->installed, cgroup_id, sizeof(cgroup_id), installed);
	}
	return installed;
}

static void load_entry(const void *key, const void *value, void *context)
{
	const struct nt_cap *entry = value;
	struct wanted_cap *wanted = wanted_get(context, entry->holder);

	installed_get(context, *(const uint64_t *)key)->entry = wanted->entry = *entry;
	wanted->cap.limit = entry->limit;
}

static int filesystems_check(struct caps *caps, const char *host_root)
{
	const struct watched_fs *fs = caps->slots->filesystems->fs;
	int r = 0;

	for (enum fs_role role = 0; role < FS_ROLES && r == 0; role++)
		if (fs[role].counted[FS_INODES] && fs[role].kind == OBJECT_EXT4)
			r = ext4_check_security_hook(host_root, fs[role].path, &caps->problem);
	return r;
}

void caps_open(struct caps *caps, bool is_wanted, const char *host_root)
{
	struct cap_hooks *hooks = caps->hooks;

	if (!is_wanted) {
		cap_hooks_remove(hooks->pins);
		return;
	}
	if (filesystems_check(caps, host_root) < 0 || cap_hooks_open(hooks, &caps->problem) < 0) {
		cap_hooks_remove(hooks->pins);
		caps->state = CONTAIN_UNABLE;
		log_warn("going on without containment: %s", caps->problem.text);
		return;
	}
	log_info("the self-test got EDQUOT from the %s program, so containment is on",
		 cap_method_name(hooks->support.method));
	caps->state = CONTAIN_READY;
	caps->inherited = true;
	map_each(hooks->maps.fd[CAP_MAP_CAPS], load_entry, caps);
}

static void wanted_drop_unlisted(struct caps *caps)
{
	struct wanted_cap *wanted, *next;

	HASH_ITER(hh, caps->wanted, wanted, next) {
		if (wanted->is_listed) {
			wanted->is_listed = false;
			continue;
		}
		HASH_DEL(caps->wanted, wanted);
		free(wanted);
	}
}

static void installed_free(struct caps *caps, struct installed_cap *installed)
{
	HASH_DEL(caps->installed, installed);
	free(installed);
}

void caps_close(struct caps *caps)
{
	wanted_drop_unlisted(caps);
	while (caps->installed)
		installed_free(caps, caps->installed);
}

static void entry_begin(const struct caps *caps, struct wanted_cap *wanted,
			const struct account *account, uint64_t now_ms)
{
	const struct cap *cap = &wanted->cap;
	struct nt_cap *entry = &wanted->entry;
	bool is_pod = account->kind == HOLDER_POD;

	wanted->has_account = true;
	wanted->is_starting = is_pod && known_pod_awaits_layer(caps->pods, account->id,
							       excess(now_ms, LAYER_PATIENCE_MS));
	wanted->own = wanted->own_listed = 0;
	wanted->before = *entry;
	memset(entry, 0, sizeof(*entry));
	entry->holder = cap->holder;
	entry->limit = cap->limit;
	entry->doubt = (int64_t)cap->doubt;
	snprintf(entry->pod_uid, sizeof(entry->pod_uid), "%s", is_pod ? account->id : "");
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++) {
		for (enum part part = 0; part < PARTS; part++) {
			int64_t room = cap->room[fs][part] -
				       account->gained[gauge_of(FS_INODES, fs)][part];

			if (!cap->bound[fs][part])
				continue;
			entry->bound[fs] |= (uint8_t)(1 << part);
			entry->most_net[fs][part] = (uint32_t)MIN(room, INT32_MAX / 2);
		}
	}
}

/* A new container's slot has its layer too, until that is walked. An older one's does not. */
static enum nt_cap_parts slot_parts(const struct wanted_cap *wanted, const struct owner_slot *slot,
				    uint64_t now_ms)
{
	if (slot_part(slot) == PART_OWN)
		return NT_CAP_OWN;
	if (!wanted->is_starting || slot->volume || slot->counts->cgroup_id == NT_OWNER_KEPT)
		return NT_CAP_ELSEWHERE;
	for (size_t i = 0; i < wanted->before.slot_count; i++)
		if (wanted->before.slots[i].slot == slot->index)
			return wanted->before.slots[i].parts;
	return slot->cgroup_new_ms > excess(now_ms, LAYER_PATIENCE_MS) ? NT_CAP_EITHER
								       : NT_CAP_ELSEWHERE;
}

/* Past NT_CAP_SLOTS, the kernel counts a slot only for the creates that go to it. */
static void entry_add_slot(struct wanted_cap *wanted, const struct owner_slot *slot,
			   uint64_t now_ms)
{
	struct nt_cap *entry = &wanted->entry;
	enum part part = slot_part(slot);

	for (enum fs_role fs = 0; fs < FS_ROLES && part == PART_OWN; fs++) {
		uint64_t live = slot_live(slot, fs);

		wanted->own += live + slot->overflow[fs].least;
		wanted->own_listed += entry->slot_count < NT_CAP_SLOTS ? live : 0;
	}
	if (entry->slot_count == NT_CAP_SLOTS)
		return;
	entry->slots[entry->slot_count++] =
		(struct nt_cap_slot){ (uint16_t)slot->index,
				      (uint16_t)slot_parts(wanted, slot, now_ms) };
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		if (wanted->cap.bound[fs][part])
			entry->most_net[fs][part] += slot->net[gauge_of(FS_INODES, fs)];
}

/*
 * The kernel's sum lacks the slots that are not listed, and the inodes that a full map had no room
 * for. That figure is soon out of date, so it counts only against a pod that has reached its limit.
 */
static void entry_end(struct wanted_cap *wanted)
{
	const struct cap *cap = &wanted->cap;

	if (cap->limit && wanted->own >= cap->limit + cap->doubt)
		wanted->entry.doubt -= (int64_t)(wanted->own - wanted->own_listed);
}

static void entries_compose(struct caps *caps, uint64_t now_ms)
{
	struct wanted_cap *wanted;

	for (wanted = caps->wanted; wanted; wanted = wanted->hh.next)
		wanted->has_account = false;
	for (const struct account *each = caps->accounts->table; each; each = each->hh.next) {
		wanted = wanted_find(caps, each->key);
		/* The policy never asks for these two; a fault there must not lock up the node. */
		if (wanted && !streq(each->id, "/") && !(each->holder && each->holder->is_self))
			entry_begin(caps, wanted, each, now_ms);
	}
	for (const struct owned_dir *dir = caps->dirs->table; dir; dir = dir->hh.next)
		if (dir->recent && dir->phase < DIR_WALKED &&
		    (wanted = wanted_for(caps, dir->slot.account)))
			wanted->is_starting = true;
	/* Clearing a slot that a cap still names would give back all that it had ever gained. */
	for (const struct owner_slot *slot = caps->slots->bound; slot; slot = slot->hh.next)
		if (!slot->disowned && !slot->is_ending &&
		    (wanted = wanted_for(caps, slot->account)))
			entry_add_slot(wanted, slot, now_ms);
	for (wanted = caps->wanted; wanted; wanted = wanted->hh.next)
		if (wanted->has_account)
			entry_end(wanted);
}

static void entry_install(uint64_t cgroup_id, const struct account *account, void *context)
{
	struct caps *caps = context;
	const struct cap_maps *maps = &caps->hooks->maps;
	struct wanted_cap *wanted = wanted_for(caps, account);
	struct installed_cap *installed = wanted ? installed_get(caps, cgroup_id) : NULL;
	int r;

	if (!wanted)
		return;
	installed->is_wanted = true;
	wanted->entry.serial = installed->entry.serial;
	// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding is zeroed
	if (memcmp(&installed->entry, &wanted->entry, sizeof(wanted->entry)) == 0)
		return;
	wanted->entry.serial = maps->control->serial + 1;
	r = bpf_map_update_elem(maps->fd[CAP_MAP_CAPS], &cgroup_id, &wanted->entry, BPF_ANY);
	if (r == 0) {
		memcpy(&installed->entry, &wanted->entry, sizeof(wanted->entry));
		maps->control->serial = wanted->entry.serial;
		return;
	}
	/* An entry that is out of date may name slots that are others' by now. */
	installed->is_wanted = false;
	if (!caps->failing)
		log_error("cannot cap the inodes of %s: %s", account->id,
			  r == -E2BIG ? "there are too many caps" : strerror(-r));
	caps->failing = true;
}

void caps_follow(struct caps *caps, uint64_t now_ms)
{
	const struct cap_maps *maps = &caps->hooks->maps;
	struct installed_cap *installed, *next;

	if (caps->inherited || (!caps->wanted && !caps->installed))
		return;
	entries_compose(caps, now_ms);
	cgroup_table_each_topmost(caps->cgroups, entry_install, caps);
	HASH_ITER(hh, caps->installed, installed, next) {
		if (installed->is_wanted) {
			installed->is_wanted = false;
			continue;
		}
		bpf_map_delete_elem(maps->fd[CAP_MAP_CAPS], &installed->cgroup_id);
		installed_free(caps, installed);
	}
	maps->control->count = HASH_COUNT(caps->installed);
}

static void lease_renew(const struct caps *caps, uint64_t now_ms)
{
	caps->hooks->maps.control->deadline_ns = (now_ms + NT_CAP_LEASE_MS) * NS_PER_MS;
}

void caps_set(struct caps *caps, const struct cap *list, size_t count, uint64_t now_ms)
{
	if (caps->state != CONTAIN_READY)
		return;
	for (size_t i = 0; i < count; i++) {
		struct wanted_cap *wanted = wanted_get(caps, list[i].holder);

		wanted->cap = list[i];
		wanted->is_listed = true;
	}
	wanted_drop_unlisted(caps);
	caps->inherited = false;
	caps_follow(caps, now_ms);
	lease_renew(caps, now_ms);
	caps->hooks->maps.control->is_kept = false;
}

static bool lease_holds(const struct caps *caps, uint64_t now_ms)
{
	return caps->state == CONTAIN_READY &&
	       now_ms * NS_PER_MS < caps->hooks->maps.control->deadline_ns;
}

void caps_keep(struct caps *caps, uint64_t now_ms)
{
	volatile struct nt_cap_control *control = caps->hooks->maps.control;

	if (!lease_holds(caps, now_ms) || (control->is_kept && !caps->is_keeper))
		return;
	control->is_kept = caps->is_keeper = true;
	lease_renew(caps, now_ms);
}

bool caps_bind(const struct caps *caps, uint64_t holder)
{
	return wanted_find(caps, holder);
}

void caps_report(struct caps *caps, struct snapshot *snapshot)
{
	snapshot->contain = caps->state;
	snapshot->contain_problem = caps->state == CONTAIN_UNABLE ? caps->problem.text : NULL;
	for (size_t i = 0; i < snapshot->holder_count && caps->wanted; i++) {
		struct holder *holder = &snapshot->holders[i];
		struct wanted_cap *wanted = wanted_find(caps, holder->key);

		if (!wanted)
			continue;
		holder->quota = lease_holds(caps, snapshot->now_ms) ? wanted->cap.limit : 0;
		for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
			for (enum part part = 0; part < PARTS; part++)
				wanted->cap.room[fs][part] -=
					holder->holdings[gauge_of(FS_INODES, fs)]
						.growth[part]
						.gained;
	}
}
