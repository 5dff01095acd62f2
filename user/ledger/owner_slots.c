#include "ledger/owner_slots.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "ledger/capacity.h"

#define KIB 1024

struct overflow_row {
	uint32_t key;
	struct nt_overflow value;
};

struct overflow_rows {
	struct overflow_row *items;
	size_t count;
};

uint32_t slot_net(const struct owner_slot *slot, enum gauge_id id)
{
	enum fs_role fs = gauge_role(id);

	if (gauge_resource(id) == FS_BYTES)
		return slot->bytes->kib_written[fs] - slot->bytes->kib_freed[fs];
	return (uint32_t)slot->counts->inodes_live[fs] - (uint32_t)slot->counts->inodes_moved[fs];
}

static int64_t slot_spare(const struct owner_slot *slot, enum fs_role fs)
{
	int32_t mib = slot->bytes->spare_mib[fs];

	return (int64_t)MAX(mib, 0) * KIB * KIB;
}

enum part slot_part(const struct owner_slot *slot)
{
	return slot->is_dir && slot->account->kind == HOLDER_POD ? PART_OWN : PART_ELSEWHERE;
}

void slot_bind(struct owner_slots *slots, struct owner_slot *slot, uint32_t index, bool fresh)
{
	if (slot->index)
		HASH_DEL(slots->bound, slot);
	slot->index = index;
	slot->counts = index ? &slots->maps->owners[index] : NULL;
	slot->bytes = index ? &slots->maps->bytes[index] : NULL;
	if (!index)
		return;
	for (enum gauge_id id = 0; id < GAUGES; id++)
		slot->net[id] = fresh ? 0 : slot_net(slot, id);
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++) {
		slot->kib_freed[fs] = slot->bytes->kib_freed[fs];
		slot->spare[fs] = fresh ? 0 : slot_spare(slot, fs);
	}
	HASH_ADD(hh, slots->bound, index, sizeof(index), slot);
}

struct owner_slot *slot_find(const struct owner_slots *slots, uint32_t index)
{
	struct owner_slot *slot;

	HASH_FIND(hh, slots->bound, &index, sizeof(index), slot);
	return slot;
}

uint64_t slot_live(const struct owner_slot *slot, enum fs_role fs)
{
	/* It can be below zero for an instant, when a free overtakes a move. */
	int32_t live = slot->counts ? slot->counts->inodes_live[fs] : 0;

	return (uint64_t)MAX(live, 0);
}

uint64_t slot_amount(const struct owner_slot *slot, enum gauge_id id)
{
	int64_t kib;

	if (gauge_resource(id) == FS_INODES)
		return slot_live(slot, gauge_role(id));
	kib = slot->bytes ? slot->bytes->kib[gauge_role(id)] : 0;
	return (uint64_t)MAX(kib, 0) * KIB;
}

static uint64_t slot_entries(const struct owner_slot *slot, enum nt_family family)
{
	uint64_t total = 0;

	for (enum fs_role fs = 0; fs < FS_ROLES && slot->index; fs++) {
		int32_t sizes = slot->bytes->entries[fs];

		total += family == NT_FAMILY_INODES ? slot_live(slot, fs) : (uint64_t)MAX(sizes, 0);
	}
	return total;
}

uint64_t slot_total(const struct owner_slot *slot)
{
	return slot_entries(slot, NT_FAMILY_INODES) + slot_entries(slot, NT_FAMILY_SIZES);
}

uint64_t slots_total(const struct owner_slots *slots, enum nt_family family)
{
	uint64_t total = 0;

	for (const struct owner_slot *slot = slots->bound; slot; slot = slot->hh.next)
		total += slot_entries(slot, family);
	return total;
}

/* Adds to `gained`, which is by gauge. On XFS an inode is a gain of bytes too. */
static void slot_gain(struct owner_slots *slots, const struct owner_slot *slot, enum gauge_id id,
		      int64_t amount, int64_t gained[GAUGES])
{
	enum gauge_id bytes = gauge_of(FS_BYTES, gauge_role(id));
	int64_t metadata = id == bytes ? 0
				       : amount * (int64_t)filesystem_inode_bytes(
							  slots->filesystems, gauge_role(id));

	account_gain(slots->accounts, slot->account, id, slot_part(slot), amount);
	account_gain(slots->accounts, slot->account, bytes, slot_part(slot), metadata);
	if (slot->volume) {
		account_gain_within(slot->account, slot->volume, id, amount);
		account_gain_within(slot->account, slot->volume, bytes, metadata);
	}
	gained[id] += amount;
	gained[bytes] += metadata;
}

