"""Office files, each with a table under the heading "Prices"."""

from io import BytesIO

import docx
import openpyxl
import pptx
from pptx.util import Inches

TITLE_ONLY_LAYOUT = 5


def saved(file):
    output = BytesIO()
    file.save(output)
    return output.getvalue()


def fill(table, rows, merge):
    for row, texts in zip(table.rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    for first, last in merge:
        table.cell(*first).merge(table.cell(*last))


def document(rows, merge=()):
    """`merge` holds the first and last cell of each merged area, as (row, column)."""
    file = docx.Document()
    file.add_heading("Prices")
    fill(file.add_table(len(rows), len(rows[0])), rows, merge)
    return saved(file)


def slides(rows, merge=()):
    file = pptx.Presentation()
    slide = file.slides.add_slide(file.slide_layouts[TITLE_ONLY_LAYOUT])
    slide.shapes.title.text = "Prices"
    fill(slide.shapes.add_table(len(rows), len(rows[0]), 0, Inches(2), Inches(8), Inches(4)).table, rows, merge)
    return saved(file)


def workbook(rows, merge=()):
    file = openpyxl.Workbook()
    file.active.title = "Prices"
    for row in rows:
        file.active.append([None if value == "" else value for value in row])
    for (top, left), (bottom, right) in merge:
        file.active.merge_cells(start_row=top + 1, start_column=left + 1, end_row=bottom + 1, end_column=right + 1)
    return saved(file)
