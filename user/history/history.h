/*
 * The one path of every decision: to its entry in the history, to the counters and to the log.
 * What the next agent needs of it is saved before each call returns.
 */
#pragma once

#include "base/log.h"
#include "history/counters.h"

/* A state that has not been seen for this long has ended, and counts again if it comes back. */
#define LASTING_GAP_MS 600000

/* How often the last time of a lasting state is written. */
#define EXTEND_MS 1000

/* The totals that are about the history itself. */
#define TOTAL_VERSION	    "version"
#define TOTAL_BEGAN	    "began at"
#define TOTAL_DROPPED	    "dropped entries"
#define TOTAL_DROPPED_UNTIL "dropped until"

struct history {
	struct table entries; /* struct nt_decision */
	struct decision_counters counters;

	/* Has table_save() write each of the three tables. NULL: they are kept in memory alone. */
	void (*save)(struct history *history, void *context);
	void *save_context;

	uint64_t begun_ms; /* by this agent */
	uint64_t sequence;
	uint64_t swept_ms;
	bool unsaved;
};

struct decision {
	uint64_t key;	/* from decision_key(). Repeats have the same */
	json_t *fields; /* borrowed; see evidence.h */
	bool lasting;	/* a state, which counts once for as long as history_extend is called */

	enum log_level level;
	const char *message;
	uint64_t quiet_ms; /* a repeat is logged only this long after the last line */
	bool resumes; /* it is the same state, even after a gap; it counts only if it has no entry
		       */
};

uint64_t decision_key(const char *format, ...) PRINTF(1, 2);

void history_init(struct history *history);
void history_free(struct history *history);

/* Once the tables have been loaded, if there were any. */
void history_begin(struct history *history, uint64_t now_ms);

/* Returns whether it counted. */
bool history_note(struct history *history, const struct decision *decision, uint64_t now_ms);

/*
 * Says that a lasting state still holds, at the cost of one lookup. False if the caller is to
 * note it: it is new, or was last logged more than `quiet_ms` ago.
 */
bool history_extend(struct history *history, uint64_t key, uint64_t quiet_ms, uint64_t now_ms);

/* The state is over, and counts again as soon as it is back. It is saved with the next change. */
void history_end(struct history *history, const struct nt_decision *entry);

/*
 * Keeps an eviction from before it is asked for, under a key of its own. Note the answer, and then
 * end the wait. One that an agent leaves waiting gets the result "unknown" from the next.
 */
void history_await(struct history *history, uint64_t key, const json_t *fields, uint64_t now_ms);
void history_end_wait(struct history *history, uint64_t key);

/* Call it after each step: ends the states that are over, and saves the others' times. */
void history_tick(struct history *history, uint64_t now_ms);

/* For a total that counts something other than decisions. */
void history_count(struct history *history, const char *total, uint64_t amount);
