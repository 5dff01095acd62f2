/* Caps on the ledger under test, and what the kernel then lets a task create. */
#pragma once

#include "kernel/node.h"
#include "kernel/pods.h"

enum mechanism {
	BY_NOTHING,
	BY_LSM,
	BY_FMOD_RET,
};

/* What an agent should use on this kernel, found without any of its code. */
enum mechanism mechanism_expected(void);

/* How many pinned links refuse inodes in that way. */
int64_t links_by(enum mechanism mechanism);

/* Starts an agent that has the switch on. False if this kernel gives it nothing to refuse with. */
bool capping_start(void);

/* For such a kernel, in place of a group's own tests. */
int unable_tests(void);

/* Waits until XFS has freed what was deleted or refused. */
void frees_await(void);

/* A limit of `more` above what the pod has now. */
struct cap limit_of(const struct test_pod *pod, int64_t more);
struct cap room_of(const char *id, enum part part, int64_t room); /* on nodefs */

/* Takes a snapshot, and replaces all caps. */
void caps_apply(const struct cap *caps, size_t count);
void cap_apply(struct cap cap);

/* Runs a task to its end, while the agent does nothing. */
void run_in(const char *cgroup, task_body *body, const void *argument);

/* How many files, up to `most`, a task of that cgroup makes in `dir` before it gets EDQUOT. */
int64_t creates_allowed(const char *cgroup, const char *dir, int most);

/* Makes a file under a new name. False for EDQUOT; any other error fails the test. */
bool try_create(int dir);

/* Removes so many of the files that those two have made. */
void remove_some(const char *dir, int count);

int64_t refusals_of(const char *id); /* of every kind */

/* Gives the pod another container, which is not started. Its directories stay the pod's. */
struct test_pod next_container(const struct test_pod *pod);

/* Returns containerd's image, after putting a static /bin/busybox in it. */
const char *image_with_busybox(void);
