#include "kernel/node.h"

#include <bpf/bpf.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/record_maps.h"
#include "ledger/ledger_parts.h"

#define AWAIT_MS 60000

struct node node;

/* In place of the C library's. */
time_t time(time_t *timer)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	now.tv_sec += node.skipped_wall_s;
	if (timer)
		*timer = now.tv_sec;
	return now.tv_sec;
}

void node_prepare(const char *type)
{
	node.config = (struct ledger_config){ .host_root = get_current_dir_name(),
					      .kubelet_dir = "/var/lib/kubelet",
					      .pod_log_dir = "/var/log/pods",
					      .pin_dir = "/" PINS,
					      .count_bytes = counts_bytes };
	disk_mount(type, "var");
	make_dirs("var/lib/kubelet/pods");
	make_dirs("var/log/pods");
}

void agent_open(void)
{
	struct error error;
	int r = ledger_open(&node.config, &node.ledger, &error);

	if (r < 0)
		print_error("%s\n", error.text);
	errno = -r;
	MUST(r);
	record_init(&node.record);
	record_load(&node.record, ledger_maps(node.ledger));
}

void agent_start(void)
{
	agent_open();
	AWAIT(snapshot()->seeded && !dirs_in_state(NT_DIR_UNWALKED));
}

void agent_await_rest(void)
{
	shell(text(
		"cd /proc/%d/task; while grep -L 'State:.S' */status | grep -qv '^%d/'; do sleep 0.1; done",
		getpid(), getpid()));
}

void agent_stop(void)
{
	ledger_close(TAKE(node.ledger));
	record_free(&node.record);
}

static int old_links[64];
static size_t old_link_count;

void overlap_begin(void)
{
	glob_t links;

	assert_int_equal(glob(PINS "/nt_link_*", 0, NULL, &links), 0);
	assert_true(old_link_count + links.gl_pathc <= ARRAY_SIZE(old_links));
	for (size_t i = 0; i < links.gl_pathc; i++)
		old_links[old_link_count++] = MUST(bpf_obj_get(links.gl_pathv[i]));
	globfree(&links);
}

void overlap_end(void)
{
	while (old_link_count)
		close(old_links[--old_link_count]);
}

void agent_remove(void)
{
	struct error error;

	agent_stop();
	assert_int_equal(ledger_remove_pins(node.config.host_root, node.config.pin_dir, &error), 0);
}

static void run_agent(const void *unused)
{
	(void)unused;
	agent_open();
	for (;;)
		agent_tick();
}

pid_t agent_fork(void)
{
	assert_null(node.ledger);
	return task_start("/agent", run_agent, NULL);
}

uint64_t agent_now_ms(void)
{
	return clock_now_ms() + node.skipped_ms;
}

static void agent_pause(void)
{
	usleep(SIZED(10000, 80000)); /* or waiting would keep an emulated CPU busy */
}

void agent_tick(void)
{
	if (node.ledger)
		ledger_tick(node.ledger, agent_now_ms());
	agent_pause();
}

void agent_run_for(unsigned ms)
{
	for (uint64_t until_ms = clock_now_ms() + ms; clock_now_ms() < until_ms;)
		agent_tick();
}

void await_task(pid_t pid)
{
	while (!task_ended(pid))
		agent_tick();
}

/* A reading of all cgroups is paced by its cost, and a new slot may be in no holder until then. */
const struct snapshot *snapshot(void)
{
	const struct cgroup_scan *scan;
	uint64_t scanned_ms;

	assert_non_null(node.ledger);
	scan = &node.ledger->scan;
	for (scanned_ms = scan->pace.ended_ms;; agent_pause()) {
		struct snapshot *taken = ledger_snapshot(node.ledger, LEDGER_ALL, agent_now_ms());

		record_observe(&node.record, taken);
		MUST(record_save(&node.record, ledger_maps(node.ledger)));
		if (scan->pace.ended_ms != scanned_ms || !cgroup_scan_is_behind(scan))
			return taken;
	}
}

struct holder holder(const char *id)
{
	const struct snapshot *now = snapshot();

	for (size_t i = 0; i < now->holder_count; i++) {
		if (streq(now->holders[i].id, id))
			return now->holders[i];
	}
	return (struct holder){};
}

