#include "ledger/keepers.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* The pause after a search. It gets a hundredth, a tenth or a half of a core. */
static const struct {
	uint64_t least_ms;
	unsigned cost_factor;
} pauses[] = {
	[SEARCH_ROUTINE] = { 10000, 99 },
	[SEARCH_SOON] = { 40, 9 },
	[SEARCH_NOW] = { 0, 1 },
};

/* An entry of nt_keepings. Its slot's account is the keeper, or NULL if that is gone. */
struct keeping {
	UT_hash_handle hh; /* by slot.index */
	struct owner_slot slot;
	struct nt_keeping entry;
	struct account *maker; /* or NULL */
	uint64_t empty_ms;     /* since when it has had no files; 0 while it has */
};

static struct keeping *keeping_find(const struct keepers *keepers, uint32_t index)
{
	struct keeping *keeping;

	HASH_FIND(hh, keepers->table, &index, sizeof(index), keeping);
	return keeping;
}

static struct account *account_with_key(const struct accounts *accounts, uint64_t key)
{
	struct account *account = accounts->table;

	while (account && account->key != key)
		account = account->hh.next;
	return account;
}

/* `fresh` as for slot_bind(). */
static void keeping_add(struct keepers *keepers, uint32_t index, bool fresh)
{
	struct keeping *keeping = xcalloc(1, sizeof(*keeping));

	/* An agent that was killed may have taken the slot and not yet said what for. */
	bpf_map_lookup_elem(keepers->maps->fd[MAP_KEEPINGS], &index, &keeping->entry);
	keeping->entry.part %= PARTS;
	account_assign(&keeping->slot.account,
		       account_with_key(keepers->accounts, keeping->entry.keeper));
	account_assign(&keeping->maker, account_with_key(keepers->accounts, keeping->entry.maker));
	slot_bind(keepers->slots, &keeping->slot, index, fresh);
	HASH_ADD(hh, keepers->table, slot.index, sizeof(index), keeping);
}

static void keeping_free(struct keepers *keepers, struct keeping *keeping)
{
	HASH_DEL(keepers->table, keeping);
	slot_bind(keepers->slots, &keeping->slot, 0, false);
	account_assign(&keeping->slot.account, NULL);
	account_assign(&keeping->maker, NULL);
	free(keeping);
}

void keepers_open(struct keepers *keepers)
{
	for (uint32_t index = 1; index < NT_OWNERS; index++)
		if (keepers->maps->owners[index].cgroup_id == NT_OWNER_KEPT)
			keeping_add(keepers, index, false);
}

void keepers_close(struct keepers *keepers)
{
	job_free(&keepers->job);
	while (keepers->table)
		keeping_free(keepers, keepers->table);
	free(keepers->news.moves);
	free(keepers->handovers);
}

static uint64_t slot_holder(const struct owner_slot *slot)
{
	return slot && slot->account && !slot->disowned ? slot->account->key : 0;
}

static enum part slot_holder_part(const struct owner_slot *slot)
{
	return slot_holder(slot) ? slot_part(slot) : PART_ELSEWHERE;
}

static struct slot_facts slot_facts(const struct keepers *keepers, const struct owner_slot *slot)
{
	const struct keeping *keeping = keeping_find(keepers, slot->index);
	struct slot_facts facts = { slot->index, slot_holder(slot),
				    .keeping = { .maker = slot_holder(slot),
						 .part = slot_holder_part(slot) } };
	const struct owned_dir *dir;

	HASH_FIND(hh, keepers->dirs->table, &slot->index, sizeof(slot->index), dir);
	facts.is_live_log = dir && dir->location == LOCATION_LOGS && slot->account->living_cgroups;
	facts.is_kept = keeping;
	if (keeping)
		facts.keeping = (struct nt_keeping){ facts.holder, keeping->entry.maker,
						     keeping->entry.part };
	return facts;
}

static void add_cgroup(uint64_t id, const struct account *account, void *job)
{
	keep_job_add_cgroup(job, id, account->key, account->kind == HOLDER_POD);
}

void keepers_search(struct keepers *keepers, enum search_need need, uint64_t now_ms)
{
	uint64_t inode_bytes[FS_ROLES];

	/* Until the first walks have ended, a pod's own files could pass for nobody's. */
	if (!need || keepers->job || !keepers->dirs->seeded ||
	    (keepers->pace.ended_ms &&
	     !pace_allows(&keepers->pace, now_ms, pauses[need].least_ms, pauses[need].cost_factor)))
		return;
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		inode_bytes[fs] = filesystem_inode_bytes(keepers->slots->filesystems, fs);
	keepers->job =
		keep_job_new(keepers->maps, keepers->cgroups_fd, &keepers->news, inode_bytes);
	for (const struct owner_slot *slot = keepers->slots->bound; slot; slot = slot->hh.next) {
		const struct slot_facts facts = slot_facts(keepers, slot);

		keep_job_add_slot(keepers->job, &facts);
	}
	cgroup_table_each_living(keepers->cgroups, add_cgroup, keepers->job);
	keepers->search.running_ms = now_ms;
	keepers->unsearched_heir = false;
	worker_submit(keepers->worker, keepers->job);
}

void keepers_cancel(struct keepers *keepers)
{
	pthread_mutex_lock(&keepers->news.lock);
	job_free(&keepers->job);
	pthread_mutex_unlock(&keepers->news.lock);
	keepers->search = (struct open_search){ 0 };
}

