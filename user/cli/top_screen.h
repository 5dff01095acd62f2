/* The terminal of `top`, or the pipe in its place, and the signals that end it. */
#pragma once

#include <poll.h>

#include "base/error.h"
#include "cli/top_canvas.h"

#define SCREEN_FDS 2

enum {
	SCREEN_NO_KEY = -1,
	SCREEN_OTHER_KEY = 0, /* a resize too */
};

struct screen_state {
	bool live;    /* the output is a terminal that can show a window */
	void *window; /* ncurses' own, once it is open */
	bool styled;
	bool has_keys; /* standard input is a terminal too */
	int signal_fd;
	bool done; /* the user has had enough */
};

/* Takes the signals, so call it before any thread starts, and screen_close whatever the result. */
int screen_init(struct screen_state *screen, struct error *error);
void screen_close(struct screen_state *screen);

/* Takes over the terminal, if it is live and that is not done yet. */
int screen_open(struct screen_state *screen, struct error *error);
void screen_size(size_t *width, size_t *height);

/* Paints it in the window, or prints it. Cuts up its text. */
void screen_show(struct screen_state *screen, struct top_frame *frame);

/* What to poll, and what to make of the result. */
void screen_fds(const struct screen_state *screen, struct pollfd fds[SCREEN_FDS]);
void screen_polled(struct screen_state *screen, const struct pollfd fds[SCREEN_FDS]);

/* The same in one, beside the caller's descriptors. */
void screen_wait(struct screen_state *screen, const struct pollfd *fds, size_t count,
		 unsigned timeout_ms);

/* The next key that was pressed. The arrows are j and k, and q sets `done`. */
int screen_key(struct screen_state *screen);
