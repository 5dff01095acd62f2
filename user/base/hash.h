/* FNV-1a in 64 bits. The pinned record is keyed by it, so it must not change. */
#pragma once

#include <stdint.h>
#include <string.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t hash_add(uint64_t hash, const void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
	return hash;
}

static inline uint64_t hash_text(const char *text)
{
	return hash_add(HASH_START, text, strlen(text));
}
