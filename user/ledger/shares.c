#include "ledger/shares.h"

#include <bpf/bpf.h>

#include "base/alloc.h"

static void share_free(struct shares *shares, struct share *share)
{
	if (share->holds_cgroup)
		cgroup_heirs_hold(shares->cgroups, share->key.cgroup_id, -1);
	HASH_DEL(shares->table, share);
	slot_bind(shares->slots, &share->slot, 0, false);
	account_assign(&share->slot.account, NULL);
	account_assign(&share->slot.volume, NULL);
	free(share);
}

void shares_close(struct shares *shares)
{
	while (shares->table)
		share_free(shares, shares->table);
}

static void note_entry(const void *key, const void *value, void *context)
{
	const struct nt_share_key *entry = key;
	uint32_t slot = *(const uint32_t *)value;
	struct shares *shares = context;
	struct share *share;

	HASH_FIND(hh, shares->table, &slot, sizeof(slot), share);
	if (share)
		return;
	/* A release that does not know these maps may have replaced the others. */
	if (slot >= NT_OWNERS || shares->maps->within->volume[slot] != entry->volume) {
		bpf_map_delete_elem(shares->maps->fd[MAP_SHARES], key);
		return;
	}
	if (!host_volume_find(shares->volumes, (uint32_t)entry->volume))
		return;
	share = xcalloc(1, sizeof(*share));
	share->key = *entry;
	slot_bind(shares->slots, &share->slot, slot, shares->has_loaded);
	HASH_ADD(hh, shares->table, slot.index, sizeof(slot), share);
}

static void share_follow(struct shares *shares, struct share *share, uint64_t now_ms)
{
	struct account *volume =
		host_volume_find(shares->volumes, (uint32_t)share->key.volume)->slot.account;
	struct cgroup_fate fate = cgroup_heirs_fate(shares->cgroups, share->key.cgroup_id);
	struct account *writer = fate.account;

	if (fate.has_ended && !(writer && writer->kind == HOLDER_POD))
		writer = NULL;
	share->ended_ms = fate.has_ended ? share->ended_ms ?: now_ms : 0;
	share->heir_id = writer ? fate.heir_id : 0;
	share->holds_cgroup =
		share->holds_cgroup || cgroup_heirs_hold(shares->cgroups, share->key.cgroup_id, 1);
	/* The gains of one that the scan has yet to see wait for its account. */
	account_assign(&share->slot.account,
		       share->holds_cgroup || fate.has_ended ? writer ?: volume : NULL);
	account_assign(&share->slot.volume, writer ? volume : NULL);
}

void shares_follow(struct shares *shares, bool reread, uint64_t now_ms)
{
	if ((reread && shares->volumes->table) || !shares->has_loaded)
		map_each(shares->maps->fd[MAP_SHARES], note_entry, shares);
	shares->has_loaded = true;
	for (struct share *share = shares->table; share; share = share->hh.next)
		share_follow(shares, share, now_ms);
}

static bool has_ended(const struct share *share, uint64_t now_ms)
{
	return share->ended_ms && now_ms >= share->ended_ms + QUARANTINE_MS;
}

void shares_tick(struct shares *shares, bool busy, uint64_t now_ms)
{
	struct share *share, *next;

	HASH_ITER(hh, shares->table, share, next) {
		if (busy || slot_total(&share->slot))
			continue;
		if ((has_ended(share, now_ms) ||
		     host_volume_has_ended(
			     host_volume_find(shares->volumes, (uint32_t)share->key.volume),
			     now_ms)) &&
		    call_release(shares->maps, share->slot.index))
			share_free(shares, share);
	}
}

static bool is_orphan(const struct share *share, uint64_t now_ms)
{
	return has_ended(share, now_ms) && slot_total(&share->slot);
}

void shares_count_orphans(const struct shares *shares, struct cgroup_orphans *orphans,
			  uint64_t now_ms)
{
	for (const struct share *share = shares->table; share; share = share->hh.next) {
		if (is_orphan(share, now_ms)) {
			orphans->count++;
			orphans->longest_ms = MAX(orphans->longest_ms, now_ms - share->ended_ms);
		}
	}
}

void shares_name_heirs(const struct shares *shares, uint16_t *heirs, uint64_t now_ms)
{
	for (const struct share *share = shares->table; share; share = share->hh.next) {
		uint32_t volume = (uint32_t)share->key.volume, heir = 0;

		if (!is_orphan(share, now_ms))
			continue;
		if (share->heir_id && cgroup_heirs_slot(shares->cgroups, share->key.cgroup_id))
			heir = call_claim_share(shares->maps, volume, share->heir_id);
		heirs[share->slot.index] = (uint16_t)(heir ?: volume);
	}
}

void shares_report(const struct shares *shares, struct snapshot *snapshot)
{
	for (const struct share *share = shares->table; share; share = share->hh.next)
		for (enum gauge_id id = 0;
		     id < GAUGES && share->slot.account && slot_total(&share->slot); id++)
			slot_report(&share->slot, id, LOCATION_ELSEWHERE, snapshot);
}
