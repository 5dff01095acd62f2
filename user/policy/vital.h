/*
 * The cgroups that are never contained, whatever the flags say: without them no pod could be
 * stopped, and nobody could log in to help. Each function returns what the cgroup is, such as "the
 * kubelet", or NULL. A false name only keeps a cgroup from being contained, so names are believed.
 */
#pragma once

#include "model/residents.h"

#define VITAL_AGENT "the agent"

/* This holds for a service that is between two starts, too. */
const char *vital_by_path(const char *path);

/* `kubelet` is the process that serves the kubelet's socket, or 0. */
const char *vital_by_residents(const struct residents *residents, pid_t kubelet);
