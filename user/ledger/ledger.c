/*
 * Wires the parts of the ledger together, and says in which order they run. Each part has a struct
 * that only its own file writes. It points at the parts that it uses, which all come before it in
 * struct ledger. What a part needs to know of a later one, it gets from here as an argument.
 */
#include "ledger/ledger.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/cgroups.h"
#include "host/paths.h"
#include "ledger/births.h"
#include "ledger/capacity.h"
#include "ledger/cgroup_scan.h"
#include "ledger/dirs.h"
#include "ledger/discovery.h"
#include "ledger/exactness.h"
#include "ledger/image_report.h"
#include "ledger/keepers.h"
#include "ledger/pod_paths.h"
#include "ledger/repair.h"
#include "ledger/spare_blocks.h"
#include "ledger/spots.h"
#include "ledger/sweep.h"
#include "ledger/usage_job.h"
#include "ledger/volume_writers.h"

#define BUSY_MS 25

/* Under constant churn the cgroup scan gets a twentieth of the time, or a quarter for a scrape. */
#define SCAN_PAUSE_MS	   50
#define SCAN_COST_FACTOR   20
#define SCRAPE_COST_FACTOR 4

struct ledger {
	struct ledger_config config;
	int host_fd, cgroups_fd;
	struct pins pins;
	struct maps maps;
	struct hooks hooks;
	struct size_hooks size_hooks;
	struct memory_cgroup memory;
	struct worker walker; /* for long jobs */
	struct worker finder; /* for short ones, which no walk must hold up */
	struct worker syncer; /* for writebacks, which can take minutes */
	struct worker reader; /* for searches of /proc, which a stuck process can hold up */
	struct memory_cgroup reader_memory; /* a copy, for that thread to trim by */

	struct claims claims;
	struct capacity capacity;
	struct filesystems filesystems;
	struct exactness exactness;
	struct spare_blocks spare;
	struct accounts accounts;
	struct owner_slots slots;
	struct slot_samples samples;
	struct pod_volumes volumes;
	struct known_pods pods;
	struct cgroup_scan cgroups;
	struct dirs dirs;
	struct pod_paths paths;
	struct spots spots;
	struct images images;
	struct host_volumes host_volumes;
	struct shares shares;
	struct volume_writers writers;
	struct birth_times births;
	struct discovery discovery;
	struct sweep sweep;
	struct repair repair;
	struct usage_walker usage;
	struct keepers keepers;

	uint64_t housekeeping_ms;  /* when it is next due; 0 if there is news for it */
	uint64_t checked_ms;	   /* the last of the checks that are made once a second */
	bool busy;		   /* the next tick is so soon that no cgroup event need wake us */
	bool fs_failing[FS_ROLES]; /* its error has been logged */
	struct snapshot snapshot;
};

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
		r = maps_open(&ledger->maps, &ledger->pins, config->max_inodes, config->count_bytes,
			      error);
	if (r < 0)
		return r;
	ledger->size_hooks = (struct size_hooks){ &ledger->maps, .pins = &ledger->pins };
	return hooks_open(&ledger->hooks, &ledger->maps, &ledger->pins, error);
}

static void trim_caches(void *memory)
{
	memory_cgroup_trim(memory);
}

