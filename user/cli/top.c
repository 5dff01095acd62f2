#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "cli/source.h"
#include "cli/top_frame.h"

#define PIPED_WIDTH 80

struct top {
	struct rank_source source;
	struct top_view view;
	struct rank_reply ranking;
	struct rank_reply previous;
	SCREEN *screen; /* NULL when the output is a pipe */
	bool styled;
	bool has_keys; /* standard input is a terminal too */
	int signal_fd;
	bool done;
};

static const struct {
	attr_t attributes;
	short color; /* also the number of its pair; 0 is the terminal's default */
} styles[] = {
	[BOLD] = { A_BOLD, 0 },
	[DIM] = { A_DIM, 0 },
	[INVERSE] = { A_REVERSE, 0 },
	[SORTED] = { A_BOLD | A_REVERSE, COLOR_CYAN },
	[RED] = { A_BOLD, COLOR_RED },
	[GREEN] = { A_NORMAL, COLOR_GREEN },
	[YELLOW] = { A_NORMAL, COLOR_YELLOW },
};

static void top_free(struct top *top)
{
	if (top->screen) {
		flushinp();
		endwin();
		delscreen(top->screen);
	}
	source_close(&top->source);
	rank_reply_free(&top->ranking);
	rank_reply_free(&top->previous);
	close_fd(&top->signal_fd);
}

static int open_screen(struct top *top, struct error *error)
{
	/* Frames are UTF-8, whatever the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	/* ncurses would take these for the size, and ignore a resize. */
	unsetenv("LINES");
	unsetenv("COLUMNS");
	/* Every current terminal understands what "screen" describes. The image has no other. */
	top->screen = newterm(NULL, stdout, stdin) ?: newterm("screen", stdout, stdin);
	if (!top->screen)
		return error_set(
			error, -ENOENT,
			"terminfo does not describe this terminal; install ncurses-base, or set TERM=dumb");
	top->has_keys = isatty(STDIN_FILENO);
	top->styled = !*(getenv("NO_COLOR") ?: "");
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	typeahead(-1); /* or it stops drawing whenever standard input is readable */
	curs_set(0);
	start_color();
	use_default_colors();
	for (short color = COLOR_RED; color <= COLOR_CYAN; color++)
		init_pair(color, color, -1);
	return 0;
}

static void paint(struct top *top)
{
	AUTO(top_frame_free) struct top_frame frame = { 0 };
	char *rest;

	top->view.width = (size_t)COLS;
	top->view.height = (size_t)LINES;
	frame = top_frame_render(&top->ranking, &top->previous, &top->view);
	rest = frame.text.data;
	erase();
	for (int y = 0; y < LINES && rest; y++)
		mvaddstr(y, 0, strsep(&rest, "\n"));
	for (size_t i = 0; i < frame.span_count && top->styled; i++) {
		const struct top_span *span = &frame.spans[i];

		mvchgat((int)span->y, (int)span->x, (int)span->width,
			styles[span->style].attributes, styles[span->style].color, NULL);
	}
	redrawwin(stdscr); /* over whatever else has written to the terminal */
	refresh();
}

static void print(struct top *top)
{
	AUTO(top_frame_free)
	struct top_frame frame = top_frame_render(&top->ranking, &top->previous, &top->view);

	if (puts(frame.text.data) < 0 || fflush(stdout) != 0)
		top->done = true;
}

static void press(struct top *top, int key)
{
	static const char sort_keys[] = "ibgrcn"; /* in the order of enum sort_key */
	const char *sort = key > 0 && key < KEY_MIN ? strchr(sort_keys, key) : NULL;
	struct top_view *view = &top->view;

	if (sort) {
		top_order_set(&view->order, (enum sort_key)(sort - sort_keys));
		view->scroll = 0;
	} else if (key == 'p') {
		view->order.pods_only = !view->order.pods_only;
	} else if (key == 'j' || key == KEY_DOWN) {
		view->scroll++;
	} else if ((key == 'k' || key == KEY_UP) && view->scroll > 0) {
		view->scroll--;
	} else if (key == 'q') {
		top->done = true;
	}
}

static void wait_until(struct top *top, uint64_t until_ms)
{
	while (!top->done && clock_now_ms() < until_ms) {
		struct pollfd fds[] = {
			{ .fd = top->signal_fd, .events = POLLIN },
			{ .fd = STDIN_FILENO, .events = POLLIN },
		};
		bool pressed = false;

		source_wait(&top->source, fds, top->has_keys ? 2 : 1, until_ms);
		top->done = fds[0].revents || (fds[1].revents & (POLLHUP | POLLERR));
		/* A resize interrupts the wait, and arrives as a key. */
		for (int key; top->has_keys && (key = getch()) != ERR; pressed = true)
			press(top, key);
		if (pressed && !top->done)
			paint(top);
	}
}

/* In a terminal the last ranking stays up while the agent is away. A pipe gets an error. */
static int watch(struct top *top, const struct options *options, struct error *error)
{
	uint64_t frames = options->frames ?: top->screen ? UINT64_MAX : 1;

	if (top->screen)
		paint(top);
	for (uint64_t frame = 0; frame < frames; frame++) {
		struct rank_reply fresh;
		int r;

		wait_until(top, clock_now_ms() + options->interval_ms);
		if (top->done)
			break;
		r = source_fetch(&top->source, &fresh, error);
		if (r < 0 && !top->screen)
			return r;
		top->view.problem = r < 0 ? error->text : NULL;
		if (r == 0) {
			rank_reply_free(&top->previous);
			top->previous = top->ranking;
			top->ranking = fresh;
		}
		(top->screen ? paint : print)(top);
	}
	return EXIT_OK;
}

int cmd_top(struct options *options, struct error *error)
{
	bool live = isatty(STDOUT_FILENO) && !streq(getenv("TERM") ?: "", "dumb");
	AUTO(top_free)
	struct top top = {
		.view = { .width = PIPED_WIDTH },
		.signal_fd = signals_open(live, error),
	};
	int r = MIN(top.signal_fd, 0) ?: source_open(&top.source, options, &top.ranking, error);

	if (r < 0)
		return r;
	top_order_set(&top.view.order, options->sort);
	if (live)
		r = open_screen(&top, error);
	else
		signal(SIGPIPE, SIG_DFL); /* end quietly when the reader does */
	return r ?: watch(&top, options, error);
}
