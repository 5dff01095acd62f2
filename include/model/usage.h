/* Where one holder's files are, as a walk on demand found them. Text is any bytes. */
#pragma once

#include "model/snapshot.h"

/* A directory or a file that holds much, or gains much. Places inside it are not counted again. */
struct usage_place {
	const char *host_path;
	const char *container, *path; /* as in struct spot */
	const char *command;	      /* that the kernel's samples saw write most there, or NULL */
	enum location location;
	uint64_t amount;
	double rate; /* a second, estimated from the files' times */
	bool is_file;
	bool is_rest; /* another place lies inside it */
	bool partial; /* it was not read to its end */
};

struct usage {
	struct usage_place *places[FS_RESOURCES]; /* in no particular order */
	size_t place_count[FS_RESOURCES];
	uint64_t found[FS_RESOURCES][PARTS]; /* in those places and all others */
	uint64_t entries;		     /* that were read, whoever's they are */
	uint64_t took_ms;
	bool partial;
};

/* Whether it is worth a line: every container has a few files, and some come and go in a walk. */
static inline bool amount_is_notable(enum fs_resource resource, uint64_t amount, uint64_t whole)
{
	return amount >= (resource == FS_BYTES ? 1 << 20 : 64) && amount >= whole / 20;
}

/* What `holder` has in the volume, or NULL. */
static inline const struct volume_writer *volume_writer_of(const struct volume *volume,
							   const struct holder *holder)
{
	for (size_t i = 0; i < volume->writer_count; i++)
		if (volume->writers[i].holder == holder)
			return &volume->writers[i];
	return NULL;
}
