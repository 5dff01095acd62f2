/* libyaml's parser, with errors that say where the fault is and what to do about it. */
#pragma once

#include <stddef.h>
#include <yaml.h>

#include "base/error.h"

/* After a failure, `fault` has the cause, which never quotes the text. */
struct yaml_events {
	const char *bytes;
	size_t size;
	yaml_parser_t parser;
	yaml_event_t current;
	struct error fault;
	unsigned fault_line;
};

/* Both return 0 or -errno. `bytes` must outlive `events`. Close only what was opened. */
int yaml_events_open(struct yaml_events *events, const void *bytes, size_t size);
int yaml_events_next(struct yaml_events *events);
void yaml_events_close(struct yaml_events *events);
