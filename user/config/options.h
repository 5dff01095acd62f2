/* The settings of every command. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/log.h"
#include "config/address.h"
#include "ledger/ledger.h"
#include "policy/eviction_config.h"
#include "policy/taint.h"

#define KUBELET_USUAL_DIR "/var/lib/kubelet"
#define POD_LOG_USUAL_DIR "/var/log/pods"

enum command_bit {
	FOR_RUN = 1 << 0,
	FOR_TOP = 1 << 1,
	FOR_RANK = 1 << 2,
	FOR_DOCTOR = 1 << 3,
	FOR_CLEANUP = 1 << 4,
	FOR_FIT = 1 << 5,
	FOR_EXPLAIN = 1 << 6,
	FOR_HISTORY = 1 << 7,
};

/* The commands that ask agents, and those of them that take an argument. */
#define ASKING_COMMANDS (FOR_TOP | FOR_RANK | FOR_EXPLAIN | FOR_HISTORY)
#define TARGET_COMMANDS (FOR_EXPLAIN | FOR_HISTORY)

enum enforce_bit {
	ENFORCE_EVICT = 1 << 0,
	ENFORCE_TAINT = 1 << 1,
	ENFORCE_RECLAIM = 1 << 2,
	ENFORCE_CONTAIN = 1 << 3,
};

/* The others write to the API server, or need to know which images its pods use. */
#define ENFORCE_STANDALONE ENFORCE_CONTAIN

/* Those that --enforce-namespaces confines. */
#define ENFORCE_ON_PODS (ENFORCE_EVICT | ENFORCE_CONTAIN)

enum output_format {
	OUTPUT_TABLE,
	OUTPUT_JSON,
};

enum sort_key {
	SORT_INODES,
	SORT_BYTES,
	SORT_GROWTH,
	SORT_RATE,
	SORT_CPU,
	SORT_WAIT,
	SORT_NAME,
};

/* Optional strings are NULL when unset or empty. */
struct options {
	bool help;
	const char *config;
	struct address listen;
	enum remote_pages remote_pages;
	const char *node_name;
	const char *kubeconfig;
	const char *daemonset;
	unsigned enforce;	      /* enum enforce_bit */
	const char *runtime_endpoint; /* the host path of the CRI socket */
	const char *contain_cgroups;  /* for cgroup_list_parse() */
	enum log_level log_level;
	enum log_format log_format;

	struct ledger_config ledger;
	struct eviction_config eviction;
	struct taint_config taint;
	const char *lease_namespace;

	/* the commands that ask agents */
	const char *target; /* the argument, with --namespace put before a bare name */
	const char *agent;
	const char *node;
	const char *agent_namespace;
	enum output_format output;
	uint64_t rows;
	enum sort_key sort;
	uint64_t interval_ms;
	uint64_t frames;
	uint64_t since_ms; /* 0 if unset */
	uint64_t limit;
	bool summary;

	/* those, cleanup and fit */
	bool cluster;
	const char *filename;
	const char *from;
	const char *namespace;
	const char *context;

	struct arena arena; /* what the pointers above point into */
};
