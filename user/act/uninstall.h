/*
 * An upgrade and an uninstall both end the agent with SIGTERM. The first must keep its pins and
 * taints and the second must not, so a stopping agent asks its DaemonSet whether another will come.
 */
#pragma once

#include <stdbool.h>

#include "agent/agent.h"

/*
 * If no agent will follow on this node, removes the pins and then the node's taints and Lease, and
 * returns true. In doubt it keeps them. Blocks, and logs what it does. Turn the agent no more.
 */
bool departure_handle(struct agent *agent);
