/* The order in which the parts of a running ledger work, and add to a snapshot. */
#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "ledger/image_report.h"
#include "ledger/ledger_parts.h"

#define BUSY_MS	 25
#define CHURN_MS 5

/* Readings of all cgroups get a twentieth of the time at most, or a quarter for a scrape. */
#define SCAN_PAUSE_MS	   50
#define SCAN_COST_FACTOR   20
#define SCRAPE_COST_FACTOR 4

int ledger_read_filesystem(struct ledger *ledger, enum fs_role role, struct error *error)
{
	int r = filesystem_read(&ledger->filesystems, role, error);

	if (r <= 0)
		return r;
	if (filesystem_has_old_counts(&ledger->filesystems, role)) {
		images_forget_filesystem(&ledger->images, role);
		host_volumes_forget_filesystem(&ledger->host_volumes, role);
		sweep_cancel(&ledger->sweep);
		birth_times_cancel(&ledger->births);
		keepers_cancel(&ledger->keepers);
		dirs_forget_filesystem(&ledger->dirs, role);
		accounts_forget_filesystem(&ledger->accounts, role);
		slot_samples_forget_filesystem(&ledger->samples, role);
		slots_forget_filesystem(&ledger->slots, role);
	}
	r = filesystem_start_counting(&ledger->filesystems, role, error);
	exactness_begin(&ledger->exactness, role, clock_now_ms());
	if (ledger->filesystems.fs[role].counted[FS_INODES])
		discovery_restart(&ledger->discovery);
	images_look_again(&ledger->images);
	ledger->housekeeping_ms = 0;
	return r;
}

static void read_filesystem_or_log(struct ledger *ledger, enum fs_role role)
{
	struct error error;
	bool failed = ledger_read_filesystem(ledger, role, &error) < 0;

	if (failed && !ledger->fs_failing[role])
		log_error("%s", error.text);
	ledger->fs_failing[role] = failed || *ledger->filesystems.fs[role].problem.text;
}

/* Returns whether any has changed. */
static bool follow_cgroups(struct ledger *ledger, uint64_t now_ms, uint64_t pause_ms,
			   unsigned cost_factor)
{
	struct cgroup_scan *scan = &ledger->scan;
	enum cgroup_news news = cgroup_scan_follow(
		scan, pace_allows(&scan->pace, now_ms, pause_ms, cost_factor), now_ms);

	if (cgroup_scan_is_behind(scan))
		ledger->housekeeping_ms = MIN(ledger->housekeeping_ms, now_ms);
	if (news == CGROUPS_SAME)
		return false;
	shares_follow(&ledger->shares, news == CGROUPS_REREAD, now_ms);
	ledger->housekeeping_ms = MIN(ledger->housekeeping_ms, known_pods_due_ms(&ledger->pods));
	return true;
}

/* A cgroup's slot is freed only here, so that its last gains are not missed. */
static void sample_slots(struct ledger *ledger, uint64_t now_ms)
{
	slots_sample(&ledger->slots, now_ms);
	if (now_ms < beat_after(ledger->folded_ms))
		return;
	ledger->folded_ms = now_ms;
	if (cgroup_heirs_fold(&ledger->cgroups, ledger->sweep.job,
			      cgroup_scan_whole_ms(&ledger->scan), now_ms))
		caps_follow(&ledger->caps, now_ms);
	accounts_prune(&ledger->accounts);
}

static void catch_up(struct ledger *ledger, uint64_t now_ms, uint64_t pause_ms,
		     unsigned cost_factor)
{
	bool new_volumes = host_volumes_collect(&ledger->host_volumes), changed;

	if (dirs_collect(&ledger->dirs) || new_volumes)
		ledger->housekeeping_ms = 0;
	filesystems_follow_kubelet_dir(&ledger->filesystems, ledger->discovery.pods_folder.exists);
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		read_filesystem_or_log(ledger, role);
	changed = follow_cgroups(ledger, now_ms, pause_ms, cost_factor);
	if (new_volumes)
		shares_follow(&ledger->shares, true, now_ms);
	slots_read_overflow(&ledger->slots);
	if (changed || ledger->housekeeping_ms == 0)
		caps_follow(&ledger->caps, now_ms);
}

