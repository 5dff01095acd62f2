/* What `top` shows above its table: the node, its gauges, the images and /run. */
#pragma once

#include "cli/rank_decode.h"
#include "cli/top_canvas.h"

/* `caveat` says why the figures may be wrong, or is NULL. */
void top_head_draw(struct top_canvas *canvas, const struct rank_reply *reply, const char *caveat);
