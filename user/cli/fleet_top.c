/* `top --cluster`: asks every agent in rounds, with a rest between them. */
#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/figure.h"
#include "cli/commands.h"
#include "cli/fleet.h"
#include "cli/fleet_frame.h"
#include "cli/top_frame.h"
#include "cli/top_screen.h"
#include "kube/backoff.h"

#define REST_MIN_MS	 10000
#define REST_PER_NODE_MS 100 /* so, on average, under ten port-forwards a second */
#define PAINT_MS	 250
#define PIPED_ROWS	 20

struct fleet_top {
	struct screen_state screen;
	struct fleet fleet;
	struct fleet_view view;
	struct fleet_ranking shown;  /* of the last whole round */
	struct fleet_ranking coming; /* shown as it fills, while there is no other */
	uint64_t shown_ms;
	uint64_t next_round_ms; /* 0 during a round */
	uint64_t next_paint_ms;
	struct error problem;
};

static void fleet_top_free(struct fleet_top *top)
{
	screen_close(&top->screen);
	fleet_close(&top->fleet);
	fleet_ranking_free(&top->shown);
	fleet_ranking_free(&top->coming);
}

static char *describe_state(const struct fleet_top *top, uint64_t now_ms)
{
	AUTO(free_memory)
	char *next = top->next_round_ms
			     ? xasprintf("Asking again in %s",
					 figure_seconds((double)excess(top->next_round_ms, now_ms) /
							1000)
						 .text)
			     : fleet_describe_progress(&top->fleet);

	if (!top->shown_ms)
		return TAKE(next);
	return xasprintf("As of %s ago. %s",
			 figure_seconds((double)(now_ms - top->shown_ms) / 1000).text, next);
}

static void show(struct fleet_top *top)
{
	struct fleet_ranking *ranking = top->shown_ms ? &top->shown : &top->coming;
	AUTO(free_memory) char *status = describe_state(top, clock_now_ms());
	AUTO(top_frame_free) struct top_frame frame = { 0 };

	if (top->screen.window)
		screen_size(&top->view.width, &top->view.height);
	if (!top->shown_ms)
		fleet_ranking_sort(ranking);
	top->view.status = status;
	frame = fleet_frame_render(ranking, &top->view);
	top->view.status = NULL;
	screen_show(&top->screen, &frame);
	top->next_paint_ms = clock_now_ms() + (top->next_round_ms ? 1000 : PAINT_MS);
}

static void press(struct fleet_top *top, int key)
{
	static const char pane_keys[] = "anwcu"; /* in the order of enum fleet_pane */
	const char *pane = key ? strchr(pane_keys, key) : NULL;
	struct fleet_view *view = &top->view;

	if (pane) {
		view->pane = (enum fleet_pane)(pane - pane_keys);
		view->scroll = 0;
	} else if (key == 'j') {
		view->pane = view->pane ?: PANE_NODES;
		view->scroll++;
	} else if (key == 'k' && view->scroll > 0) {
		view->scroll--;
	} else if (key == 'r') {
		top->next_round_ms = 0;
	}
	top->next_paint_ms = 0;
}

static bool idle(void *context, struct pollfd *fds, size_t count, unsigned timeout_ms)
{
	struct fleet_top *top = context;
	struct error repeated; /* by top_cluster */

	/* Until the API server has answered, a credential plugin may be asking for a password. */
	if (top->fleet.pods.by_node)
		screen_open(&top->screen, &repeated);
	if (top->screen.window)
		timeout_ms = MIN(timeout_ms, time_until(top->next_paint_ms, clock_now_ms()));
	screen_wait(&top->screen, fds, count, timeout_ms);
	for (int key; (key = screen_key(&top->screen)) != SCREEN_NO_KEY;)
		press(top, key);
	if (top->screen.window && !top->screen.done && clock_now_ms() >= top->next_paint_ms)
		show(top);
	return !top->screen.done;
}

static int ask_round(struct fleet_top *top, struct error *error)
{
	uint64_t start_ms = clock_now_ms();
	int r = fleet_ask(&top->fleet, &(struct agent_query){ .page = "/v1/rank" },
			  fleet_ranking_add, &top->coming, error);

	if (r == 0) {
		struct fleet_ranking older = top->shown;

		fleet_ranking_sort(&top->coming);
		top->shown = top->coming;
		top->coming = older;
		top->shown_ms = start_ms;
	}
	fleet_ranking_free(&top->coming);
	return r;
}

static void rest(struct fleet_top *top, const struct options *options)
{
	uint64_t now_ms = clock_now_ms();

	top->next_round_ms =
		now_ms +
		(options->interval_ms ?: MAX(REST_MIN_MS, top->fleet.total * REST_PER_NODE_MS));
	while (now_ms < top->next_round_ms &&
	       idle(top, NULL, 0, time_until(top->next_round_ms, now_ms)))
		now_ms = clock_now_ms();
	top->next_round_ms = 0;
}

/* In a terminal the last ranking stays up while the API server is away. A pipe gets an error. */
static int watch(struct fleet_top *top, const struct options *options, struct error *error)
{
	uint64_t rounds = options->frames ?: top->screen.live ? UINT64_MAX : 1;

	for (uint64_t round = 0; round < rounds && !top->screen.done; round++) {
		int r = round ? fleet_find(&top->fleet, options, NULL, error) : 0;

		r = r ?: ask_round(top, error);
		if (r == -ECANCELED)
			break;
		if (r < 0 && (!top->screen.live || round == 0))
			return r;
		if (r < 0)
			top->problem = *error;
		top->view.problem = r < 0 ? top->problem.text : NULL;
		show(top);
		if (round + 1 < rounds)
			rest(top, options);
	}
	return EXIT_OK;
}

int top_cluster(struct options *options, struct error *error)
{
	AUTO(fleet_top_free)
	struct fleet_top top = {
		.view = { .rows = PIPED_ROWS, .notes = &top.fleet.pods.notes },
		.shown.namespace = options->namespace,
		.coming.namespace = options->namespace,
	};
	const struct kube_idler idler = { idle, &top };
	int r = screen_init(&top.screen, error);

	if (r == 0 && options->sort != SORT_INODES)
		return error_set(error, -EINVAL, "--cluster puts the worst first; drop --sort");
	top.fleet.idler = &idler;
	r = r ?: fleet_open(&top.fleet, options, error) ?: fleet_find(&top.fleet, options, NULL, error);
	if (r < 0)
		return r;
	if (!top.screen.live)
		fleet_print_notes(&top.fleet);
	return screen_open(&top.screen, error) ?: watch(&top, options, error);
}
