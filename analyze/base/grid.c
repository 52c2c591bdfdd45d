#include "analyze/base/grid.h"

#include "analyze/base/text.h"

enum { MOST_COLUMNS = 32, GAP = 2 };

void mp_grid_row(struct mp_grid *grid)
{
	MP_PUSH(grid->rows, (struct mp_row){0});
}

void mp_grid_take(struct mp_grid *grid, char *text)
{
	struct mp_row *row = &grid->rows.items[grid->rows.count - 1];
	MP_PUSH(row->cells, mp_plain(text));
	free(text);
}

void mp_grid_cell(struct mp_grid *grid, const char *format, ...)
{
	mp_grid_take(grid, MP_FORMAT_ARGUMENTS(format));
}

void mp_grid_headings(struct mp_grid *grid, const char *headings)
{
	mp_grid_row(grid);
	for (unsigned column = 0;; column++) {
		bool is_numeric = *headings == '>';
		grid->numeric |= (uint32_t)is_numeric << column;
		headings += is_numeric;
		int length = (int)strcspn(headings, "\t");
		mp_grid_cell(grid, "%.*s", length, headings);
		if (!headings[length])
			return;
		headings += length + 1;
	}
}

void mp_grid_mark(struct mp_grid *grid, unsigned column)
{
	grid->marked |= 1u << column;
}

static const char *cell_at(const struct mp_row *row, unsigned column)
{
	return column < row->cells.count ? row->cells.items[column] : "";
}

// Spaces are owed until something follows them, so that no line ends with any.
static void print_row(const struct mp_grid *grid, const struct mp_row *row, const int *widths, FILE *out, int owed)
{
	for (unsigned column = 0; column < MOST_COLUMNS; column++) {
		if (!widths[column])
			continue;
		const char *cell = cell_at(row, column);
		int spare = widths[column] - mp_text_width(cell), before = grid->numeric >> column & 1 ? spare : 0;
		owed += before;
		if (*cell) {
			fprintf(out, "%*s%s", owed, "", cell);
			owed = 0;
		}
		owed += spare - before + GAP;
	}
	fputc('\n', out);
}

void mp_grid_print(const struct mp_grid *grid, FILE *out, int indent)
{
	int widths[MOST_COLUMNS] = {0};
	struct mp_grid marks = {0};
	mp_grid_row(&marks);
	for (unsigned column = 0; column < MOST_COLUMNS && grid->rows.count; column++) {
		int width = 0, heading = mp_text_width(cell_at(grid->rows.items, column));
		for (size_t row = 1; row < grid->rows.count; row++) {
			int cell = mp_text_width(cell_at(&grid->rows.items[row], column));
			width = cell > width ? cell : width;
		}
		widths[column] = width && heading > width ? heading : width;
		char *carets = mp_format("%*s", grid->marked >> column & 1 ? width : 0, "");
		mp_grid_take(&marks, memset(carets, '^', strlen(carets)));
	}
	MP_EACH (row, grid->rows)
		print_row(grid, row, widths, out, indent);
	if (grid->marked)
		print_row(grid, marks.rows.items, widths, out, indent);
	if (grid->legend)
		fprintf(out, "%*s%s\n", indent, "", grid->legend);
	mp_grid_clear(&marks);
}

void mp_grid_clear(struct mp_grid *grid)
{
	MP_EACH (row, grid->rows) {
		MP_EACH (cell, row->cells)
			free(*cell);
		free(row->cells.items);
	}
	free(grid->rows.items);
	*grid = (struct mp_grid){0};
}
