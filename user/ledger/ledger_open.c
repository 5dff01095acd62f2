/* Wires the parts of the ledger together, and starts and stops them. */
#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/cgroups.h"
#include "host/paths.h"
#include "kernel/requirements.h"
#include "ledger/ledger_parts.h"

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
	if (r == 0)
		r = alarm_ring_open(&ledger->alarm, &ledger->maps, error);
	if (r < 0)
		return r;
	ledger->size_hooks = (struct size_hooks){ &ledger->maps, .pins = &ledger->pins };
	ledger->cap_hooks = (struct cap_hooks){ &ledger->maps, .pins = &ledger->pins };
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
	struct cgroup_table *cgroups = &ledger->cgroups;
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
	*cgroups = (struct cgroup_table){ maps, accounts, .slots = slots };
	ledger->scan = (struct cgroup_scan){ cgroups_fd, cgroups, .pods = pods };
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
	ledger->caps =
		(struct caps){ &ledger->cap_hooks, accounts, slots, pods, cgroups, .dirs = dirs };
	ledger->refusals =
		(struct refusal_counts){ &ledger->cap_hooks.maps, .caps = &ledger->caps };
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
	refusal_counts_open(&ledger->refusals);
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
		r = ledger_read_filesystem(ledger, role, error);
	if (r < 0)
		return r;
	filesystems_end_opening(&ledger->filesystems);
	caps_open(&ledger->caps, ledger->config.contain, ledger->config.host_root);

	now_ms = clock_now_ms();
	r = cgroup_scan_open(&ledger->scan, ledger->hooks.events_fd, now_ms, error);
	if (r < 0)
		return r;
	slots_sample(&ledger->slots, now_ms);
	shares_follow(&ledger->shares, true, now_ms);
	capacity_tick(&ledger->capacity, now_ms);
	keepers_open(&ledger->keepers);
	discovery_open(&ledger->discovery, now_ms);
	return 0;
}

static void set_kubelet_dirs(struct ledger *ledger, const char *kubelet_dir,
			     const char *pod_log_dir)
{
	snprintf(ledger->kubelet_dir, sizeof(ledger->kubelet_dir), "%s", kubelet_dir);
	snprintf(ledger->pod_log_dir, sizeof(ledger->pod_log_dir), "%s", pod_log_dir);
	ledger->config.kubelet_dir = ledger->kubelet_dir;
	ledger->config.pod_log_dir = ledger->pod_log_dir;
}

void ledger_move_kubelet(struct ledger *ledger, const char *kubelet_dir, const char *pod_log_dir)
{
	bool has_moved = !streq(kubelet_dir, ledger->kubelet_dir);

	if (!has_moved && streq(pod_log_dir, ledger->pod_log_dir))
		return;
	set_kubelet_dirs(ledger, kubelet_dir, pod_log_dir);
	if (has_moved)
		filesystems_note_kubelet_dir(&ledger->filesystems);
	discovery_note_move(&ledger->discovery);
	ledger->housekeeping_ms = 0;
}

int ledger_open(const struct ledger_config *config, struct ledger **out, struct error *error)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));
	int r = kernel_check(error);

	*ledger = (struct ledger){
		.config = *config, .host_fd = -1, .cgroups_fd = -1, .memory.fd = -1
	};
	set_kubelet_dirs(ledger, config->kubelet_dir, config->pod_log_dir);
	r = r ?: open_host(ledger, error);
	r = r ?: open_kernel(ledger, error);
	r = r ?: open_parts(ledger, error);
	if (r < 0) {
		ledger_close(ledger);
		return r;
	}
	ledger->times_waits = call_times_waits(&ledger->maps);
	if (!ledger->times_waits)
		log_warn(
			"waits for a CPU are not counted, as this kernel does not record them; boot one with CONFIG_SCHED_INFO, which CONFIG_TASK_DELAY_ACCT and CONFIG_SCHEDSTATS each bring");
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
	refusal_counts_close(&ledger->refusals);
	caps_close(&ledger->caps);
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
	cgroup_scan_close(&ledger->scan);
	cgroup_table_close(&ledger->cgroups);
	known_pods_close(&ledger->pods);
	slot_samples_close(&ledger->samples);
	spare_blocks_close(&ledger->spare);
	exactness_close(&ledger->exactness);
	accounts_close(&ledger->accounts);
	filesystems_close(&ledger->filesystems);
	cap_hooks_close(&ledger->cap_hooks);
	size_hooks_close(&ledger->size_hooks);
	hooks_close(&ledger->hooks);
	alarm_ring_close(&ledger->alarm);
	maps_close(&ledger->maps);
	pins_close(&ledger->pins);
	memory_cgroup_close(&ledger->memory);
	close_fd(&ledger->cgroups_fd);
	close_fd(&ledger->host_fd);
	free(ledger);
}

int ledger_unpin(struct ledger *ledger, struct error *error)
{
	int r;

	cap_maps_lapse(&ledger->pins);
	r = pins_destroy(&ledger->pins, error);
	pins_close(&ledger->pins);
	return r;
}

int ledger_remove_pins(const char *host_root, const char *pin_dir, struct error *error)
{
	AUTO(free_memory) char *path = path_on_host(host_root, pin_dir);
	AUTO(pins_close) struct pins pins = {};
	int r;

	cap_maps_lapse(&(struct pins){ .path = path });
	r = pins_open(&pins, path, false, error);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return pins_destroy(&pins, error);
}
