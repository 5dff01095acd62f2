/*
 * The layout of the pinned map that says who keeps deleted files open. It lies beside those of
 * abi/maps.h, and is made if the pins lack it. A change to the struct needs a map of another name.
 */
#pragma once

#include "abi/maps.h"

#define NT_KEEPINGS 4096

/* In nt_owners: the slot has deleted files of one holder that another keeps open. */
#define NT_OWNER_KEPT (~2ULL)

/* nt_keepings: such a slot to the two holders, by hashes of their ids. Only the agent uses it. */
struct nt_keeping {
	__u64 keeper;
	__u64 maker; /* 0 if none is known */
	__u64 part;  /* of the maker, as in nt_record */
};
