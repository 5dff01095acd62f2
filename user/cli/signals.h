/* Signals as a descriptor for the loop. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Takes SIGINT, SIGTERM and SIGHUP, and for a program that owns a terminal SIGQUIT too.
 * Ignores SIGPIPE. Call it before any thread starts. Returns a descriptor or -errno.
 */
int signals_open(bool terminal, struct error *error);

/* The next signal that has arrived, or 0. */
int signals_next(int fd);
