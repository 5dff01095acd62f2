#include "ledger/owner_slots.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "ledger/capacity.h"

struct overflow_row {
	uint32_t key;
	struct nt_overflow value;
};

struct overflow_rows {
	struct overflow_row *items;
	size_t count;
};

/* inodes_moved may wrap in a long life; differences stay right. */
static uint32_t slot_net(const struct owner_slot *slot, enum fs_role fs)
{
	return (uint32_t)slot->counts->inodes_live[fs] - (uint32_t)slot->counts->inodes_moved[fs];
}

static enum part slot_part(const struct owner_slot *slot)
{
	return slot->is_dir ? PART_OWN : PART_ELSEWHERE;
}

void slot_bind(struct owner_slots *slots, struct owner_slot *slot, uint32_t index, bool fresh)
{
	if (slot->index)
		HASH_DEL(slots->bound, slot);
	slot->index = index;
	slot->counts = index ? &slots->maps->owners[index] : NULL;
	if (!index)
		return;
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		slot->net[fs] = fresh ? 0 : slot_net(slot, fs);
	HASH_ADD(hh, slots->bound, index, sizeof(index), slot);
}

uint64_t slot_live(const struct owner_slot *slot, enum fs_role fs)
{
	/* It can be below zero for an instant, when a free overtakes a move. */
	int32_t live = slot->counts ? slot->counts->inodes_live[fs] : 0;

	return (uint64_t)MAX(live, 0);
}

uint64_t slot_total(const struct owner_slot *slot)
{
	return slot_live(slot, FS_NODE) + slot_live(slot, FS_IMAGE);
}

uint64_t slots_total(const struct owner_slots *slots)
{
	uint64_t total = 0;

	for (const struct owner_slot *slot = slots->bound; slot; slot = slot->hh.next)
		total += slot_total(slot);
	return total;
}

/* Returns what its account has gained. Without an account, the gain waits for one. */
static int64_t slot_sample(struct owner_slots *slots, struct owner_slot *slot, enum fs_role fs)
{
	uint32_t net = slot_net(slot, fs);
	int32_t change = (int32_t)(net - slot->net[fs]);

	if (!change || !slot->account)
		return 0;
	slot->net[fs] = net;
	if (slot->disowned)
		return 0;
	account_gain(slots->accounts, slot->account, fs, slot_part(slot), change);
	return change;
}

void slots_sample(struct owner_slots *slots, uint64_t now_ms)
{
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++) {
		int64_t gained = 0;

		if (!slots->filesystems->fs[fs].present)
			continue;
		for (struct owner_slot *slot = slots->bound; slot; slot = slot->hh.next)
			gained += slot_sample(slots, slot, fs);
		filesystem_sample(slots->filesystems, fs, gained);
	}
	slots->sampled_ms = now_ms;
}

static void note_row(const void *key, const void *value, void *context)
{
	struct overflow_rows *rows = context;

	*APPEND(rows->items, rows->count) =
		(struct overflow_row){ *(const uint32_t *)key, *(const struct nt_overflow *)value };
}

/* What a walk has taken in since the last reading left the overflow, but was not lost. */
static void overflow_update(struct owner_slots *slots, struct owner_slot *slot, enum fs_role fs,
			    const struct nt_overflow *own, const struct nt_overflow *all)
{
	struct slot_overflow *last = &slot->overflow[fs];
	struct slot_overflow now = { own->made, MIN(excess(own->mark, all->mark), own->made),
				     own->unwalked };
	uint64_t left = excess(last->least + now.most, last->most + now.least);
	uint64_t taken = MIN(left, excess(all->taken, slots->overflow_taken[fs]));

	account_gain(slots->accounts, slot->account, fs, slot_part(slot),
		     (int64_t)(now.least - last->least + taken));
	*last = now;
}

/* After a repair that lost nothing, walks have found all that is in pod directories. */
static void overflow_settle(int fd, struct owner_slot *slot, enum fs_role fs,
			    struct overflow_row *row)
{
	struct slot_overflow *overflow = &slot->overflow[fs];

