/* The test image's one program: pods that behave well or badly on demand. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define RETRY_US 1000 /* on a full disk */

struct job {
	const char *path;
	const char *gate;   /* start only once this file exists */
	const char *until;  /* stop once this file exists */
	const char *done;   /* create this file when `count` is reached */
	uint64_t count;	    /* files, bytes or processes; 0 for no end, or a process for each CPU */
	uint64_t rate;	    /* files, bytes or changes a second; 0 for full speed */
	uint64_t file_size; /* 0 to write one file */
	struct stopwatch *stopwatch; /* or NULL */
	uint64_t line;		     /* the free inodes or bytes whose crossing that notes */
	bool fallocate;
	bool unlinked; /* unlink each file, and keep it open */
	bool retry;    /* after EDQUOT, which otherwise ends the program */
	bool catch_up;
	bool ignore_term;
	bool exit_when_done;
};

/* Each returns when its work is done, and ends the program if it cannot do it. */
void leak_files(const struct job *job);
void write_bytes(const struct job *job);
void churn_bytes(const struct job *job);
void burn_cpu(const struct job *job);

/* Opens and deletes each file that appears in `job->path`, and never closes one. */
void keep_files(const struct job *job);

/* Samples the free inodes and bytes of `job->path` until SIGTERM, then prints a summary as JSON. */
void watch_free(const struct job *job);

/* Call the second before and after each file or write, with a descriptor on that filesystem. */
struct stopwatch *stopwatch_open(const char *path);
void stopwatch_note(const struct job *job, int fd, bool of_bytes);

uint64_t now_us(void);

/* Sleeps for as long as `done` more units take at `rate` a second. A rate of 0 never sleeps. */
void pace(const struct job *job, uint64_t done, uint64_t *due_ns);

/* Makes it if need be. A failure ends the program. */
int open_dir(const char *path);

/* As fork(2), but the child dies with its parent, and a failure ends the program. */
pid_t fork_tied(void);