/* A part's struct starts with what it uses. The rest is its own state, which starts as zeros. */
static void wire_parts(struct ledger *ledger)
{
	const struct ledger_config *config = &ledger->config;
	int host_fd = ledger->host_fd, cgroups_fd = ledger->cgroups_fd;
	struct maps *maps = &ledger->maps;
	struct worker *walker = &ledger->walker, *finder = &ledger->finder;
	struct claims *claims = &ledger->claims;
	struct filesystems *filesystems = &ledger->filesystems;
	struct accounts *accounts = &ledger->accounts;
	struct owner_slots *slots = &ledger->slots;
	struct pod_volumes *volumes = &ledger->volumes;
	struct known_pods *pods = &ledger->pods;
	struct cgroup_scan *cgroups = &ledger->cgroups;
	struct dirs *dirs = &ledger->dirs;
	struct host_volumes *host_volumes = &ledger->host_volumes;
	struct shares *shares = &ledger->shares;

	*claims = (struct claims){ maps, host_fd, .lock = PTHREAD_MUTEX_INITIALIZER };
	ledger->capacity =
		(struct capacity){ maps, &ledger->memory, .is_fixed = config->max_inodes };
	*filesystems = (struct filesystems){ { config->nodefs, config->imagefs },
					     config->kubelet_dir,
					     host_fd,
					     maps,
					     &ledger->hooks,
					     config->count_bytes ? &ledger->size_hooks : NULL,
					     .finder = finder };
	ledger->exactness = (struct exactness){ &ledger->size_hooks, filesystems, finder,
						.syncer = &ledger->syncer };
	ledger->spare = (struct spare_blocks){ filesystems, .walker = walker };
	*slots = (struct owner_slots){ maps, accounts, .filesystems = filesystems };
	ledger->samples = (struct slot_samples){ maps, .slots = slots };
	*volumes = (struct pod_volumes){ maps, .accounts = accounts };
	*pods = (struct known_pods){ cgroups_fd, .volumes = volumes };
	*cgroups = (struct cgroup_scan){ cgroups_fd, maps, accounts, slots, .pods = pods };
	*dirs = (struct dirs){ host_fd,	 cgroups_fd, maps,    walker,	   claims,
			       accounts, slots,	     volumes, .pods = pods };
	ledger->paths = (struct pod_paths){ accounts, .dirs = dirs };
	ledger->spots = (struct spots){ slots, &ledger->samples, .paths = &ledger->paths };
	ledger->images = (struct images){ maps,	    walker, finder, claims,	 &ledger->capacity,
					  accounts, slots,  pods,   .dirs = dirs };
	*host_volumes = (struct host_volumes){ maps,	 walker, claims, &ledger->capacity,
					       accounts, slots,	 pods,	 .dirs = dirs };
	*shares = (struct shares){ maps, slots, cgroups, .volumes = host_volumes };
	ledger->writers = (struct volume_writers){ pods, accounts, host_volumes, .shares = shares };
	ledger->births =
		(struct birth_times){ host_fd, maps, walker, dirs, .volumes = host_volumes };
	ledger->discovery = (struct discovery){ config->kubelet_dir,
						config->pod_log_dir,
						finder,
						claims,
						filesystems,
						accounts,
						volumes,
						pods,
						.dirs = dirs };
	ledger->sweep = (struct sweep){ maps,	 walker, filesystems,  slots,
					cgroups, dirs,	 host_volumes, .shares = shares };
	ledger->repair = (struct repair){ &ledger->hooks, dirs, &ledger->discovery,
					  .sweep = &ledger->sweep };
	ledger->keepers = (struct keepers){ cgroups_fd,
					    maps,
					    &ledger->reader,
					    accounts,
					    slots,
					    cgroups,
					    dirs,
					    .news.lock = PTHREAD_MUTEX_INITIALIZER };
}

/* If it is another mount now, every part forgets the old one, and the search starts again. */
static int read_filesystem(struct ledger *ledger, enum fs_role role, struct error *error)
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
	bool failed = read_filesystem(ledger, role, &error) < 0;

	if (failed && !ledger->fs_failing[role])
		log_error("%s", error.text);
	ledger->fs_failing[role] = failed || *ledger->filesystems.fs[role].problem.text;
}