	if (slot->is_dir || !overflow->least) {
		*overflow = (struct slot_overflow){};
		bpf_map_delete_elem(fd, &row->key);
	} else if (overflow->most != overflow->least) {
		row->value.made = overflow->most = overflow->least;
		bpf_map_update_elem(fd, &row->key, &row->value, BPF_EXIST);
	}
}

void slots_read_overflow(struct owner_slots *slots)
{
	const struct maps *maps = slots->maps;
	int fd = maps->fd[MAP_OVERFLOW];
	struct nt_overflow all[FS_ROLES] = {};
	struct overflow_rows rows = {};
	bool repaired;

	if (!maps->control->lost.inodes_full)
		return;
	/* In this order a race can only make a count too low. */
	map_each(maps->fd[MAP_OVERFLOW], note_row, &rows);
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		bpf_map_lookup_elem(fd, &(uint32_t){ nt_overflow_key(fs, 0) }, &all[fs]);
	repaired = !capacity_is_exceeded(maps);

	for (struct overflow_row *row = rows.items; row < rows.items + rows.count; row++) {
		uint32_t index = row->key / NT_FILESYSTEMS % NT_OWNERS;
		enum fs_role fs = row->key % NT_FILESYSTEMS;
		struct owner_slot *slot;

		if (index && maps->owners[index].cgroup_id == NT_OWNER_FREE)
			bpf_map_delete_elem(fd, &row->key);
		HASH_FIND(hh, slots->bound, &index, sizeof(index), slot);
		if (!slot || !slot->account || slot->disowned)
			continue;
		overflow_update(slots, slot, fs, &row->value, &all[fs]);
		if (repaired)
			overflow_settle(fd, slot, fs, row);
	}
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		slots->overflow_taken[fs] = all[fs].taken;
	free(rows.items);
}

void slots_forget_filesystem(struct owner_slots *slots, enum fs_role fs)
{
	for (struct owner_slot *slot = slots->bound; slot; slot = slot->hh.next) {
		slot->net[fs] = 0;
		slot->overflow[fs] = (struct slot_overflow){};
	}
}

uint64_t slot_report(const struct owner_slot *slot, enum fs_role fs, enum location location,
		     struct snapshot *snapshot)
{
	const struct slot_overflow *overflow = &slot->overflow[fs];
	uint64_t inodes = slot_live(slot, fs) + overflow->least;
	struct holding *holding;

	if (slot->disowned || (slot->is_dir && !inodes))
		return 0;
	holding = &account_holder(slot->account, snapshot)->holdings[fs];
	holding->amount[location] += inodes;
	snapshot->gauges[fs].unattributed = excess(snapshot->gauges[fs].unattributed, inodes);

	/* Older inodes that a walk could not take in matter only if the owner makes new ones. */
	if (overflow->most)
		holding->hidden[slot_part(slot)] +=
			overflow->most - overflow->least + overflow->unwalked;
	/* A pod may have made them in a directory of its own for which there was no room either. */
	if (!slot->is_dir && slot->account->kind == HOLDER_POD)
		holding->hidden[PART_OWN] += overflow->most;
	return inodes;
}

/* A hidden inode is unattributed, or in its pod's `elsewhere`. A whole repair leaves none. */
void slots_limit_hidden(const struct owner_slots *slots, struct snapshot *snapshot)
{
	bool is_full = capacity_is_exceeded(slots->maps);

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		for (enum fs_role fs = 0; fs < FS_ROLES; fs++) {
			struct holding *holding = &snapshot->holders[i].holdings[fs];
			uint64_t most = is_full ? snapshot->gauges[fs].unattributed : 0;

			holding->hidden[PART_ELSEWHERE] =
				MIN(holding->hidden[PART_ELSEWHERE], most);
			most += is_full ? holding->amount[LOCATION_ELSEWHERE] : 0;
			holding->hidden[PART_OWN] = MIN(holding->hidden[PART_OWN], most);
		}
	}
}
