/* The ledger under test, on a host whose /var is a filesystem of its own. */
#pragma once

#include "abi/maps.h"
#include "growth/record.h"
#include "kernel/files.h"
#include "kernel/suite.h"
#include "kernel/tasks.h"
#include "ledger/ledger.h"

#define PINS	 "sys/fs/bpf/nodetally"
#define CPU_LINK PINS "/nt_link_cpu_0_nt_cpu_runtime"

extern struct node {
	struct ledger_config config;
	struct ledger *ledger; /* NULL while the agent is down */
	struct record record;
	uint64_t skipped_ms;   /* a test adds to it in place of a long wait */
	time_t skipped_wall_s; /* likewise for time(); files are still born by the real clock */
} node;

/* Mounts /var and fills in the configuration. */
void node_prepare(const char *type);

/* The second also waits for the first walks. */
void agent_open(void);
void agent_start(void);
void agent_stop(void);

/* Waits for the agent's threads to end their jobs. They get no more until its next tick. */
void agent_await_rest(void);

/* Keeps the programs that are pinned now attached, beside those of the next agent. */
void overlap_begin(void);
void overlap_end(void);

/* Stops it and removes its pins, so that the next starts from nothing. */
void agent_remove(void);

/* An agent in a process of its own, for a test to kill. */
pid_t agent_fork(void);

uint64_t agent_now_ms(void);

/* Lets the ledger work once, and waits a little. */
void agent_tick(void);
void agent_run_for(unsigned ms);

/* Keeps the agent running until the task has ended. */
void await_task(pid_t pid);

/* With all that was done before the call. It may wait for that, but starts no job. */
const struct snapshot *snapshot(void);

/* A pod by its UID or a cgroup by its path. All zero if there is no such holder. */
struct holder holder(const char *id);
int64_t held(const char *id, enum location location);
int64_t growth_of(const char *id, enum part part); /* in the last five minutes */
int64_t reclaimable(const char *id);
int64_t lost_events(void);

/* The pinned maps, read as bpftool would. */
volatile struct nt_control *control_map(void);
volatile struct nt_owner *owners_map(void);
int64_t map_entries(const char *name);
int64_t dirs_in_state(enum nt_dir_state state);
bool cgroup_has_entry(uint64_t id);
int64_t slots_taken(void);
int64_t pins_named(const char *pattern);
uint32_t pinned_program(const char *link); /* its id */

/* Gives each slot of nt_owners that has one cgroup id another. */
void replace_slots(uint64_t from, uint64_t to);

/* Keeps the agent running until something holds. Frees on XFS, and walks, take their time. */
#define AWAIT(condition) AWAIT_EQUAL((condition) != 0, true)
#define AWAIT_EQUAL(got, want)                                                                     \
	for (uint64_t until_ = await_deadline();                                                   \
	     !await_check((int64_t)(got), (int64_t)(want), until_, #got, __FILE__, __LINE__);)     \
	agent_tick()

uint64_t await_deadline(void);
bool await_check(int64_t got, int64_t want, uint64_t until_ms, const char *what, const char *file,
		 int line);

/* A teardown: no repair can have covered up for a wrong count. */
int nothing_was_lost(void **state);
#define EXACT_TEST(test) cmocka_unit_test_teardown(test, nothing_was_lost)
