/*
 * Who owns what. The ledger loads the BPF programs, finds pods' directories, has them walked on
 * its own threads, and yields snapshots. Call it from one thread; only ledger_open waits for a
 * disk.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "ledger/places.h"
#include "model/cap.h"
#include "model/pod_cpu.h"
#include "model/snapshot.h"

/* The strings must outlive the ledger, but for the kubelet's two. */
struct ledger_config {
	const char *host_root; /* "/", or where the host is mounted; prefixed to the paths below */
	const char *cgroup_root; /* NULL: the cgroup v2 mount */
	const char *kubelet_dir;
	const char *pod_log_dir;
	const char *nodefs;  /* NULL: the filesystem of kubelet_dir, else of / */
	const char *imagefs; /* NULL: that of the container layers */
	const char *pin_dir; /* NULL: pin nothing */
	uint64_t max_inodes; /* 0: as many as there are, and as the memory limit allows */
	bool count_bytes;
	bool contain; /* without it, what an earlier agent left for that is removed */
};

struct ledger;
struct maps;

/* On failure `error` has one line with the cause and the remedy. Call it before any TLS set-up. */
int ledger_open(const struct ledger_config *config, struct ledger **out, struct error *error);

/* Pinned programs go on counting. */
void ledger_close(struct ledger *ledger);

/*
 * Samples the counts and does what housekeeping is due. Call it again within the milliseconds that
 * it returns, which are at most 1000.
 */
unsigned ledger_tick(struct ledger *ledger, uint64_t now_ms);

/* The pods' directories and logs are now there, and so is nodefs. What is counted stays so. */
void ledger_move_kubelet(struct ledger *ledger, const char *kubelet_dir, const char *pod_log_dir);

/* When this is readable, tick early: a cgroup came or went. Ask after each tick; it may be -1. */
int ledger_fd(const struct ledger *ledger);

/*
 * Has the kernel make ledger_alarm_fd() readable by the time that less is free than a gauge's line,
 * or 0 for none. It may do so early, and only once, so call this again then. Returns false if a
 * line is crossed already. It takes microseconds, and ends the last snapshot like a tick.
 */
bool ledger_arm(struct ledger *ledger, const uint64_t lines[GAUGES]);
int ledger_alarm_fd(const struct ledger *ledger);

/* A snapshot takes in what that descriptor tells of, so it may want a tick by this time. */
uint64_t ledger_tick_wanted_ms(const struct ledger *ledger);

enum ledger_detail {
	LEDGER_INODES,	/* CPU times and `created` may be stale */
	LEDGER_CREATED, /* also reads nt_cgroups; CPU times and waits may be stale */
	LEDGER_ALL,	/* also reads nt_waits and nt_cpus */
};

/*
 * Measures now. The result is valid until the next call of ledger_tick or ledger_snapshot. The
 * caller fills in what comes from the API: each holder's `pod`, `clustered` and `pods_synced`.
 */
struct snapshot *ledger_snapshot(struct ledger *ledger, enum ledger_detail detail, uint64_t now_ms);

/* Completes the volumes of the last snapshot, once its holders have their `pod`. */
void ledger_name_volumes(struct ledger *ledger);

/*
 * Call it once the record has observed a snapshot. If that wants birth times, they are read on the
 * walker, and a later snapshot brings them.
 */
void ledger_date(struct ledger *ledger);

/*
 * Keeps the byte counts of a filesystem from lagging, for the next minute. The snapshot says when
 * they have caught up. Returns whether that needs a tick now.
 */
bool ledger_want_exact(struct ledger *ledger, enum fs_role role, uint64_t now_ms);

/*
 * Has a thread search for deleted files that others keep open, if the cost of the last search
 * allows that. It may be called at every step. Later snapshots bring what it finds.
 */
void ledger_search_open(struct ledger *ledger, enum search_need need, uint64_t now_ms);

/* Has XFS give back all holders' spare blocks, on a thread. It may be called at every step. */
void ledger_free_spare(struct ledger *ledger, enum fs_role role, uint64_t now_ms);

/*
 * Counts a volume that is deleted with its pod as an emptyDir of that pod, if it is on a counted
 * filesystem. `volume` is a host path, or a mount point relative to the pod's kubelet directory.
 * It does not count if it is `lent` to another pod, or ever was; nor once another pod has a volume
 * that overlaps it, or a writable mount of it or of a part of it.
 */
void ledger_add_volume(struct ledger *ledger, const char *pod_id, const char *volume, bool lent);

/* They are looked for until this says that the pod has been deleted. */
void ledger_drop_volumes(struct ledger *ledger, const char *pod_id);

/*
 * Replaces all caps. Their rooms count from the last snapshot. Call it, or ledger_keep_caps(), at
 * every step: all caps lapse NT_CAP_LEASE_MS after the last call's `now_ms`.
 */
void ledger_set_caps(struct ledger *ledger, const struct cap *caps, size_t count, uint64_t now_ms);

/*
 * For a step that has no verdict: an earlier agent's caps stay, unless they have lapsed. Only one
 * agent can do that between two verdicts, or a crash loop would keep them for good.
 */
void ledger_keep_caps(struct ledger *ledger, uint64_t now_ms);

/* It changes when a pod gets its first cgroup. */
uint64_t ledger_pod_arrivals(const struct ledger *ledger);

const struct maps *ledger_maps(const struct ledger *ledger);
const struct pins *ledger_pins(const struct ledger *ledger);

/* For ledger/usage_job.h. */
struct usage_walker *ledger_usage_walker(struct ledger *ledger);

/* The cgroup tree, and the paths in it of a pod's containers. The caller frees them. */
int ledger_cgroups_fd(const struct ledger *ledger);
char **ledger_containers(struct ledger *ledger, const char *pod_id, size_t *count);

/* For the holder with this `id`. It reads no disk. The caller frees it with places_free(). */
struct places ledger_places(struct ledger *ledger, const char *holder_id);

/* Reads the pods' CPU counters, and leaves the last snapshot as it is. The caller frees `pods`. */
struct cpu_sample ledger_sample_cpu(struct ledger *ledger, uint64_t now_ms);

/* Bytes of kernel memory in the maps. */
uint64_t ledger_kernel_bytes(struct ledger *ledger);

/* Unpins everything, so that programs and maps go at ledger_close. For an uninstall. */
int ledger_unpin(struct ledger *ledger, struct error *error);

/*
 * The same without a ledger, for `cleanup`. -EBUSY while an agent runs; 0 if nothing is pinned.
 * Either way all caps lapse at once, since that agent may be hung.
 */
int ledger_remove_pins(const char *host_root, const char *pin_dir, struct error *error);
