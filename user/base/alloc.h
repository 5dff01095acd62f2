/*
 * Allocation that cannot fail. Inputs are bounded where they enter, so running out of memory is
 * not an error to handle: the process says so and ends, and the pinned counts go on without it.
 */
#pragma once

#include <stdarg.h>

#include "base/util.h"

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list args) PRINTF(1, 0) __attribute__((returns_nonnull));

/* In a function like printf, whose last named parameter is `format`: its text, to be freed. */
#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list args_;                                                                     \
		va_start(args_, format);                                                           \
		char *text_ = xvasprintf(format, args_);                                           \
		va_end(args_);                                                                     \
		text_;                                                                             \
	})

/* Frees each string, then the array. */
void strings_free(char **strings, size_t count);

/* Adds one zeroed element to a heap array that only APPEND has grown, and points at it. */
#define APPEND(array, count)                                                                       \
	((array) = array_grow((array), (count), sizeof(*(array))), &(array)[(count)++])

void *array_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