void keepers_tick(struct keepers *keepers, uint64_t now_ms)
{
	struct keeping *keeping, *next;
	bool abandoned = false;

	HASH_ITER(hh, keepers->table, keeping, next) {
		const struct account *keeper = keeping->slot.account;

		if (slot_total(&keeping->slot)) {
			keeping->empty_ms = 0;
			abandoned |= keeper && !keeper->living_cgroups;
		} else if (!keeping->empty_ms) {
			keeping->empty_ms = now_ms;
		} else if (now_ms >= keeping->empty_ms + QUARANTINE_MS && !keepers->job) {
			call_release_keeping(keepers->maps, keeping->slot.index);
			keeping_free(keepers, keeping);
			accounts_prune(keepers->accounts);
		}
	}
	if (abandoned || (keepers->unsearched_heir && keepers->table))
		keepers_search(keepers, SEARCH_ROUTINE, now_ms);
}

static void keeping_pass_on(struct keepers *keepers, struct keeping *keeping, struct account *heir)
{
	account_assign(&keeping->slot.account, heir);
	keeping->entry.keeper = heir ? heir->key : 0;
	keepers->unsearched_heir = true;
	bpf_map_update_elem(keepers->maps->fd[MAP_KEEPINGS], &keeping->slot.index, &keeping->entry,
			    BPF_EXIST);
}

static void take_in_slots(struct keepers *keepers)
{
	for (size_t i = 0; i < keepers->news.move_count; i++) {
		uint32_t index = keepers->news.moves[i].to;

		if (keepers->maps->owners[index].cgroup_id == NT_OWNER_KEPT &&
		    !keeping_find(keepers, index))
			keeping_add(keepers, index, true);
	}
}

/* The heir has taken over the keeper's gains, so it must also see the files being closed. */
void keepers_follow_heirs(struct keepers *keepers)
{
	struct accounts *accounts = keepers->accounts;

	for (size_t i = 0, count = accounts->transfer_count; i < count; i++) {
		const struct transfer transfer = accounts->transfers[i];

		for (struct keeping *keeping = keepers->table; keeping;
		     keeping = keeping->hh.next) {
			struct account *heir;

			if (slot_holder(&keeping->slot) != transfer.from)
				continue;
			heir = account_with_key(accounts, transfer.to);
			account_transfer(accounts, keeping->slot.account, heir);
			keeping_pass_on(keepers, keeping, heir);
		}
	}
}

static void hand_over(struct keepers *keepers, const struct kept_move *move,
		      struct snapshot *snapshot)
{
	const struct owner_slot *from = slot_find(keepers->slots, move->from);
	const struct owner_slot *to = slot_find(keepers->slots, move->to);

	*APPEND(keepers->handovers, snapshot->handover_count) = (struct handover){
		.from = slot_holder(from),
		.to = slot_holder(to),
		.from_part = slot_holder_part(from),
		.to_part = slot_holder_part(to),
		.gauge = move->gauge,
		.deleted = move->deleted,
	};
	if (from && from->volume)
		*APPEND(keepers->handovers, snapshot->handover_count) = (struct handover){
			.from = from->volume->key,
			.from_part = PART_ELSEWHERE,
			.gauge = move->gauge,
			.deleted = move->deleted,
		};
}

static void keeping_report(const struct keeping *keeping, enum gauge_id id,
			   struct snapshot *snapshot)
{
	uint64_t files = slot_live(&keeping->slot, gauge_role(id));
	uint64_t amount = slot_report(&keeping->slot, id, LOCATION_ELSEWHERE, snapshot) +
			  files * snapshot->gauges[id].inode_bytes;
	struct holder *keeper = keeping->slot.account->holder;
	struct holder *maker = keeping->maker ? keeping->maker->holder : NULL;
	struct kept *kept = &keeper->holdings[id].kept;

	kept->files += files;
	kept->amount += amount;
	if (!maker || maker == keeper || !amount)
		return;
	maker->holdings[id].kept_by_others[keeping->entry.part] += amount;
	if (maker == kept->maker || amount > kept->of_maker) {
		kept->of_maker = amount + (maker == kept->maker ? kept->of_maker : 0);
		kept->maker = maker;
	}
}

static void search_finish(struct keepers *keepers, uint64_t now_ms)
{
	struct keeping *keeping;

	keepers->search.failing = !keep_job_succeeded(keepers->job);
	if (!keepers->search.failing) {
		keepers->search.began_ms = keepers->search.running_ms;
		keepers->search.ended_ms = now_ms;
	}
	keepers->search.running_ms = 0;
	keepers->pace = (struct pace){ now_ms, .cost_ms = keepers->job->cpu_ns / 1000000 };
	job_free(&keepers->job);

	/* What is left of an ended keeper is held by no process that can be found. */
	for (keeping = keepers->table; keeping; keeping = keeping->hh.next)
		if (keeping->slot.account && !keeping->slot.account->living_cgroups &&
		    slot_total(&keeping->slot))
			keeping_pass_on(keepers, keeping, NULL);
}

/* The makers' slots were read first, so no file has left one without its handover being here. */
void keepers_report(struct keepers *keepers, struct snapshot *snapshot)
{
	bool done = job_done(keepers->job);
	struct kept_news *news = &keepers->news;

	free(TAKE(keepers->handovers));
	pthread_mutex_lock(&news->lock);
	take_in_slots(keepers);
	for (size_t i = 0; i < news->move_count; i++)
		hand_over(keepers, &news->moves[i], snapshot);
	free(TAKE(news->moves));
	news->move_count = 0;
	for (const struct keeping *keeping = keepers->table; keeping; keeping = keeping->hh.next)
		for (enum gauge_id id = 0; id < GAUGES && keeping->slot.account; id++)
			keeping_report(keeping, id, snapshot);
	pthread_mutex_unlock(&news->lock);

	if (done)
		search_finish(keepers, snapshot->now_ms);
	snapshot->handovers = keepers->handovers;
	keepers->search.possible = true;
	for (enum gauge_id id = 0; id < GAUGES; id++)
		snapshot->gauges[id].search = keepers->search;
}
