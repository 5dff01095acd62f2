/* Whether this host can be counted. Each check calls what the agent would, so the two agree. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include "act/taint_signals.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/checkup.h"
#include "cli/fetch.h"
#include "host/cgroups.h"
#include "host/load.h"
#include "host/paths.h"
#include "kernel/objects.h"

/* The kernel gives its first PID namespace this inode number. */
#define HOST_PID_NAMESPACE 0xEFFFFFFCU

#define SEARCH_WAIT_MS 20000
#define SEARCH_POLL_US 10000

static bool note_status(struct checkup *checkup, const char *subject, int status,
			const struct error *error, const char *if_well)
{
	checkup_note(checkup, status < 0 ? FINDING_FAIL : FINDING_OK, subject, "%s",
		     status < 0 ? error->text : if_well);
	return status >= 0;
}

/* Distributions backport BPF, so the version only warns, and loading the programs decides. */
static void check_kernel(struct checkup *checkup)
{
	struct utsname name = { 0 };

	uname(&name);
	if (kernel_at_least(5, 15))
		checkup_note(checkup, FINDING_OK, "kernel", "Linux %s on %s", name.release,
			     name.machine);
	else
		checkup_note(checkup, FINDING_WARN, "kernel",
			     "Linux %s is older than 5.15; if the programs do not load, upgrade it",
			     name.release);
}

static bool check_cgroups(struct checkup *checkup)
{
	const struct ledger_config *config = &checkup->options->ledger;
	struct error error;
	AUTO(close_fd) int fd = cgroups_open(config->host_root, config->cgroup_root, &error);

	return note_status(checkup, "cgroups", fd, &error, "a cgroup v2 tree is mounted");
}

static bool is_on_bpffs(const char *path)
{
	struct statfs fs;

	return statfs(path, &fs) == 0 && (uint32_t)fs.f_type == BPF_FS_MAGIC;
}

static bool has_entries(const char *path)
{
	AUTO(close_dir) DIR *dir = opendir(path);
	int entries = 0;

	while (dir && entries <= 2 && readdir(dir))
		entries++;
	return entries > 2;
}

static char *nearest_existing(const char *path)
{
	char *found = xstrdup(path);

	while (access(found, F_OK) < 0 && errno == ENOENT && !streq(found, "/")) {
		AUTO(free_memory) char *child = found;

		found = path_parent(child);
	}
	return found;
}

/* Takes no lock: an agent that started at that moment would be refused. */
static void check_pins(struct checkup *checkup)
{
	const struct ledger_config *config = &checkup->options->ledger;
	AUTO(free_memory) char *path = NULL, *existing = NULL;
	bool mounted;

	if (!config->pin_dir) {
		checkup_note(
			checkup, FINDING_WARN, "bpffs",
			"nothing is pinned, so a restart forgets who made what; drop --pin-dir=none");
		return;
	}
	path = path_on_host(config->host_root, config->pin_dir);
	existing = nearest_existing(path);
	mounted = is_on_bpffs(existing);
	/* Where bpffs usually goes, it is mounted over a directory that takes no writes. */
	if (access(existing, W_OK) < 0 && (mounted || !strstr(existing, "/sys/fs/bpf")))
		checkup_note(checkup, FINDING_FAIL, "bpffs",
			     "cannot write in %s: %s; run as root, or give --pin-dir another",
			     existing, strerror(errno));
	else if (mounted)
		checkup_note(checkup, FINDING_OK, "bpffs", "%s %s", path,
			     has_entries(path) ? "holds pins" : "can hold pins");
	else if (has_entries(path))
		checkup_note(checkup, FINDING_FAIL, "bpffs",
			     "%s is neither on bpffs nor empty; give --pin-dir another", path);
	else
		checkup_note(checkup, FINDING_OK, "bpffs", "will be mounted for %s", path);
}

static uint64_t inodes_to_track(const struct snapshot *snapshot)
{
	uint64_t inodes = 0;

	for (enum fs_role role = 0; role < FS_ROLES; role++)
		inodes += snapshot->fs[role].counted ? snapshot->fs[role].inodes : 0;
	return inodes;
}

static void check_filesystem(struct checkup *checkup, const struct snapshot *snapshot,
			     enum fs_role role)
{
	const struct filesystem *fs = &snapshot->fs[role];
	const char *name = fs_role_name(role);