static int open_parts(struct ledger *ledger, struct error *error)
{
	bool unsized = ledger->config.count_bytes && !ledger->maps.resumed[MAP_SIZES];
	AUTO(free_memory) char *layers_dir = NULL;
	uint64_t now_ms;
	int r;

	memory_cgroup_open(&ledger->memory);
	ledger->reader_memory = ledger->memory;
	wire_parts(ledger);
	slot_samples_open(&ledger->samples, clock_now_ms());
	r = worker_start(&ledger->walker, "nodetally-walk", trim_caches, &ledger->memory)
		    ?: worker_start(&ledger->finder, "nodetally-find", NULL, NULL)
		    ?: worker_start(&ledger->reader, "nodetally-open", trim_caches, &ledger->reader_memory)
		    ?: worker_start(&ledger->syncer, "nodetally-sync", NULL, NULL)
		    ?: usage_walker_start(&ledger->usage, &ledger->host_volumes, &ledger->memory);
	if (r == 0)
		r = dirs_load(&ledger->dirs, unsized) ?: images_open(&ledger->images, unsized) ?: host_volumes_open(&ledger->host_volumes, unsized);
	if (r < 0)
		return error_set(
			error, r,
			"cannot start counting: %s; check the limits on memory and processes",
			strerror(-r));

	layers_dir = dirs_layers_dir(&ledger->dirs);
	images_note_store(&ledger->images, layers_dir);
	r = filesystems_open(&ledger->filesystems, layers_dir ?: ledger->images.store, error);
	for (enum fs_role role = 0; role < FS_ROLES && r == 0; role++)
		r = read_filesystem(ledger, role, error);
	if (r < 0)
		return r;
	filesystems_end_opening(&ledger->filesystems);

	now_ms = clock_now_ms();
	r = cgroup_scan_run(&ledger->cgroups, false, now_ms);
	if (r < 0)
		return error_set(error, r, "cannot read the cgroup tree: %s; check --cgroup-root",
				 strerror(-r));
	shares_follow(&ledger->shares, now_ms);
	capacity_tick(&ledger->capacity, now_ms);
	keepers_open(&ledger->keepers);
	discovery_open(&ledger->discovery, now_ms);
	return 0;
}

int ledger_open(const struct ledger_config *config, struct ledger **out, struct error *error)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));
	int r = objects_check(error);

	*ledger = (struct ledger){
		.config = *config, .host_fd = -1, .cgroups_fd = -1, .memory.fd = -1
	};
	r = r ?: open_host(ledger, error);
	r = r ?: open_kernel(ledger, error);
	r = r ?: open_parts(ledger, error);
	if (r < 0) {
		ledger_close(ledger);
		return r;
	}
	*out = ledger;
	return 0;
}

void ledger_close(struct ledger *ledger)
{
	bool stopped;

	if (!ledger)
		return;
	stopped = worker_stop(&ledger->finder);
	stopped &= worker_stop(&ledger->walker);
	stopped &= worker_stop(&ledger->syncer);
	stopped &= worker_stop(&ledger->usage.worker);
	stopped &= worker_stop(&ledger->reader);
	/* A worker that waits for a disk ends with the process; the next agent needs the lock. */
	if (!stopped) {
		pins_close(&ledger->pins);
		return;
	}
	sweep_cancel(&ledger->sweep);
	keepers_close(&ledger->keepers);
	discovery_close(&ledger->discovery);
	birth_times_cancel(&ledger->births);
	volume_writers_close(&ledger->writers);
	shares_close(&ledger->shares);
	host_volumes_close(&ledger->host_volumes);
	images_close(&ledger->images);
	spots_close(&ledger->spots);
	pod_paths_close(&ledger->paths);
	dirs_close(&ledger->dirs);
	cgroup_scan_close(&ledger->cgroups);
	known_pods_close(&ledger->pods);
	slot_samples_close(&ledger->samples);
	spare_blocks_close(&ledger->spare);
	exactness_close(&ledger->exactness);
	accounts_close(&ledger->accounts);
	filesystems_close(&ledger->filesystems);
	size_hooks_close(&ledger->size_hooks);
	hooks_close(&ledger->hooks);
	maps_close(&ledger->maps);
	pins_close(&ledger->pins);
	memory_cgroup_close(&ledger->memory);
	close_fd(&ledger->cgroups_fd);
	close_fd(&ledger->host_fd);
	free(ledger);
}

