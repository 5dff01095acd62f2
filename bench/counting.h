/* What the parts of the counting benchmark share. */
#pragma once

#include "kernel/bytes.h"
#include "kernel/pods.h"

extern struct test_pod pod;

/* Makes a node with that pod, and enters its container. */
void prepare(const char *type);

double now_ns(void);
double quantile(double *values, size_t count, size_t quarters);

/* `usual`, or fewer if $BENCH_ROUNDS says so. */
size_t rounds_wanted(size_t usual);

enum hook_choice {
	HOOKS_CHEAP,
	HOOKS_EXACT,	   /* those too */
	HOOKS_BACKUPS,	   /* the cheap ones, in three copies */
	HOOKS_ALL_BACKUPS, /* in eight */
};

/* Descriptors of programs, or of their links. */
struct programs {
	int fds[128];
	size_t count;
};

/* The agent's own programs and maps, but unattached, so that turns can be milliseconds apart. */
extern struct programs taken;
void take_programs_from_agent(enum hook_choice choice);

/* Those that were taken, but for the exact hooks. */
struct programs cheap_programs(void);

void programs_attach(const struct programs *programs, struct programs *links);
void programs_detach(struct programs *links);

/* Does some work, and returns the nanoseconds that each piece took. */
typedef double measurement(void);

double median_with(const struct programs *programs, measurement *measure, size_t sample_count);

/* Of an empty file in the pod's emptyDir. */
double create_and_unlink_ns(void);

/* Both measure with and without the programs in turn. The second is for work of a second or so. */
void print_overhead(const char *what, measurement *measure);
void print_long_overhead(const char *what, measurement *measure);

/* Also with empty programs in the same rounds. They cost what the kernel's dispatch does. */
void print_overhead_over_empty(const char *what, measurement *measure);

#define DESCRIPTORS 1024 /* the ledger's are all below this */

/* The number after `field` in a descriptor's fdinfo, or 0. */
double fdinfo_number(int fd, const char *field);

int writes_with_cheap_hooks(const char *type);
int writes_with_exact_hooks(const char *type);
int unpacking(const char *type);
int kernel_memory(const char *type);
int cost_of_caps(const char *type);
int against_quotas(const char *type);
int first_walk(const char *type);
int new_files_with_data(const char *type);
