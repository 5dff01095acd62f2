/* What runs right in one cgroup, and not in those below it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct resident {
	pid_t pid;	  /* 0 outside the agent's PID namespace */
	char command[16]; /* as the kernel has it: cut short, and the process may change it */
	char program[32]; /* the name of its executable, which may be cut short too; or "" */
};

struct residents {
	struct resident *processes;
	size_t count;
	bool above_pods; /* a pod's cgroup is somewhere below */
};
