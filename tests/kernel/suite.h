/* What every kernel test needs: the groups, and checks that also work in a forked task. */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "check.h"

/* Emulated kernels are some twenty times slower, so --quick makes the large cases smaller. */
extern bool quick;
extern bool counts_bytes; /* with --quick, only in the groups that look at them */
#define SIZED(full, small) (quick ? (small) : (full))

/* Fails the test, or the task, with errno if `call` gives a negative result. Else yields it. */
#define MUST(call) must((long)(call), #call, __FILE__, __LINE__)
int must(long result, const char *call, const char *file, int line);

/* Formats a string that stays valid for the next 63 calls. */
const char *text(const char *format, ...) PRINTF(1, 2);

/* Each runs on a filesystem of that type, and returns the number of failed tests. */
int operation_tests(const char *type);
int intake_tests(const char *type);
int restart_tests(const char *type);
int record_tests(const char *type);
int pin_tests(const char *type);
int long_life_tests(const char *type);
int flood_tests(const char *type);
int loss_tests(const char *type);
int mix_tests(const char *type);
int cpu_tests(const char *type);
int cgroup_tests(const char *type);
int wait_tests(const char *type);
int layout_tests(const char *type);
int container_tests(const char *type);
int volume_tests(const char *type);
int share_tests(const char *type);
int image_tests(const char *type);
int capacity_tests(const char *type);
int byte_operation_tests(const char *type);
int byte_owner_tests(const char *type);
int byte_hook_tests(const char *type);
int byte_map_tests(const char *type);
int alarm_tests(const char *type);
int spot_tests(const char *type);
int stall_tests(const char *type);
int filesystem_tests(const char *type);
int kept_tests(const char *type);
int contain_tests(const char *type);
int contain_race_tests(const char *type);
int contain_image_tests(const char *type);
int contain_restart_tests(const char *type);
