/* A node under inode pressure, judged by the real policy, for the tests of every view. */
#pragma once

#include <jansson.h>

#include "policy/eviction.h"
#include "serve/report.h"

#define HOSTILE_CGROUP "/a\"b\\c\n\033[2J\xff"

enum {
	SAMPLE_QUIET,	 /* default/quiet: 700 inodes, asks for 250m */
	SAMPLE_LEAKER,	 /* default/leaker: 600,000 in an emptyDir, and growing */
	SAMPLE_UNLISTED, /* a pod that the API does not list */
	SAMPLE_CGROUP,	 /* HOSTILE_CGROUP */
	SAMPLE_HOLDERS,
};

struct sample {
	struct holder holders[SAMPLE_HOLDERS];
	struct snapshot snapshot;
	struct eviction_config config;
	struct record record;
	struct eviction_policy policy;
	struct verdict verdict;
	struct report report;
};

struct sample *sample_new(void);
void sample_free(struct sample **sample); /* for AUTO */

/* Both judge the snapshot as it is now, so a test may change it first. */
const struct report *sample_report(struct sample *sample);
json_t *sample_ranking(struct sample *sample);
