/* A node under inode pressure, judged by the real policy, for the tests of every view. */
#pragma once

#include <jansson.h>

#include "history/history.h"
#include "policy/eviction.h"
#include "serve/report.h"

#define HOSTILE_CGROUP "/a\"b\\c\n\033[2J\xff"

enum {
	SAMPLE_QUIET,	 /* default/quiet: 700 inodes, asks for 250m */
	SAMPLE_LEAKER,	 /* default/leaker: 600,000 in an emptyDir, and growing */
	SAMPLE_UNLISTED, /* a pod that the API does not list */
	SAMPLE_CGROUP,	 /* HOSTILE_CGROUP */
	SAMPLE_IMAGES,	 /* with nothing, unless bytes are counted */
	SAMPLE_HOLDERS,
};

struct sample {
	struct holder holders[SAMPLE_HOLDERS];
	struct snapshot snapshot;
	struct eviction_config config;
	struct record record;
	struct history history;
	struct eviction_policy policy;
	struct verdict verdict;
	struct report report;
};

struct sample *sample_new(void);
void sample_free(struct sample **sample); /* for AUTO */

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)

#define HOSTILE_FILE "/var/log/a\033[2J\n\xff.log"

/*
 * Adds a calm gauge of bytes, with images, and /run. The quiet pod has 3 GiB in its layer, and the
 * cgroup is growing HOSTILE_FILE.
 */
struct sample *sample_new_with_bytes(void);

/* Both judge the snapshot as it is now, so a test may change it first. */
const struct report *sample_report(struct sample *sample);
json_t *sample_ranking(struct sample *sample);
