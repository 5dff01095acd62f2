#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/signals.h"
#include "cli/source.h"
#include "cli/terminal.h"
#include "cli/top_frame.h"

#define PIPED_WIDTH 80

static const char about[] =
	"A live view of pods and cgroups: inodes, those that an eviction would reclaim,\n"
	"each one's steady climb, the rate per second, and cores used and requested.\n"
	"Keys: i, g, r, c and n sort; p shows pods only; j, k and the arrows scroll; q quits.";

struct top {
	struct source source;
	struct terminal terminal;
	struct top_view view;
	json_t *ranking;
	json_t *previous;
	struct error problem;
	int signal_fd;
	bool done;
};

static void top_free(struct top *top)
{
	terminal_leave(&top->terminal);
	source_close(&top->source);
	json_decref(top->ranking);
	json_decref(top->previous);
	close_fd(&top->signal_fd);
}

static void show(struct top *top)
{
	AUTO(buffer_free) struct buffer frame = { 0 };

	if (top->terminal.entered)
		terminal_size(&top->view.width, &top->view.height);
	top_frame_render(top->ranking, top->previous, &top->view, &frame);
	if (top->terminal.entered)
		terminal_show(buffer_text(&frame));
	else if (puts(buffer_text(&frame)) < 0 || fflush(stdout) != 0)
		top->done = true;
}

static void press(struct top *top, char key)
{
	static const char sort_keys[] = "igrcn"; /* in the order of enum sort_key */
	const char *sort = key ? strchr(sort_keys, key) : NULL;
	struct top_view *view = &top->view;

	if (sort) {
		view->sort = (enum sort_key)(sort - sort_keys);
		view->scroll = 0;
	} else if (key == 'p') {
		view->pods_only = !view->pods_only;
	} else if (key == 'j' || key == 'B') { /* the arrows send ESC [ B and ESC [ A */
		view->scroll++;
	} else if ((key == 'k' || key == 'A') && view->scroll > 0) {
		view->scroll--;
	} else if (key == 'q') {
		top->done = true;
	}
}

static void read_keys(struct top *top)
{
	char keys[64];
	ssize_t count = read(STDIN_FILENO, keys, sizeof(keys));

	if (count <= 0)
		top->done = true; /* the terminal has hung up */
	for (ssize_t i = 0; i < count; i++)
		press(top, keys[i]);
}

static void read_signal(struct top *top)
{
	int received = signals_next(top->signal_fd);

	if (received == SIGTSTP) {
		terminal_leave(&top->terminal);
		raise(SIGSTOP);
		terminal_enter(&top->terminal);
	} else if (received && received != SIGWINCH) {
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

		source_wait(&top->source, fds, top->terminal.has_keys ? 2 : 1, until_ms);
		if (fds[0].revents)
			read_signal(top);
		if (fds[1].revents)
			read_keys(top);
		if (top->terminal.entered && !top->done && (fds[0].revents || fds[1].revents))
			show(top);
	}
}

static int refresh(struct top *top)
{
	json_t *fresh;
	int status = source_fetch(&top->source, &fresh, &top->problem);

	top->view.problem = status < 0 ? top->problem.text : NULL;
	if (status < 0)
		return status;
	json_decref(top->previous);
	top->previous = top->ranking;
	top->ranking = fresh;
	return 0;
}

/* In a terminal the last ranking stays up while the agent is away. A pipe gets an error. */
static int watch(struct top *top, const struct options *options)
{
	bool live = top->terminal.entered;
	uint64_t frames = options->frames ?: live ? UINT64_MAX : 1;

	if (live)
		show(top);
	for (uint64_t frame = 0; frame < frames; frame++) {
		wait_until(top, clock_now_ms() + options->interval_ms);
		if (top->done)
			break;
		if (refresh(top) < 0 && !live)
			return cli_fail("%s", top->problem.text);
		show(top);
	}
	return EXIT_OK;
}

int cmd_top(int argc, char **argv)
{
	AUTO(options_free) struct options options = { 0 };
	AUTO(top_free) struct top top = { .signal_fd = -1 };
	int status = flags_read(FOR_TOP, about, argc, argv, &options);
	bool live = terminal_present();

	if (status >= 0)
		return status;
	top.signal_fd = signals_open(live, &top.problem);
	if (top.signal_fd < 0 || source_open(&top.source, &options, &top.ranking, &top.problem) < 0)
		return cli_fail("%s", top.problem.text);

	setlocale(LC_CTYPE, "");
	top.view = (struct top_view){
		.width = PIPED_WIDTH,
		.color = terminal_has_color(),
		.sort = options.sort,
	};
	if (live)
		terminal_enter(&top.terminal);
	else
		signal(SIGPIPE, SIG_DFL); /* end quietly when the reader does */
	return watch(&top, &options);
}