/* Time never runs backwards for the record, whenever the caller read its clock. */
static uint64_t no_earlier(const struct ledger *ledger, uint64_t now_ms)
{
	return MAX(now_ms, ledger->slots.sampled_ms);
}

/* A search that tells where imagefs is ends only once that has been read. */
static void finish_search(struct ledger *ledger, uint64_t now_ms)
{
	const struct search_job *search = discovery_result(&ledger->discovery);

	if (!search)
		return;
	if (search->found_layers_dir &&
	    filesystems_note_layers(&ledger->filesystems, search->found_layers_dir)) {
		read_filesystem_or_log(ledger, FS_IMAGE);
		if (!ledger->filesystems.fs[FS_IMAGE].answered)
			return;
	}
	images_note_store(&ledger->images, search->found_layers_dir);
	pod_paths_take_found(&ledger->paths, search);
	spots_take_mounts(&ledger->spots, search);
	discovery_finish(&ledger->discovery, now_ms);
}

/* Returns when it is next due. */
static uint64_t do_housekeeping(struct ledger *ledger, uint64_t now_ms)
{
	uint64_t due_ms;

	catch_up(ledger, now_ms, SCAN_PAUSE_MS, SCAN_COST_FACTOR);
	/* A snapshot takes a sample too, and the agent asks for one every second. */
	if (now_ms > ledger->slots.sampled_ms + BEAT_MS + BUSY_MS)
		sample_slots(ledger, now_ms);
	if (now_ms >= beat_after(ledger->checked_ms)) {
		ledger->checked_ms = now_ms;
		hooks_check(&ledger->hooks);
		cap_hooks_check(&ledger->cap_hooks);
		maps_follow_clock(&ledger->maps);
		repair_tick(&ledger->repair, now_ms);
		keepers_tick(&ledger->keepers, now_ms);
		dirs_review_volumes(&ledger->dirs);
		shares_tick(&ledger->shares, ledger->sweep.job || ledger->host_volumes.walk,
			    now_ms);
	}
	capacity_tick(&ledger->capacity, now_ms);
	finish_search(ledger, now_ms);
	due_ms = discovery_tick(&ledger->discovery, now_ms);
	dirs_tick(&ledger->dirs, ledger->discovery.searching, ledger->sweep.job, now_ms);
	caps_follow(&ledger->caps, now_ms);
	dirs_start_walks(&ledger->dirs);
	due_ms = MIN(due_ms, images_tick(&ledger->images, now_ms));
	host_volumes_tick(&ledger->host_volumes, ledger->sweep.job, now_ms);
	sweep_tick(&ledger->sweep, now_ms);

	if (exactness_tick(&ledger->exactness, now_ms) || ledger->dirs.unsettled ||
	    ledger->sweep.job || cgroup_scan_is_behind(&ledger->scan))
		return now_ms;
	return MIN(due_ms, beat_after(ledger->checked_ms));
}

unsigned ledger_tick(struct ledger *ledger, uint64_t now_ms)
{
	bool churns = false;

	now_ms = no_earlier(ledger, now_ms);
	if (now_ms < ledger->housekeeping_ms &&
	    follow_cgroups(ledger, now_ms, SCAN_PAUSE_MS, SCAN_COST_FACTOR)) {
		caps_follow(&ledger->caps, now_ms);
		/* Then changes are taken in batches, which spares a wake-up for each. */
		churns = now_ms < ledger->followed_ms + CHURN_MS;
		ledger->followed_ms = now_ms;
	}
	if (now_ms >= ledger->housekeeping_ms)
		ledger->housekeeping_ms = do_housekeeping(ledger, now_ms);
	ledger->busy = churns || ledger->housekeeping_ms <= now_ms;
	return ledger->busy ? BUSY_MS : (unsigned)(ledger->housekeeping_ms - now_ms);
}

