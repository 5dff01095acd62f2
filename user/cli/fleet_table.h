/* A table of the fleet's views, whose columns give way to a narrow window. */
#pragma once

#include "base/arena.h"
#include "cli/top_canvas.h"

#define COLUMNS_MAX 9

struct fleet_column {
	const char *title;
	enum cell_fit fit; /* CELL_NAME may be squeezed */
	unsigned needs;	   /* it is left out of a narrower window */
};

struct fleet_row {
	const char *cells[COLUMNS_MAX];
	enum top_style style;
};

struct fleet_table {
	const struct fleet_column *columns;
	struct arena arena;
	struct fleet_row *rows;
	size_t count;
};

void fleet_table_add(struct fleet_table *table, struct fleet_row row); /* copies its cells */
void fleet_table_draw(struct top_canvas *canvas, const struct fleet_table *table);
void fleet_table_free(struct fleet_table *table); /* for AUTO */
