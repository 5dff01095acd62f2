#include "host/memory.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>

#include "base/util.h"

void memory_return_large_blocks(void)
{
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

/*
 * The program and the libraries that an eviction runs through are locked whole, since some of their
 * code first runs then. Of the others only the pages in use are locked: libcurl and libmicrohttpd
 * bring some 25 that are never called, and locking them whole takes 7 MiB more.
 */
static int lock_object(struct dl_phdr_info *object, size_t size, void *context)
{
	static const char *const on_eviction_path[] = { "/libc.", "/libcurl", "/libssl",
							"/libcrypto", "/libjansson" };
	const char *name = strrchr(object->dlpi_name, '/'); /* none for the program and the vDSO */
	bool whole = !name;

	(void)size, (void)context;
	for (size_t i = 0; !whole && i < ARRAY_SIZE(on_eviction_path); i++)
		whole = skip_prefix(name, on_eviction_path[i]);
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD)
			mlock2((void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz,
			       whole ? 0 : MLOCK_ONFAULT);
	}
	return 0;
}

void memory_lock_code(void)
{
	dl_iterate_phdr(lock_object, NULL);
}
