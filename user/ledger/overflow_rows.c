#include "ledger/overflow_rows.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "ledger/cgroup_scan.h"
#include "ledger/dirs.h"

struct row {
	uint32_t key;
	struct nt_overflow value;
};

struct rows {
	struct row *items;
	size_t count;
};

static bool note_row(const void *key, const void *value, void *context)
{
	struct rows *rows = context;

	*APPEND(rows->items, rows->count) =
		(struct row){ *(const uint32_t *)key, *(const struct nt_overflow *)value };
	return true;
}

static struct stake *stake_of(const struct ledger *ledger, uint32_t slot)
{
	struct member *member = census_find(ledger, ledger->maps.owners[slot].cgroup_id);
	struct owned_dir *dir = dirs_find(ledger, slot);

	if (dir)
		return &dir->stake;
	return member && member->stake.slot == slot ? &member->stake : NULL;
}

/* What a walk has taken in since the last sample left the overflow, but was not lost. */
static void stake_update(struct ledger *ledger, struct stake *stake, enum fs_role fs,
			 const struct nt_overflow *own, const struct nt_overflow *all)
{
	struct overflow *last = &stake->overflow[fs];
	struct overflow now = { own->made, MIN(excess(own->mark, all->mark), own->made),
				own->unwalked };
	uint64_t left = excess(last->least + now.most, last->most + now.least);
	int64_t gain = (int64_t)(now.least - last->least +
				 MIN(left, excess(all->taken, ledger->fs[fs].overflow_taken)));

	stake->account->gained[fs][stake->is_dir ? PART_OWN : PART_ELSEWHERE] += gain;
	ledger->fs[fs].unattributed_gained -= gain;
	*last = now;
}

/* After a repair that lost nothing, walks have found all that is in pod directories. */
static void stake_settle(struct ledger *ledger, struct stake *stake, enum fs_role fs,
			 struct row *row)
{
	struct overflow *overflow = &stake->overflow[fs];
	int fd = ledger->maps.fd[MAP_OVERFLOW];

	if (stake->is_dir || !overflow->least) {
		*overflow = (struct overflow){};
		bpf_map_delete_elem(fd, &row->key);
	} else if (overflow->most != overflow->least) {
		row->value.made = overflow->most = overflow->least;
		bpf_map_update_elem(fd, &row->key, &row->value, BPF_EXIST);
	}
}

void overflow_sample(struct ledger *ledger)
{
	const volatile struct nt_control *control = ledger->maps.control;
	int fd = ledger->maps.fd[MAP_OVERFLOW];
	struct nt_overflow all[FS_ROLES] = {};
	struct rows rows = {};
	bool repaired;

	if (!control->lost.inodes_full)
		return;
	/* In this order a race can only make a count too low. */
	maps_each(&ledger->maps, MAP_OVERFLOW, note_row, &rows);
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		bpf_map_lookup_elem(fd, &(uint32_t){ nt_overflow_key(fs, 0) }, &all[fs]);
	repaired = control->lost.inodes_full == control->repaired.inodes_full;

	for (struct row *row = rows.items; row < rows.items + rows.count; row++) {
		uint32_t slot = row->key / NT_FILESYSTEMS % NT_OWNERS;
		enum fs_role fs = row->key % NT_FILESYSTEMS;
		struct stake *stake = stake_of(ledger, slot);

		if (slot && ledger->maps.owners[slot].cgroup_id == NT_OWNER_FREE)
			bpf_map_delete_elem(fd, &row->key);
		if (!slot || !stake || !stake->account || stake->disowned)
			continue;
		stake_update(ledger, stake, fs, &row->value, &all[fs]);
		if (repaired)
			stake_settle(ledger, stake, fs, row);
	}
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		ledger->fs[fs].overflow_taken = all[fs].taken;
	free(rows.items);
}
