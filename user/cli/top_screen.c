#include "cli/top_screen.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/signals.h"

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

int screen_init(struct screen_state *screen, struct error *error)
{
	bool live = isatty(STDOUT_FILENO) && !streq(getenv("TERM") ?: "", "dumb");

	*screen = (struct screen_state){ .live = live, .signal_fd = signals_open(live, error) };
	return MIN(screen->signal_fd, 0);
}

void screen_close(struct screen_state *screen)
{
	if (screen->window) {
		flushinp();
		endwin();
		delscreen(screen->window);
	}
	close_fd(&screen->signal_fd);
}

int screen_open(struct screen_state *screen, struct error *error)
{
	if (screen->window)
		return 0;
	if (!screen->live) {
		signal(SIGPIPE, SIG_DFL); /* end quietly when the reader does */
		return 0;
	}
	/* Frames are UTF-8, whatever the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	/* ncurses would take these for the size, and ignore a resize. */
	unsetenv("LINES");
	unsetenv("COLUMNS");
	/* Every current terminal understands what "screen" describes. The image has no other. */
	screen->window = newterm(NULL, stdout, stdin) ?: newterm("screen", stdout, stdin);
	if (!screen->window)
		return error_set(
			error, -ENOENT,
			"terminfo does not describe this terminal; install ncurses-base, or set TERM=dumb");
	screen->has_keys = isatty(STDIN_FILENO);
	screen->styled = !*(getenv("NO_COLOR") ?: "");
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

void screen_size(size_t *width, size_t *height)
{
	*width = (size_t)COLS;
	*height = (size_t)LINES;
}

void screen_show(struct screen_state *screen, struct top_frame *frame)
{
	char *rest = frame->text.data;

	if (!screen->window) {
		screen->done |= puts(rest) < 0 || fflush(stdout) != 0;
		return;
	}
	erase();
	for (int y = 0; y < LINES && rest; y++)
		mvaddstr(y, 0, strsep(&rest, "\n"));
	for (size_t i = 0; i < frame->span_count && screen->styled; i++) {
		const struct top_span *span = &frame->spans[i];

		mvchgat((int)span->y, (int)span->x, (int)span->width,
			styles[span->style].attributes, styles[span->style].color, NULL);
	}
	redrawwin(stdscr); /* over whatever else has written to the terminal */
	refresh();
}

void screen_fds(const struct screen_state *screen, struct pollfd fds[SCREEN_FDS])
{
	fds[0] = (struct pollfd){ screen->signal_fd, .events = POLLIN };
	fds[1] = (struct pollfd){ screen->has_keys ? STDIN_FILENO : -1, .events = POLLIN };
}

void screen_polled(struct screen_state *screen, const struct pollfd fds[SCREEN_FDS])
{
	screen->done |= fds[0].revents || (fds[1].revents & (POLLHUP | POLLERR));
}

void screen_wait(struct screen_state *screen, const struct pollfd *fds, size_t count,
		 unsigned timeout_ms)
{
	AUTO(free_memory) struct pollfd *all = xcalloc(SCREEN_FDS + count, sizeof(*all));

	screen_fds(screen, all);
	for (size_t i = 0; i < count; i++)
		all[SCREEN_FDS + i] = fds[i];
	poll(all, SCREEN_FDS + count, (int)timeout_ms);
	screen_polled(screen, all);
}

int screen_key(struct screen_state *screen)
{
	int key = screen->has_keys ? getch() : ERR;

	screen->done |= key == 'q';
	if (key == KEY_DOWN || key == KEY_UP)
		return key == KEY_DOWN ? 'j' : 'k';
	return key == ERR ? SCREEN_NO_KEY : key < KEY_MIN ? key : SCREEN_OTHER_KEY;
}
