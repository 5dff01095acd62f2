#include "ledger/ledger.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/cgroups.h"
#include "host/paths.h"
#include "ledger/accounts.h"
#include "ledger/capacity.h"
#include "ledger/cgroup_scan.h"
#include "ledger/dirs.h"
#include "ledger/discovery.h"
#include "ledger/filesystems.h"
#include "ledger/overflow_rows.h"
#include "ledger/repair.h"
#include "ledger/snapshot_fill.h"
#include "ledger/stakes.h"
#include "ledger/upkeep.h"

#define BUSY_MS 25

/* Under constant churn the census gets a twentieth of the time, or a quarter if it is asked for. */
#define CENSUS_PAUSE_MS	   50
#define CENSUS_COST_FACTOR 20
#define SCRAPE_COST_FACTOR 4

static int open_host(struct ledger *ledger, struct error *error)
{
	const struct ledger_config *config = &ledger->config;

	ledger->host_fd = open(config->host_root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (ledger->host_fd < 0)
		return error_set(error, -errno,
				 "cannot open --host-root %s: %m; mount the host's root there",
				 config->host_root);
	ledger->cgroups_fd = cgroups_open(config->host_root, config->cgroup_root, error);
	return MIN(ledger->cgroups_fd, 0);
}

static int open_kernel(struct ledger *ledger, struct error *error)
{
	const struct ledger_config *config = &ledger->config;
	AUTO(free_memory)
	char *pin_dir = config->pin_dir ? path_on_host(config->host_root, config->pin_dir) : NULL;
	int r = pin_dir ? pins_open(&ledger->pins, pin_dir, true, error) : 0;

	if (r == 0)
		r = maps_open(&ledger->maps, &ledger->pins, config->max_inodes, error);
	if (r < 0)
		return r;
	calls_init(&ledger->calls, &ledger->maps);
	hooks_init(&ledger->hooks, &ledger->maps, &ledger->pins);
	r = hooks_attach(&ledger->hooks, OBJECT_CPU, error);
	return r < 0 ? r : cgroup_events_open(&ledger->events, &ledger->hooks, error);
}

static void trim_caches(void *memory)
{
	memory_cgroup_trim(memory);
}

static int open_books(struct ledger *ledger, struct error *error)
{
	uint64_t now_ms;
	int r;

	memory_cgroup_open(&ledger->memory);
	claims_init(&ledger->claims, &ledger->calls, ledger->host_fd);
	r = worker_start(&ledger->worker, "nodetally-walk", trim_caches, &ledger->memory)
		    ?: worker_start(&ledger->scout, "nodetally-scout", NULL, NULL);
	if (r == 0)
		r = dirs_load(ledger);
	if (r < 0)
		return error_set(
			error, r,
			"cannot start counting: %s; check the limits on memory and processes",
			strerror(-r));
	r = filesystems_open(ledger, error);
	if (r < 0)
		return r;
	now_ms = ledger->sampled_ms = clock_now_ms();
	r = census_take(ledger, now_ms);
	if (r < 0)
		return error_set(error, r, "cannot read the cgroup tree: %s; check --cgroup-root",
				 strerror(-r));
	capacity_tick(ledger, now_ms);
	discovery_restart(ledger);
	discovery_tick(ledger, now_ms);
	return 0;
}

int ledger_open(const struct ledger_config *config, struct ledger **out, struct error *error)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));
	int r = objects_check(error);

	*ledger = (struct ledger){
		.config = *config, .host_fd = -1, .cgroups_fd = -1, .memory.fd = -1, .opening = true
	};
	if (r == 0)
		r = open_host(ledger, error);
	if (r == 0)
		r = open_kernel(ledger, error);
	if (r == 0)
		r = open_books(ledger, error);
	if (r < 0) {
		ledger_close(ledger);
		return r;
	}
	ledger->opening = false;
	*out = ledger;
	return 0;
}

void ledger_close(struct ledger *ledger)
{
	bool stopped;

	if (!ledger)
		return;
	stopped = worker_stop(&ledger->scout);
	stopped &= worker_stop(&ledger->worker);
	/* A worker that waits for a disk ends with the process. The next agent must not wait for
	 * it. */
	if (!stopped) {
		pins_close(&ledger->pins);
		return;
	}
	upkeep_drop_jobs(ledger);
	dirs_close(ledger);
	discovery_close(ledger);
	census_close(ledger);
	accounts_prune(ledger);
	filesystems_close(ledger);
	cgroup_events_close(&ledger->events);
	hooks_close(&ledger->hooks);
	maps_close(&ledger->maps);
	pins_close(&ledger->pins);
	memory_cgroup_close(&ledger->memory);
	close_fd(&ledger->cgroups_fd);
	close_fd(&ledger->host_fd);
	free(ledger->snapshot.holders);
	free(ledger->tallies);
	free(ledger->bequests);
	free(ledger);
}

static void catch_up(struct ledger *ledger, uint64_t now_ms, uint64_t pause_ms,
		     unsigned cost_factor)
{
	dirs_collect(ledger);
	filesystems_read(ledger);
	if (census_is_due(ledger, now_ms) &&
	    pace_allows(&ledger->census.pace, now_ms, pause_ms, cost_factor)) {
		census_take(ledger, now_ms);
		ledger->housekeeping_ms = now_ms; /* it may have found pods to search */
	}
	overflow_sample(ledger);
}

