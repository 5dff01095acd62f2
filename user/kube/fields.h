/* Shorthand for the tables that tell the JSON splitter which members of an object to keep. */
#pragma once

#include "base/json_split.h"

/* clang-format off */
#define ALL(name)       { name, NULL }
#define SOME(name, ...) { name, (const struct json_field[]){ __VA_ARGS__, { NULL, NULL } } }

#define CONTAINER_FIELDS ALL("name"), ALL("image"), ALL("restartPolicy"), \
	SOME("resources", ALL("requests")), \
	SOME("ports", ALL("hostPort"), ALL("hostIP"), ALL("protocol"))
#define CONTAINER_STATUS_FIELDS ALL("name"), ALL("allocatedResources"), \
	SOME("resources", ALL("requests"))

/* The members of a pod's spec and status that say what it takes of its node. */
#define POD_SPEC_DEMAND(...) ALL("overhead"), ALL("resources"), SOME("containers", __VA_ARGS__), \
	SOME("initContainers", __VA_ARGS__)
#define POD_STATUS_DEMAND ALL("allocatedResources"), SOME("resources", ALL("requests")), \
	SOME("conditions", ALL("type"), ALL("status"), ALL("reason")), \
	SOME("containerStatuses", CONTAINER_STATUS_FIELDS), \
	SOME("initContainerStatuses", CONTAINER_STATUS_FIELDS)
/* clang-format on */