int64_t held(const char *id, enum location location)
{
	return (int64_t)holder(id).holdings[NODE_INODES].amount[location];
}

int64_t growth_of(const char *id, enum part part)
{
	struct holder found = holder(id);

	return growth_trend(&found.holdings[NODE_INODES].growth[part], agent_now_ms()).growth;
}

int64_t reclaimable(const char *id)
{
	struct holder found = holder(id);

	return (int64_t)holding_reclaimable(&found.holdings[NODE_INODES]);
}

int64_t lost_events(void)
{
	const struct snapshot *now = snapshot();
	uint64_t sum = 0;

	for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++)
		sum += now->lost_events[reason];
	return (int64_t)sum;
}

static void *map_memory(const char *name, size_t size)
{
	AUTO(close_fd) int fd = MUST(bpf_obj_get(text(PINS "/%s", name)));
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	return memory;
}

volatile struct nt_control *control_map(void)
{
	static struct nt_control *control;

	if (control)
		munmap(control, sizeof(*control));
	control = map_memory("nt_control", sizeof(*control));
	return control;
}

int64_t map_entries(const char *name)
{
	AUTO(close_fd) int fd = MUST(bpf_obj_get(text(PINS "/%s", name)));
	uint64_t key[2] = {};
	int64_t count = 0;

	while (bpf_map_get_next_key(fd, count ? key : NULL, key) == 0)
		count++;
	return count;
}

int64_t dirs_in_state(enum nt_dir_state state)
{
	AUTO(close_fd) int fd = MUST(bpf_obj_get(PINS "/nt_dirs"));
	int64_t count = 0;
	struct nt_dir dir;
	uint32_t slot;

	for (void *from = NULL; bpf_map_get_next_key(fd, from, &slot) == 0; from = &slot)
		count += bpf_map_lookup_elem(fd, &slot, &dir) == 0 && dir.state == state;
	return count;
}

bool cgroup_has_entry(uint64_t id)
{
	AUTO(close_fd) int fd = MUST(bpf_obj_get(PINS "/nt_cgroups"));
	struct nt_cgroup entry;

	return bpf_map_lookup_elem(fd, &id, &entry) == 0;
}

volatile struct nt_owner *owners_map(void)
{
	static struct nt_owner *owners;

	if (owners)
		munmap(owners, NT_OWNERS * sizeof(*owners));
	owners = map_memory("nt_owners", NT_OWNERS * sizeof(*owners));
	return owners;
}

void replace_slots(uint64_t from, uint64_t to)
{
	volatile struct nt_owner *owners = owners_map();

	for (size_t slot = 1; slot < NT_OWNERS; slot++)
		__sync_bool_compare_and_swap(&owners[slot].cgroup_id, from, to);
}

int64_t slots_taken(void)
{
	const volatile struct nt_owner *owners = owners_map();
	int64_t count = 0;

	for (size_t slot = 0; slot < NT_OWNERS; slot++)
		count += owners[slot].cgroup_id != NT_OWNER_FREE;
	return count;
}

int64_t pins_named(const char *pattern)
{
	glob_t found = {};
	int64_t count;

	glob(text(PINS "/%s", pattern), 0, NULL, &found);
	count = (int64_t)found.gl_pathc;
	globfree(&found);
	return count;
}

uint32_t pinned_program(const char *link)
{
	AUTO(close_fd) int fd = MUST(bpf_obj_get(link));
	struct bpf_link_info info = {};
	uint32_t size = sizeof(info);

	MUST(bpf_obj_get_info_by_fd(fd, &info, &size));
	return info.prog_id;
}

uint64_t await_deadline(void)
{
	return clock_now_ms() + AWAIT_MS;
}

bool await_check(int64_t got, int64_t want, uint64_t until_ms, const char *what, const char *file,
		 int line)
{
	if (got == want)
		return true;
	if (clock_now_ms() < until_ms)
		return false;
	print_error("%s is %" PRId64 ", not %" PRId64 "\n", what, got, want);
	_fail(file, line);
	return true;
}

int nothing_was_lost(void **state)
{
	(void)state;
	cgroup_enter("/");
	if (!node.ledger || lost_events() == 0)
		return 0;
	for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++)
		print_error("lost: %s %" PRIu64 "\n", loss_reason_name(reason),
			    snapshot()->lost_events[reason]);
	return -1;
}
