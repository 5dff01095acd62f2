#include "ledger/accounts.h"

#include "base/alloc.h"
#include "base/hash.h"

void accounts_close(struct accounts *accounts)
{
	accounts_prune(accounts);
	free(accounts->transfers);
	free(accounts->holders);
}

struct account *account_find(const struct accounts *accounts, const char *id)
{
	struct account *account;

	HASH_FIND_STR(accounts->table, id, account);
	return account;
}

struct account *account_get(struct accounts *accounts, enum holder_kind kind, const char *id)
{
	struct account *account = account_find(accounts, id);

	if (account)
		return account;
	account = xcalloc(1, sizeof(*account));
	account->id = xstrdup(id);
	account->kind = kind;
	account->key = hash_text(id);
	HASH_ADD_KEYPTR(hh, accounts->table, account->id, (unsigned)strlen(id), account);
	return account;
}

void account_assign(struct account **pointer, struct account *account)
{
	if (*pointer)
		(*pointer)->references--;
	if (account)
		account->references++;
	*pointer = account;
}

void accounts_prune(struct accounts *accounts)
{
	struct account *account, *next;

	HASH_ITER(hh, accounts->table, account, next) {
		if (account->references)
			continue;
		HASH_DEL(accounts->table, account);
		free(account->id);
		free(account);
	}
}

void account_count_cgroup(struct account *account, int change)
{
	account->living_cgroups += (unsigned)change;
}

void account_gain(struct accounts *accounts, struct account *account, enum gauge_id id,
		  enum part part, int64_t amount)
{
	account->gained[id][part] += amount;
	accounts->gained[id] += amount;
}

void account_gain_within(struct account *writer, struct account *volume, enum gauge_id id,
			 int64_t amount)
{
	writer->gained_within[id] += amount;
	volume->gained[id][PART_ELSEWHERE] += amount;
}

void account_note_frees(struct account *account, enum fs_role fs, enum part part, uint64_t bytes)
{
	account->bytes_freed[fs][part] += bytes;
}

void accounts_note_spare(struct accounts *accounts, enum fs_role fs, int64_t bytes)
{
	accounts->gained[gauge_of(FS_BYTES, fs)] += bytes;
}

/* What it has gained in volumes since the last snapshot is theirs already. */
void account_transfer(struct accounts *accounts, struct account *from, struct account *to)
{
	struct transfer *transfer = APPEND(accounts->transfers, accounts->transfer_count);

	*transfer = (struct transfer){ .from = from->key, .to = to ? to->key : 0 };
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		int64_t gained;

		transfer->in_volumes[id] = from->holder ? from->holder->holdings[id].in_volumes : 0;
		from->gained[id][PART_ELSEWHERE] -= from->gained_within[id];
		from->gained_within[id] = 0;
		gained = from->gained[id][PART_ELSEWHERE];
		account_gain(accounts, from, id, PART_ELSEWHERE, -gained);
		if (to)
			account_gain(accounts, to, id, PART_ELSEWHERE, gained);
	}
}

static void counters_add(struct account_counters *sum, struct account_counters more)
{
	sum->cpu_ns += more.cpu_ns;
	sum->wait_ns += more.wait_ns;
	sum->throttled_ns += more.throttled_ns;
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		sum->created[fs] += more.created[fs];
}

void account_carry(struct account *account, struct account_counters counters)
{
	counters_add(&account->carried, counters);
}

void account_add_reading(struct account *account, struct account_counters counters)
{
	counters_add(&account->reading, counters);
}

void accounts_end_reading(struct accounts *accounts)
{
	for (struct account *account = accounts->table; account; account = account->hh.next) {
		counters_add(&account->reading, account->carried);
		/* A reading can be a few milliseconds late, and a counter must not fall. */
		account->reading.cpu_ns = MAX(account->reading.cpu_ns, account->counters.cpu_ns);
		account->reading.wait_ns = MAX(account->reading.wait_ns, account->counters.wait_ns);
		account->reading.throttled_ns =
			MAX(account->reading.throttled_ns, account->counters.throttled_ns);
		account->counters = account->reading;
		account->reading = (struct account_counters){};
	}
}

struct cpu_sample accounts_sample_cpu(const struct accounts *accounts, uint64_t now_ms)
{
	struct cpu_sample sample = { .taken_ms = now_ms };

	for (const struct account *account = accounts->table; account; account = account->hh.next)
		if (account->kind == HOLDER_POD && account->living_cgroups)
			*APPEND(sample.pods, sample.count) =
				(struct pod_cpu){ account->key, account->counters.cpu_ns,
						  account->counters.wait_ns,
						  account->counters.throttled_ns };
	return sample;
}

void accounts_forget_filesystem(struct accounts *accounts, enum fs_role fs)
{
	for (struct account *account = accounts->table; account; account = account->hh.next) {
		account->counters.created[fs] = 0;
		account->carried.created[fs] = 0;
	}
}

void accounts_report(struct accounts *accounts, struct snapshot *snapshot)
{
	snapshot->transfers = accounts->transfers;
	snapshot->transfer_count = accounts->transfer_count;
	accounts->transfer_count = 0;
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		struct gauge *gauge = &snapshot->gauges[id];

		if (gauge->present)
			gauge->unattributed_growth.gained =
				gauge->used_growth.gained - accounts->gained[id];
		accounts->gained[id] = 0;
	}
	snapshot->holders = accounts->holders = xreallocarray(
		accounts->holders, HASH_COUNT(accounts->table), sizeof(*accounts->holders));
	for (struct account *account = accounts->table; account; account = account->hh.next)
		account->holder = NULL;
}

struct holder *account_holder(struct account *account, struct snapshot *snapshot)
{
	struct holder *holder = account->holder;

	if (holder)
		return holder;
	holder = account->holder = &snapshot->holders[snapshot->holder_count++];
	*holder = (struct holder){ .kind = account->kind,
				   .id = account->id,
				   .key = account->key,
				   .running = account->living_cgroups > 0,
				   .cpu_ns = account->counters.cpu_ns,
				   .wait_ns = account->counters.wait_ns,
				   .throttled_ns = account->counters.throttled_ns };
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++) {
		holder->holdings[gauge_of(FS_INODES, fs)].created = account->counters.created[fs];
		for (enum part part = 0; part < PARTS; part++) {
			holder->holdings[gauge_of(FS_BYTES, fs)].growth[part].freed =
				account->bytes_freed[fs][part];
			account->bytes_freed[fs][part] = 0;
		}
	}
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		for (enum part part = 0; part < PARTS; part++) {
			holder->holdings[id].growth[part].gained = account->gained[id][part];
			account->gained[id][part] = 0;
		}
		account->gained_within[id] = 0;
	}
	return holder;
}
