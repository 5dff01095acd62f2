/* Names of cgroups and directories are any bytes. These make them fit to be shown. */
#pragma once

#include "base/alloc.h"

/*
 * Valid UTF-8, for JSON and metrics. A stray byte becomes U+FFFD and its value in two hex digits.
 * So do the bytes of a U+FFFD that was there already, which keeps distinct names distinct. All
 * else is unchanged.
 */
char *text_to_utf8(const char *text) __attribute__((returns_nonnull));

/*
 * Inert on a terminal and in a log. Stray bytes, control characters, line separators, unassigned
 * code points and the characters that reorder text become \xNN, byte by byte.
 */
char *text_to_printable(const char *text) __attribute__((returns_nonnull));

/* The same, and it frees `text`. */
char *text_take_printable(char *text) __attribute__((returns_nonnull));

/* Cuts the white space off both ends, in place. */
char *text_trim(char *text);

/* How many insertions, deletions and substitutions turn `a` into `b`. For "did you mean". */
size_t text_distance(const char *a, const char *b);