/* Time never runs backwards for the record, whenever the caller read its clock. */
static uint64_t no_earlier(const struct ledger *ledger, uint64_t now_ms)
{
	return MAX(now_ms, ledger->sampled_ms);
}

/* Returns when it is next due. */
static uint64_t keep_house(struct ledger *ledger, uint64_t now_ms)
{
	uint64_t due_ms;

	catch_up(ledger, now_ms, CENSUS_PAUSE_MS, CENSUS_COST_FACTOR);
	/* A snapshot takes a sample too, and the agent asks for one every second. */
	if (now_ms > ledger->sampled_ms + BEAT_MS + BUSY_MS)
		stakes_sample(ledger, now_ms);
	if (now_ms >= beat_after(ledger->checked_ms)) {
		ledger->checked_ms = now_ms;
		hooks_check(&ledger->hooks);
		repair_tick(ledger, now_ms);
		dirs_review_volumes(ledger);
	}
	capacity_tick(ledger, now_ms);
	due_ms = discovery_tick(ledger, now_ms);
	dirs_tick(ledger, now_ms);
	upkeep_tick(ledger, now_ms);

	if (ledger->intake.unsettled || ledger->sweep.job || census_is_due(ledger, now_ms))
		return now_ms;
	return MIN(due_ms, beat_after(ledger->checked_ms));
}

unsigned ledger_tick(struct ledger *ledger, uint64_t now_ms)
{
	now_ms = no_earlier(ledger, now_ms);
	cgroup_events_drain(&ledger->events);
	if (now_ms >= ledger->housekeeping_ms || census_is_due(ledger, now_ms))
		ledger->housekeeping_ms = keep_house(ledger, now_ms);
	ledger->busy = ledger->housekeeping_ms <= now_ms;
	return ledger->busy ? BUSY_MS : (unsigned)(ledger->housekeeping_ms - now_ms);
}

int ledger_fd(const struct ledger *ledger)
{
	return ledger->busy ? -1 : ledger->events.fd;
}

struct snapshot *ledger_snapshot(struct ledger *ledger, enum ledger_detail detail, uint64_t now_ms)
{
	now_ms = no_earlier(ledger, now_ms);
	if (detail == LEDGER_ALL)
		catch_up(ledger, now_ms, 0, SCRAPE_COST_FACTOR);
	else
		catch_up(ledger, now_ms, CENSUS_PAUSE_MS, CENSUS_COST_FACTOR);
	stakes_sample(ledger, now_ms);
	if (detail == LEDGER_ALL)
		census_read_counters(ledger, now_ms);
	report_build(ledger, now_ms);
	return &ledger->snapshot;
}

void ledger_date(struct ledger *ledger)
{
	const struct snapshot *snapshot = &ledger->snapshot;
	bool is_whole = ledger->seeded && !discovery_is_busy(ledger) && ledger->housekeeping_ms;

	if (!is_whole || ledger->dating || !snapshot_is_undated(snapshot))
		return;
	for (const struct owned_dir *dir = ledger->dirs; dir; dir = dir->hh.next)
		if (!dir->recent && dir_is_walking(dir))
			return;
	dirs_date(ledger);
}

void ledger_add_volume(struct ledger *ledger, const char *pod_id, const char *volume, bool lent)
{
	discovery_note_volume(ledger, account_get(ledger, HOLDER_POD, pod_id), volume, lent,
			      no_earlier(ledger, clock_now_ms()));
	dirs_review_volumes(ledger);
	ledger->housekeeping_ms = 0;
}

void ledger_drop_volumes(struct ledger *ledger, const char *pod_id)
{
	discovery_drop_volumes(ledger, account_find(ledger, pod_id));
}

const struct maps *ledger_maps(const struct ledger *ledger)
{
	return &ledger->maps;
}

int ledger_cgroups_fd(const struct ledger *ledger)
{
	return ledger->cgroups_fd;
}

char **ledger_containers(struct ledger *ledger, const char *pod_id, size_t *count)
{
	return discovery_containers(account_find(ledger, pod_id), count);
}

int ledger_cpu_total_ns(struct ledger *ledger, uint64_t *ns)
{
	AUTO(free_memory) struct nt_cpu *cpus = maps_read_cpus(&ledger->maps);

	if (!cpus)
		return -errno;
	*ns = 0;
	for (size_t cpu = 0; cpu < ledger->maps.cpu_count; cpu++)
		*ns += cpus[cpu].total_ns;
	return 0;
}

uint64_t ledger_kernel_bytes(struct ledger *ledger)
{
	return maps_bytes(&ledger->maps, HASH_COUNT(ledger->members), HASH_COUNT(ledger->dirs));
}

int ledger_unpin(struct ledger *ledger, struct error *error)
{
	int r = pins_destroy(&ledger->pins, error);

	pins_close(&ledger->pins);
	return r;
}

int ledger_remove_pins(const char *host_root, const char *pin_dir, struct error *error)
{
	AUTO(free_memory) char *path = path_on_host(host_root, pin_dir);
	AUTO(pins_close) struct pins pins = {};
	int r = pins_open(&pins, path, false, error);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return pins_destroy(&pins, error);
}
