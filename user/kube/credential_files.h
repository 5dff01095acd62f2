/*
 * The files that credentials name. They are read again for each request, so that they can be
 * rotated, and on a thread, so that a stalled disk holds up no eviction.
 */
#pragma once

#include "kube/credentials.h"

#define TOKEN_MAX_BYTES (64 << 10)
#define PEM_MAX_BYTES	(1 << 20)

enum credential_kind {
	CREDENTIAL_CA,
	CREDENTIAL_CERT,
	CREDENTIAL_KEY,
	CREDENTIAL_TOKEN,
	CREDENTIAL_KINDS,
};

struct credential_file {
	const char *path; /* NULL if there is none, or data takes its place */
	char *text;	  /* the last that could be read, or NULL */
	int result;	  /* of the last reading */
};

struct credential_files {
	struct credential_file of[CREDENTIAL_KINDS];
	struct credential_reader *reader;
	bool reading;
	uint64_t wait_until_ms; /* how long requests wait for this reading; 0 if none waits */
};

/* Reads them a first time, however long that takes. `credentials` must outlive `files`. */
void credential_files_open(struct credential_files *files, const struct credentials *credentials);
void credential_files_close(struct credential_files *files);

/* Readable when a reading has ended, until the next tick. */
int credential_files_fd(const struct credential_files *files);

/*
 * Takes in a reading that has ended, and starts one if the files are `needed` for a request. Never
 * sleeps. Returns false while the request should wait: for a quarter of a second at most, and not
 * at all while an earlier reading is stalled.
 */
bool credential_files_tick(struct credential_files *files, bool needed, uint64_t now_ms);
