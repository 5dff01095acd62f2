#include "cli/fleet_table.h"

#include "base/util.h"

#define GAP	       2
#define SQUEEZED_WIDTH 16

void fleet_table_free(struct fleet_table *table)
{
	arena_free(&table->arena);
}

void fleet_table_add(struct fleet_table *table, struct fleet_row row)
{
	for (size_t i = 0; i < COLUMNS_MAX; i++)
		row.cells[i] = arena_strdup(&table->arena, row.cells[i]);
	*ARENA_APPEND(&table->arena, table->rows, table->count) = row;
}

/* Takes from the widest name until the table fits. A width of 0 is a column that is left out. */
static void fit_widths(const struct fleet_table *table, size_t room, size_t widths[COLUMNS_MAX])
{
	size_t total = 0;

	for (size_t c = 0; c < COLUMNS_MAX && table->columns[c].title; c++) {
		if (room < table->columns[c].needs)
			continue;
		widths[c] = strlen(table->columns[c].title);
		for (size_t i = 0; i < table->count; i++)
			widths[c] = MAX(widths[c], cell_width(table->rows[i].cells[c]));
		widths[c] = MIN(widths[c], room);
		total += widths[c] + (c ? GAP : 0);
	}
	for (; total > room; total--) {
		size_t widest = 0;

		for (size_t c = 0; c < COLUMNS_MAX; c++)
			if (table->columns[c].fit == CELL_NAME && widths[c] > widths[widest])
				widest = c;
		if (widths[widest] <= SQUEEZED_WIDTH)
			break;
		widths[widest]--;
	}
}

void fleet_table_draw(struct top_canvas *canvas, const struct fleet_table *table)
{
	size_t widths[COLUMNS_MAX] = { 0 };

	fit_widths(table, canvas->width, widths);
	end_line(canvas);
	for (size_t line = 0; line <= table->count; line++) {
		const struct fleet_row *row = line ? &table->rows[line - 1] : NULL;
		enum top_style style = row ? row->style : INVERSE;

		for (size_t c = 0; c < COLUMNS_MAX; c++) {
			const struct fleet_column *column = &table->columns[c];

			if (!widths[c])
				continue;
			draw_cell(canvas, style, "", c ? GAP : 0, CELL_LEFT);
			draw_cell(canvas, style, row ? row->cells[c] : column->title, widths[c],
				  column->fit);
		}
		end_line(canvas);
	}
}
