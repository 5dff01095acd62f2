/*
 * The Events of containment. Hundreds of pods on each of thousands of nodes can be at their limits
 * for days, so what is news goes out at a pace, and reminders at a far slower one.
 */
#pragma once

#include "act/notices.h"
#include "growth/table.h"
#include "kube/events.h"
#include "model/verdict.h"

/* Between two reminders for one trigger, of whichever holders. The longest untold goes first. */
#define REMINDER_PACE_MS 60000

/* A pod that is back at its limit within this time is no news. */
#define TOLD_MEMORY_MS 3600000

/* Start with the first two set and the rest zero. */
struct contain_events {
	struct kube_events *events; /* NULL: none are sent */
	const char *node_name;
	struct table told;
	struct notices workloads;
	uint64_t spent_until_ms[TRIGGERS]; /* apart, so that tenants cannot crowd out the rest */
	uint64_t reminded_ms[TRIGGERS];
};

/* For each active row of a step. Unless it `begins`, it may have been told by an earlier agent. */
void contain_events_see(struct contain_events *sender, const struct gauge_verdict *verdict,
			const struct holder_row *row, bool begins);

/* A holder is no longer contained for the pressure of that filesystem. */
void contain_events_end(struct contain_events *sender, const struct holder *holder,
			enum fs_role role, uint64_t now_ms);

/* After those. What has to wait for its turn is sent by a later call, if it is still true. */
void contain_events_send(struct contain_events *sender, const struct snapshot *snapshot,
			 const struct verdict *verdict);

void contain_events_free(struct contain_events *sender);
