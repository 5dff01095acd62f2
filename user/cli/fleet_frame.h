/* Lays out the fleet's ranking, for `rank --cluster` and `top --cluster`. No I/O. */
#pragma once

#include "cli/fleet_ranking.h"
#include "cli/top_canvas.h"

enum fleet_pane {
	PANE_ALL,
	PANE_NODES,
	PANE_WORKLOADS,
	PANE_CONTAINMENTS,
	PANE_SILENT,
};

struct fleet_view {
	size_t width, height; /* of a window. A page has no height, and in a pipe no width */
	size_t rows;	      /* for a page: nodes, and workloads, to list; 0 for all */
	enum fleet_pane pane;
	size_t scroll;	     /* rows of one pane to skip; drawing brings it back into range */
	const char *status;  /* progress, or the age of the ranking; may be NULL */
	const char *problem; /* why it is stale, or NULL */
	const struct strings *notes; /* may be NULL */
};

/* `ranking` is sorted. */
struct top_frame fleet_frame_render(const struct fleet_ranking *ranking, struct fleet_view *view);