/* Without an account, the gain waits for one. */
static void slot_sample(struct owner_slots *slots, struct owner_slot *slot, enum gauge_id id,
			int64_t gained[GAUGES])
{
	uint32_t net = slot_net(slot, id);
	int64_t change = (int32_t)(net - slot->net[id]);

	if (!change || !slot->account)
		return;
	slot->net[id] = net;
	if (!slot->disowned)
		slot_gain(slots, slot, id, gauge_resource(id) == FS_BYTES ? change * KIB : change,
			  gained);
}

/* Spare blocks are nobody's gain, and yet no unattributed one. */
static void slot_sample_turnover(struct owner_slots *slots, struct owner_slot *slot,
				 enum fs_role fs, int64_t gained[GAUGES])
{
	uint32_t freed = slot->bytes->kib_freed[fs];
	int64_t spare = slot_spare(slot, fs);

	if (slot->account && !slot->disowned) {
		uint64_t bytes = (uint64_t)(freed - slot->kib_freed[fs]) * KIB;

		account_note_frees(slot->account, fs, slot_part(slot), bytes);
		if (slot->volume)
			account_note_frees(slot->volume, fs, PART_ELSEWHERE, bytes);
		accounts_note_spare(slots->accounts, fs, spare - slot->spare[fs]);
		gained[gauge_of(FS_BYTES, fs)] += spare - slot->spare[fs];
	}
	slot->kib_freed[fs] = freed;
	slot->spare[fs] = spare;
}

void slots_sample(struct owner_slots *slots, uint64_t now_ms)
{
	const struct watched_fs *fs = slots->filesystems->fs;
	int64_t gained[GAUGES] = {};

	for (struct owner_slot *slot = slots->bound; slot; slot = slot->hh.next) {
		for (enum fs_role role = 0; role < FS_ROLES; role++) {
			if (!fs[role].present)
				continue;
			slot_sample(slots, slot, gauge_of(FS_INODES, role), gained);
			slot_sample(slots, slot, gauge_of(FS_BYTES, role), gained);
			slot_sample_turnover(slots, slot, role, gained);
		}
	}
	for (enum gauge_id id = 0; id < GAUGES; id++)
		if (fs[gauge_role(id)].present)
			filesystem_sample(slots->filesystems, id, gained[id]);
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

	slot_gain(slots, slot, gauge_of(FS_INODES, fs), (int64_t)(now.least - last->least + taken),
		  (int64_t[GAUGES]){});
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
		struct owner_slot *slot = slot_find(slots, index);

		if (index && maps->owners[index].cgroup_id == NT_OWNER_FREE)
			bpf_map_delete_elem(fd, &row->key);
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
		slot->net[gauge_of(FS_INODES, fs)] = slot->net[gauge_of(FS_BYTES, fs)] = 0;
		slot->kib_freed[fs] = 0;
		slot->spare[fs] = 0;
		slot->overflow[fs] = (struct slot_overflow){};
	}
}

uint64_t slot_report(const struct owner_slot *slot, enum gauge_id id, enum location location,
		     struct snapshot *snapshot)
{
	enum fs_role fs = gauge_role(id);
	const struct slot_overflow *overflow = &slot->overflow[fs];
	bool of_bytes = gauge_resource(id) == FS_BYTES;
	uint64_t inodes = slot_live(slot, fs) + overflow->least;
	uint64_t amount = of_bytes ? slot_amount(slot, id) : inodes;
	uint64_t metadata = of_bytes ? inodes * snapshot->gauges[id].inode_bytes : 0;
	uint64_t spare = of_bytes && slot->index ? (uint64_t)slot->spare[fs] : 0;
	struct gauge *gauge = &snapshot->gauges[id];
	struct holding *holding;

	if (slot->disowned || (slot->is_dir && !inodes))
		return 0;
	holding = &account_holder(slot->account, snapshot)->holdings[id];
	holding->amount[location] += amount;
	holding->metadata[slot_part(slot)] += metadata;
	holding->spare[slot_part(slot)] += spare;
	gauge->unattributed = excess(gauge->unattributed, amount + metadata);
	if (slot->volume) {
		struct holding *whole = &account_holder(slot->volume, snapshot)->holdings[id];

		holding->in_volumes += amount + metadata;
		whole->amount[location] += amount;
		whole->metadata[PART_ELSEWHERE] += metadata;
		whole->spare[PART_ELSEWHERE] += spare;
	}
	if (of_bytes)
		return amount;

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
			enum gauge_id id = gauge_of(FS_INODES, fs);
			struct holding *holding = &snapshot->holders[i].holdings[id];
			uint64_t most = is_full ? snapshot->gauges[id].unattributed : 0;

			holding->hidden[PART_ELSEWHERE] =
				MIN(holding->hidden[PART_ELSEWHERE], most);
			most += is_full ? holding->amount[LOCATION_ELSEWHERE] : 0;
			holding->hidden[PART_OWN] = MIN(holding->hidden[PART_OWN], most);
		}
	}
}