static void catch_up(struct ledger *ledger, uint64_t now_ms, uint64_t pause_ms,
		     unsigned cost_factor)
{
	bool changed = host_volumes_collect(&ledger->host_volumes);

	if (dirs_collect(&ledger->dirs) || changed)
		ledger->housekeeping_ms = 0;
	filesystems_follow_kubelet_dir(&ledger->filesystems, ledger->discovery.pods_folder.exists);
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		read_filesystem_or_log(ledger, role);
	if (cgroup_scan_is_due(&ledger->cgroups, now_ms) &&
	    pace_allows(&ledger->cgroups.pace, now_ms, pause_ms, cost_factor)) {
		cgroup_scan_run(&ledger->cgroups, ledger->sweep.job, now_ms);
		ledger->housekeeping_ms = now_ms; /* it may have found pods to search */
		changed = true;
	}
	if (changed)
		shares_follow(&ledger->shares, now_ms);
	slots_read_overflow(&ledger->slots);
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
		slots_sample(&ledger->slots, now_ms);
	if (now_ms >= beat_after(ledger->checked_ms)) {
		ledger->checked_ms = now_ms;
		hooks_check(&ledger->hooks);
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
	due_ms = MIN(due_ms, images_tick(&ledger->images, now_ms));
	host_volumes_tick(&ledger->host_volumes, ledger->sweep.job, now_ms);
	sweep_tick(&ledger->sweep, now_ms);

	if (exactness_tick(&ledger->exactness, now_ms) || ledger->dirs.unsettled ||
	    ledger->sweep.job || cgroup_scan_is_due(&ledger->cgroups, now_ms))
		return now_ms;
	return MIN(due_ms, beat_after(ledger->checked_ms));
}

unsigned ledger_tick(struct ledger *ledger, uint64_t now_ms)
{
	now_ms = no_earlier(ledger, now_ms);
	ring_buffer__consume(ledger->hooks.events);
	if (now_ms >= ledger->housekeeping_ms || cgroup_scan_is_due(&ledger->cgroups, now_ms))
		ledger->housekeeping_ms = do_housekeeping(ledger, now_ms);
	ledger->busy = ledger->housekeeping_ms <= now_ms;
	return ledger->busy ? BUSY_MS : (unsigned)(ledger->housekeeping_ms - now_ms);
}

int ledger_fd(const struct ledger *ledger)
{
	return ledger->busy ? -1 : ledger->hooks.events_fd;
}

struct snapshot *ledger_snapshot(struct ledger *ledger, enum ledger_detail detail, uint64_t now_ms)
{
	const struct nt_probe *probe = &ledger->filesystems.fs[FS_NODE].reading.probe;
	struct snapshot *snapshot = &ledger->snapshot;

	now_ms = no_earlier(ledger, now_ms);
	if (detail == LEDGER_ALL)
		catch_up(ledger, now_ms, 0, SCRAPE_COST_FACTOR);
	else
		catch_up(ledger, now_ms, SCAN_PAUSE_MS, SCAN_COST_FACTOR);
	slots_sample(&ledger->slots, now_ms);
	slot_samples_read(&ledger->samples, now_ms);
	if (detail == LEDGER_ALL)
		cgroup_scan_read_counters(&ledger->cgroups, now_ms);

	/* Each part adds to what those before it have filled in. */
	*snapshot = (struct snapshot){ .now_ms = now_ms,
				       .most_inodes = capacity_most_inodes(&ledger->capacity) };
	filesystems_report(&ledger->filesystems, snapshot);
	keepers_follow_heirs(&ledger->keepers);
	accounts_report(&ledger->accounts, snapshot);
	cgroup_scan_report(&ledger->cgroups, probe->caller_cgroup_id, snapshot);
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
	pod_volumes_drop(&ledger->volumes, account_find(&ledger->accounts, pod_id));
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
	return slot_samples_bytes(&ledger->samples) +
	       maps_bytes(&ledger->maps, cgroup_scan_count(&ledger->cgroups),
			  HASH_COUNT(ledger->dirs.table) + HASH_COUNT(ledger->images.table));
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
