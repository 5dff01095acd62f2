/* Sentences for a terminal, and the figures in them. */
#pragma once

#include "base/buffer.h"
#include "base/figure.h"
#include "model/snapshot.h"

#define PROSE_WIDTH 80

/* Of the terminal on standard output, or 0 if that is none. */
size_t terminal_width(void);

/*
 * Ends a line that has reached `column` with `text`, made printable. What passes `width`, unless
 * that is 0, goes on at `indent`. It breaks only between words, so that a long path can be copied.
 */
void prose_wrap(struct buffer *out, const char *text, size_t column, size_t indent, size_t width);

/* A whole line in that way, at PROSE_WIDTH. */
void prose_line(struct buffer *out, int indent, const char *format, ...) PRINTF(3, 4);

/* "26,000", or "1.5GiB". `amount` is not negative. */
struct figure exact_figure(enum fs_resource resource, int64_t amount);

/* By the shortest unit of time in which it comes to something: "+3/s", "+12/h"; else "-". */
struct figure rate_figure(enum fs_resource resource, double rate);
