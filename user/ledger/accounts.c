#include "ledger/accounts.h"

#include "base/alloc.h"
#include "base/hash.h"

struct account *account_find(struct ledger *ledger, const char *id)
{
	struct account *account;

	HASH_FIND_STR(ledger->accounts, id, account);
	return account;
}

struct account *account_get(struct ledger *ledger, enum holder_kind kind, const char *id)
{
	struct account *account = account_find(ledger, id);

	if (account)
		return account;
	account = xcalloc(1, sizeof(*account));
	account->id = xstrdup(id);
	account->kind = kind;
	account->key = hash_text(id);
	HASH_ADD_KEYPTR(hh, ledger->accounts, account->id, (unsigned)strlen(id), account);
	return account;
}

void account_assign(struct account **holder, struct account *account)
{
	if (*holder)
		(*holder)->references--;
	if (account)
		account->references++;
	*holder = account;
}

void account_bequeath(struct ledger *ledger, struct account *from, struct account *to)
{
	*APPEND(ledger->bequests, ledger->bequest_count) =
		(struct bequest){ from->key, to ? to->key : 0 };
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++) {
		*(to ? &to->gained[fs][PART_ELSEWHERE] : &ledger->fs[fs].unattributed_gained) +=
			from->gained[fs][PART_ELSEWHERE];
		from->gained[fs][PART_ELSEWHERE] = 0;
	}
}

void accounts_prune(struct ledger *ledger)
{
	struct account *account, *next;

	HASH_ITER(hh, ledger->accounts, account, next) {
		if (account->references)
			continue;
		HASH_DEL(ledger->accounts, account);
		free(account->id);
		free(account);
	}
}

void accounts_forget_filesystem(struct ledger *ledger, enum fs_role fs)
{
	for (struct account *account = ledger->accounts; account; account = account->hh.next) {
		account->counters.created[fs] = 0;
		account->carried.created[fs] = 0;
	}
}
