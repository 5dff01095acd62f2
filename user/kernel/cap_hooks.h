/* The program that refuses new inodes. It is attached only if a self-test gets EDQUOT from it. */
#pragma once

#include "kernel/cap_maps.h"
#include "kernel/map_set.h"

/*
 * The first copy and its backups. bpf/contain.bpf.c has a program for each. With 16 tasks that
 * retry on each CPU, six let 1 create in 200 through, and eight let none.
 */
#define CAP_COPIES_MAX 8

/* In the order of trying. */
enum cap_method {
	CAP_BY_LSM,
	CAP_BY_FMOD_RET, /* for kernels that do not run LSM programs at this hook */
	CAP_METHODS,
};

struct cap_support {
	enum cap_method method;
	int copies; /* more than one where the kernel skips a program that it has preempted */
};

/* Starts with the first two set, and the rest zero. */
struct cap_hooks {
	const struct maps *counts;
	const struct pins *pins;

	struct cap_maps maps;
	struct cap_support support;
	struct bpf_object *object; /* NULL while nothing of ours is attached */
	struct bpf_link *links[CAP_COPIES_MAX];
};

/*
 * Attaches this release's programs, and then detaches the pinned ones. On failure `error` has the
 * cause and the remedy.
 */
int cap_hooks_open(struct cap_hooks *hooks, struct error *error);

/* Pinned programs stay attached. */
void cap_hooks_close(struct cap_hooks *hooks);

/* Call it about once a second. It brings in backups if the kernel has skipped the program. */
void cap_hooks_check(struct cap_hooks *hooks);

/* Ends and detaches what an earlier agent left. */
void cap_hooks_remove(const struct pins *pins);

/* What cap_hooks_open() would come to. It binds nobody, and leaves nothing behind. */
int cap_hooks_probe(struct cap_support *out, struct error *error);

const char *cap_method_name(enum cap_method method);