int ledger_fd(const struct ledger *ledger)
{
	return ledger->busy ? -1 : ledger->hooks.events_fd;
}

_Static_assert(GAUGES == NT_ALARMS && NODE_BYTES == NT_FILESYSTEMS, "a gauge is an alarm's index");

bool ledger_arm(struct ledger *ledger, const uint64_t lines[GAUGES])
{
	bool rang = alarm_ring_reset(&ledger->alarm), crossed = false;
	uint64_t headroom[GAUGES] = {};

	for (enum fs_role role = 0; role < FS_ROLES; role++)
		read_filesystem_or_log(ledger, role);
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct watched_fs *fs = &ledger->filesystems.fs[gauge_role(id)];
		uint64_t free = fs->reading.usage.of[gauge_resource(id)].free;
		uint64_t unit = gauge_resource(id) == FS_BYTES ? 1024 : 1;

		if (!lines[id] || !fs->present)
			continue;
		/* Without a reading, only a snapshot can tell what is free. */
		crossed |= free < lines[id] || (rang && fs->stale);
		headroom[id] = excess(free, lines[id]) / unit + 1;
	}
	return alarm_ring_arm(&ledger->alarm, headroom) && !crossed;
}

int ledger_alarm_fd(const struct ledger *ledger)
{
	return ledger->alarm.fd;
}

uint64_t ledger_tick_wanted_ms(const struct ledger *ledger)
{
	return ledger->busy ? UINT64_MAX : ledger->housekeeping_ms;
}

struct snapshot *ledger_snapshot(struct ledger *ledger, enum ledger_detail detail, uint64_t now_ms)
{
	const struct nt_probe *probe = &ledger->filesystems.fs[FS_NODE].reading.probe;
	struct snapshot *snapshot = &ledger->snapshot;

	now_ms = no_earlier(ledger, now_ms);
	if (detail != LEDGER_INODES)
		catch_up(ledger, now_ms, 0, SCRAPE_COST_FACTOR);
	else
		catch_up(ledger, now_ms, SCAN_PAUSE_MS, SCAN_COST_FACTOR);
	refusal_counts_read(&ledger->refusals);
	sample_slots(ledger, now_ms);
	slot_samples_read(&ledger->samples, now_ms);
	if (detail == LEDGER_ALL)
		cgroup_table_read_counters(&ledger->cgroups, now_ms);
	else if (detail == LEDGER_CREATED)
		cgroup_table_read_created(&ledger->cgroups, now_ms);

	/* Each part adds to what those before it have filled in. */
	*snapshot = (struct snapshot){ .now_ms = now_ms,
				       .times_waits = ledger->times_waits,
				       .most_inodes = capacity_most_inodes(&ledger->capacity) };
	filesystems_report(&ledger->filesystems, snapshot);
	keepers_follow_heirs(&ledger->keepers);
	accounts_report(&ledger->accounts, snapshot);
	cgroup_table_report(&ledger->cgroups, probe->caller_cgroup_id, snapshot);
	dirs_report(&ledger->dirs, snapshot);
	images_report(&ledger->images, snapshot);
	host_volumes_report(&ledger->host_volumes, snapshot);
	shares_report(&ledger->shares, snapshot);
	volume_writers_report(&ledger->writers);
	keepers_report(&ledger->keepers, snapshot);
	slots_limit_hidden(&ledger->slots, snapshot);
	spots_report(&ledger->spots, snapshot);
	exactness_report(&ledger->exactness, snapshot);
	birth_times_report(&ledger->births, snapshot);
	discovery_report(&ledger->discovery, snapshot);
	repair_report(&ledger->repair, snapshot);
	caps_report(&ledger->caps, snapshot);
	refusal_counts_report(&ledger->refusals, snapshot);
	return snapshot;
}

