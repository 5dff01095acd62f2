/* Each pod's container paths. They outlast its containers, for as long as the pod holds anything.
 */
#pragma once

#include "host/container_paths.h"
#include "ledger/dirs.h"

struct pod_paths {
	const struct accounts *accounts;
	const struct dirs *dirs;

	struct paths_of_pod *table;
	uint64_t changes;
};

void pod_paths_close(struct pod_paths *pods);

/* Takes what a search has found, and forgets the pods that have no account any more. */
void pod_paths_take_found(struct pod_paths *pods, const struct search_job *search);

/* What `changes` was when those of `account` last changed. */
uint64_t pod_paths_changed(const struct pod_paths *pods, const struct account *account);

/*
 * Adds those of `account` to `out`. A layer whose container ended before this agent started has
 * one too, with no name.
 */
void pod_paths_copy(const struct pod_paths *pods, const struct account *account,
		    struct container_paths *out);
