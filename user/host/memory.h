/* The agent's own memory. */
#pragma once

/* Left alone, glibc keeps large blocks once it has freed one. Call it before allocating much. */
void memory_return_large_blocks(void);

/* Keeps code from being paged out, so that the loop never waits for a page from a stalled disk. */
void memory_lock_code(void);