	checkup->filesystems.fs[role] =
		(struct filesystem){ .present = fs->present, .inodes = fs->inodes };
	if (!fs->present)
		checkup_note(checkup, FINDING_SKIP, name,
			     "no container has its layer on another device than nodefs");
	else if (fs->problem)
		checkup_note(checkup, FINDING_FAIL, name, "%s", fs->problem);
	else if (!fs->counted)
		checkup_note(
			checkup, FINDING_WARN, name,
			"%s is %s, where inodes are not counted and nobody is evicted; use ext4 or XFS",
			fs->path, fs->type);
	else if (inodes_to_track(snapshot) > snapshot->most_inodes)
		checkup_note(checkup, FINDING_WARN, name,
			     "%" PRIu64 " of the node's %" PRIu64
			     " inodes can be tracked, and a leak past that may go unstopped; %s",
			     snapshot->most_inodes, inodes_to_track(snapshot),
			     checkup->options->ledger.max_inodes
				     ? "unset --max-inodes"
				     : "raise the memory limit by 4 MiB for each further million");
	else
		checkup_note(checkup, FINDING_OK, name, "%s is %s, with %.1f%% of its inodes free",
			     fs->path, fs->type,
			     100 * (double)fs->inodes_free / (double)MAX(fs->inodes, 1));
}

/* With maps of its own and no pins, so a running agent notices nothing. */
static void check_counting(struct checkup *checkup)
{
	struct ledger_config config = checkup->options->ledger;
	const struct snapshot *snapshot;
	struct ledger *ledger;
	struct error error;

	config.pin_dir = NULL;
	if (!note_status(checkup, "programs", ledger_open(&config, &ledger, &error), &error,
			 "the kernel accepts them"))
		return;
	for (uint64_t until_ms = clock_now_ms() + SEARCH_WAIT_MS;; usleep(SEARCH_POLL_US)) {
		ledger_tick(ledger, clock_now_ms());
		snapshot = ledger_snapshot(ledger, LEDGER_INODES, clock_now_ms());
		if (snapshot->searched || snapshot->now_ms >= until_ms)
			break;
	}
	if (!snapshot->searched)
		checkup_note(
			checkup, FINDING_WARN, "programs",
			"the search for pods' directories has not ended in %d s; look for a disk or a mount that does not answer",
			SEARCH_WAIT_MS / 1000);
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		check_filesystem(checkup, snapshot, role);
	ledger_close(ledger);
}

static void check_pods_visible(struct checkup *checkup)
{
	const struct options *options = checkup->options;
	AUTO(close_fd) int root = open(options->ledger.host_root, O_PATH | O_CLOEXEC);
	AUTO(free_memory) char *pods = path_on_host(options->ledger.kubelet_dir, "pods");
	AUTO(close_fd) int fd = path_open_on_host(root, pods, O_RDONLY | O_DIRECTORY);
	struct stat namespace;

	if (fd < 0)
		checkup_note(
			checkup, options->node_name ? FINDING_FAIL : FINDING_SKIP, "kubelet",
			"cannot read %s: %s; on a node, run as root and check --kubelet-dir and --host-root",
			pods, strerror(-fd));
	else if (stat("/proc/self/ns/pid", &namespace) == 0 &&
		 namespace.st_ino != HOST_PID_NAMESPACE)
		checkup_note(
			checkup, FINDING_WARN, "kubelet",
			"layers are found only for containers within this PID namespace; set hostPID, unless the node itself is a container");
	else
		checkup_note(checkup, FINDING_OK, "kubelet", "the pods' directories are in %s",
			     pods);
}

static void check_pressure_signal(struct checkup *checkup)
{
	struct taint_reading readings[TAINT_SIGNALS_MAX + 1];
	size_t count = taint_signals_list(&checkup->options->taint, readings);
	struct error error;
	double percent;

	for (size_t i = 0; i < count; i++)
		if (streq(readings[i].signal, "cpu.pressure"))
			note_status(checkup, "psi", load_cpu_pressure("", &percent, &error), &error,
				    "cpu.pressure can be read");
}

static void check_port(struct checkup *checkup)
{
	struct address address = checkup->options->listen;
	struct error error;
	AUTO(close_fd) int fd = listen_open(&address, &error);
	json_auto_t *ranking = NULL;

	if (fd == -EADDRINUSE && fetch_ranking(&address, &ranking, &error) == 0)
		checkup_note(checkup, FINDING_OK, "listen", "an agent serves on port %u",
			     address.port);
	else if (fd == -EADDRINUSE)
		checkup_note(
			checkup, FINDING_WARN, "listen",
			"port %u is in use; unless an agent has it, choose another with --listen",
			address.port);
	else
		note_status(checkup, "listen", fd, &error, "the port is free");
}

void checkup_host(struct checkup *checkup)
{
	struct error error;
	bool can_load;

	check_kernel(checkup);
	can_load = note_status(checkup, "privileges", objects_check_privileges(&error), &error,
			       "enough to load BPF programs");
	can_load &= note_status(checkup, "btf", objects_check_btf(&error), &error,
				"the kernel describes its types");
	can_load &= check_cgroups(checkup);
	check_pins(checkup);
	if (can_load)
		check_counting(checkup);
	else
		checkup_note(
			checkup, FINDING_SKIP, "programs",
			"not loaded, and the filesystems not checked, until the above is mended");
	check_pods_visible(checkup);
	check_pressure_signal(checkup);
	check_port(checkup);
}