void ledger_name_volumes(struct ledger *ledger)
{
	volume_writers_name(&ledger->writers);
}

/* Birth times are read only once, so not while more directories may be on their way. */
void ledger_date(struct ledger *ledger)
{
	if (ledger->housekeeping_ms && !discovery_is_busy(&ledger->discovery))
		birth_times_request(&ledger->births, &ledger->snapshot);
}

bool ledger_want_exact(struct ledger *ledger, enum fs_role role, uint64_t now_ms)
{
	bool is_news = exactness_want(&ledger->exactness, role, now_ms);

	if (is_news)
		ledger->housekeeping_ms = 0;
	return is_news;
}

void ledger_search_open(struct ledger *ledger, enum search_need need, uint64_t now_ms)
{
	keepers_search(&ledger->keepers, need, no_earlier(ledger, now_ms));
}

void ledger_free_spare(struct ledger *ledger, enum fs_role role, uint64_t now_ms)
{
	spare_blocks_free(&ledger->spare, role, now_ms);
}

void ledger_add_volume(struct ledger *ledger, const char *pod_id, const char *volume, bool lent)
{
	known_pod_add_volume(&ledger->pods, account_get(&ledger->accounts, HOLDER_POD, pod_id),
			     volume, lent, no_earlier(ledger, clock_now_ms()));
	dirs_review_volumes(&ledger->dirs);
	ledger->housekeeping_ms = 0;
}

void ledger_drop_volumes(struct ledger *ledger, const char *pod_id)
{
	known_pod_drop_volumes(&ledger->pods, account_find(&ledger->accounts, pod_id),
			       no_earlier(ledger, clock_now_ms()));
}

void ledger_set_caps(struct ledger *ledger, const struct cap *caps, size_t count, uint64_t now_ms)
{
	caps_set(&ledger->caps, caps, count, now_ms);
}

void ledger_keep_caps(struct ledger *ledger, uint64_t now_ms)
{
	caps_keep(&ledger->caps, now_ms);
}

uint64_t ledger_pod_arrivals(const struct ledger *ledger)
{
	return ledger->pods.arrivals;
}

const struct maps *ledger_maps(const struct ledger *ledger)
{
	return &ledger->maps;
}

const struct pins *ledger_pins(const struct ledger *ledger)
{
	return &ledger->pins;
}

struct usage_walker *ledger_usage_walker(struct ledger *ledger)
{
	return &ledger->usage;
}

int ledger_cgroups_fd(const struct ledger *ledger)
{
	return ledger->cgroups_fd;
}

char **ledger_containers(struct ledger *ledger, const char *pod_id, size_t *count)
{
	return known_pod_containers(&ledger->pods, pod_id, count);
}

struct places ledger_places(struct ledger *ledger, const char *holder_id)
{
	const struct account *account = account_find(&ledger->accounts, holder_id);
	struct places places = {};

	if (!account)
		return places;
	pod_paths_copy(&ledger->paths, account, &places.containers);
	spots_list_samples(&ledger->spots, account, &places);
	return places;
}

struct cpu_sample ledger_sample_cpu(struct ledger *ledger, uint64_t now_ms)
{
	cgroup_table_read_counters(&ledger->cgroups, no_earlier(ledger, now_ms));
	return accounts_sample_cpu(&ledger->accounts, now_ms);
}

uint64_t ledger_kernel_bytes(struct ledger *ledger)
{
	int waits_fd = ledger->maps.fd[MAP_WAITS];

	return slot_samples_bytes(&ledger->samples) +
	       map_memory_bytes(waits_fd, ledger->cgroups.wait_entries) -
	       map_memory_bytes(waits_fd, 0) +
	       maps_bytes(&ledger->maps, cgroup_table_count(&ledger->cgroups),
			  HASH_COUNT(ledger->dirs.table) + HASH_COUNT(ledger->images.table));
}
