#include <errno.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/source.h"
#include "cli/top_frame.h"
#include "cli/top_screen.h"

#define PIPED_WIDTH 80

#define INTERVAL_MS	 1000
#define NODE_INTERVAL_MS 3000 /* each frame is a port-forward, and so an entry in the audit log */

struct top {
	struct screen_state screen;
	struct rank_source source;
	struct top_view view;
	struct rank_reply ranking;
	struct rank_reply previous;
	struct error problem;
};

static void top_free(struct top *top)
{
	screen_close(&top->screen);
	source_close(&top->source);
	rank_reply_free(&top->ranking);
	rank_reply_free(&top->previous);
}

static void show(struct top *top)
{
	AUTO(top_frame_free) struct top_frame frame = { 0 };

	if (top->screen.window)
		screen_size(&top->view.width, &top->view.height);
	frame = top_frame_render(&top->ranking, &top->previous, &top->view);
	screen_show(&top->screen, &frame);
}

static void press(struct top_view *view, int key)
{
	static const char sort_keys[] = "ibgrcwn"; /* in the order of enum sort_key */
	const char *sort = key ? strchr(sort_keys, key) : NULL;

	if (sort) {
		top_order_set(&view->order, (enum sort_key)(sort - sort_keys));
		view->scroll = 0;
	} else if (key == 'p') {
		view->order.pods_only = !view->order.pods_only;
	} else if (key == 'j') {
		view->scroll++;
	} else if (key == 'k' && view->scroll > 0) {
		view->scroll--;
	}
}

/* A resize interrupts a wait, and arrives as a key. */
static void take_keys(struct top *top)
{
	bool pressed = false;

	for (int key; (key = screen_key(&top->screen)) != SCREEN_NO_KEY; pressed = true)
		press(&top->view, key);
	if (pressed && !top->screen.done)
		show(top);
}

static void wait_until(struct top *top, uint64_t until_ms)
{
	while (!top->screen.done && clock_now_ms() < until_ms) {
		struct pollfd fds[SCREEN_FDS];

		screen_fds(&top->screen, fds);
		source_wait(&top->source, fds, SCREEN_FDS, until_ms);
		screen_polled(&top->screen, fds);
		take_keys(top);
	}
}

static bool wait_for_node(void *context, struct pollfd *fds, size_t count, unsigned timeout_ms)
{
	struct top *top = context;

	screen_wait(&top->screen, fds, count, timeout_ms);
	take_keys(top);
	return !top->screen.done;
}

/* In a terminal the last ranking stays up while the agent is away. A pipe gets an error. */
static int watch(struct top *top, const struct options *options, struct error *error)
{
	uint64_t frames = options->frames ?: top->screen.live ? UINT64_MAX : 1;
	uint64_t interval_ms = options->interval_ms
				       ?: options->node ? NODE_INTERVAL_MS
							: INTERVAL_MS;

	if (top->screen.live)
		show(top);
	for (uint64_t frame = 0; frame < frames; frame++) {
		struct rank_reply fresh;
		int r;

		wait_until(top, clock_now_ms() + interval_ms);
		r = top->screen.done ? -ECANCELED : source_fetch(&top->source, &fresh, error);
		if (r == -ECANCELED)
			break;
		if (r < 0 && !top->screen.live)
			return r;
		if (r < 0) {
			top->problem = *error;
		} else {
			rank_reply_free(&top->previous);
			top->previous = top->ranking;
			top->ranking = fresh;
		}
		top->view.problem = r < 0 ? top->problem.text : NULL;
		show(top);
	}
	return EXIT_OK;
}

static int top_node(struct options *options, struct error *error)
{
	AUTO(top_free) struct top top = { .view = { .width = PIPED_WIDTH } };
	const struct kube_idler idler = { wait_for_node, &top };
	int r;

	top.source.fleet.idler = &idler;
	r = screen_init(&top.screen, error)
		    ?: source_open(&top.source, options, &top.ranking, error);
	if (r < 0)
		return r;
	top_order_set(&top.view.order, options->sort);
	return screen_open(&top.screen, error) ?: watch(&top, options, error);
}

int cmd_top(struct options *options, struct error *error)
{
	return (options->cluster ? top_cluster : top_node)(options, error);
}
