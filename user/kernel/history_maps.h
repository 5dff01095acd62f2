/* Keeps the history in pinned maps. Each row is one system call, which kill -9 cannot cut in half.
 */
#pragma once

#include "history/history.h"
#include "kernel/pins.h"

struct history_maps;

/*
 * Fills an empty history with what an earlier agent left, and has it saved from now on. NULL if it
 * stays in memory: nothing is pinned, or there was a failure, which is logged.
 */
struct history_maps *history_maps_open(const struct pins *pins, struct history *history);

/* These take NULL. */
void history_maps_close(struct history_maps *maps);
uint64_t history_maps_bytes(const struct history_maps *maps);
