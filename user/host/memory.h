/* The agent's own memory. */
#pragma once

/*
 * By default glibc keeps large blocks once it has freed one: 7 MiB after the walk of a directory
 * with 300,000 files. Call this before allocating much.
 */
void memory_return_large_blocks(void);

/* Keeps code from being paged out, so that the loop never waits for a page from a stalled disk. */
void memory_lock_code(void);
