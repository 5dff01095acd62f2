/* Changes to the maps that must be atomic against running programs. Safe from any thread. */
#pragma once

#include "abi/calls.h"
#include "abi/keepings.h"
#include "kernel/map_set.h"

/*
 * Gives the inode behind `fd` to `slot`, with its bytes. With `recent`, one that had another owner
 * counts as the new owner's growth, and so do its bytes if it is under five minutes old. Returns
 * the slot that it had, NT_NOT_COUNTED, NT_LOST or NT_NO_ROOM. A volume's slot takes nothing from
 * a pod directory, and what it takes from a cgroup goes to that cgroup's share.
 */
int call_take(const struct maps *maps, int fd, uint32_t slot, bool recent);

/*
 * The same for up to NT_TAKE_FILES consecutive descriptors, which must be on one filesystem.
 * Returns the first failure; else a slot other than `slot` that one of them had; else `slot`.
 */
int call_take_range(const struct maps *maps, int first_fd, uint32_t slot, bool recent,
		    size_t count);

/* As call_take() for an unlinked file, which goes to the owner of the directory that it was in. */
int call_adopt(const struct maps *maps, int fd, bool recent);

/* Gives an unlinked file to `slot`, as no growth. From a keeper's slot, only this call takes one.
 */
int call_keep(const struct maps *maps, int fd, uint32_t slot);

/* False unless it is an unlinked file on a counted filesystem. For one thread only. */
bool call_inspect(const struct maps *maps, int fd, struct nt_unlinked *out);

/*
 * The folder of the store that has an overlay's lower layer, counted from the top. False if that is
 * not two levels below the store, or if the kernel has no BTF for overlayfs. For one thread only.
 */
bool call_lower_of(const struct maps *maps, int overlay_fd, size_t index, int store_fd,
		   struct nt_folder *out);

/* A slot with its entry in nt_keepings. 0 if there is no room for either. */
uint32_t call_claim_for_keeping(const struct maps *maps, const struct nt_keeping *keeping);
void call_release_keeping(const struct maps *maps, uint32_t slot);

uint32_t call_owner_of(const struct maps *maps, uint32_t fs, uint64_t ino);

/* The bytes of an inode that count for `slot` or its shares, without spare ones, up to 2 TiB. */
uint64_t call_size_of(const struct maps *maps, uint32_t fs, uint64_t ino, uint32_t slot);

/* Gives an inode to `to`, or to nobody for 0, if `from` still owns it. Returns the slot it had. */
int call_move(const struct maps *maps, uint32_t fs, uint64_t ino, uint32_t from, uint32_t to);

/* The same for its bytes alone, which outside pod directories may count for another. */
void call_move_size(const struct maps *maps, uint32_t fs, uint64_t ino, uint32_t from, uint32_t to);

/* Between these two, call_reap() deletes a chunk if it is empty and no event has used it. */
int call_sweep_begin(const struct maps *maps);
bool call_reap(const struct maps *maps, enum nt_family family, uint32_t part, uint64_t key);
void call_sweep_end(const struct maps *maps);

/* Makes sure that a living cgroup has an entry in nt_cgroups. */
void call_add_cgroup(const struct maps *maps, uint64_t id, uint64_t parent_id);

/*
 * The slot of a cgroup that has an entry, its share of a volume, and a new slot for a directory or
 * a volume. 0 if none is free.
 */
uint32_t call_claim_for_cgroup(const struct maps *maps, uint64_t id);
uint32_t call_claim_share(const struct maps *maps, uint32_t volume, uint64_t cgroup_id);
uint32_t call_claim_for_directory(const struct maps *maps);
uint32_t call_claim_for_volume(const struct maps *maps);
void call_release_directory(const struct maps *maps, uint32_t slot);

/* Frees a share, or a volume's own slot, with its entry. It refuses if the slot owns anything. */
bool call_release(const struct maps *maps, uint32_t slot);

/*
 * Adds a removed cgroup's counters to its heir's `ended_` ones, and frees its entry and slot. It
 * refuses if the cgroup still owns inodes, or if `cpu_ns`, read before `pending_ns`, has moved.
 */
bool call_fold(const struct maps *maps, uint64_t id, uint64_t heir_id, uint64_t cpu_ns,
	       uint64_t pending_ns);

/* Whether this kernel records how long tasks wait for a CPU. */
bool call_times_waits(const struct maps *maps);

/* Stops counting on a filesystem and drops every count of it. No walk or sweep may be running. */
int call_forget_filesystem(const struct maps *maps, uint32_t fs);

/* Tells which filesystem `fd` is on. Two threads must not pass the same `user`. */
int call_identify(const struct maps *maps, int fd, enum probe_user user, struct nt_probe *probe);

/*
 * The first names above the inode at a sample's `address`, or for 0 the next ones. False if the
 * kernel's cache has lost it. Only one thread may call this.
 */
bool call_names(const struct maps *maps, uint32_t fs, uint64_t address, uint64_t ino,
		struct nt_names *names);
