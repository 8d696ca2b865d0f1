"""In every format, a value stays under its column's header, and a section under its heading."""

import csv
import io

import docx
import pytest

from support import office, pdfs
from support.passages import lines_of, only_passage

HEADER = ["Plan", "Setup fee", "Monthly fee"]
OTHERS = [[f"Tier {number}", "10 EUR", "20 EUR"] for number in range(90)]
LONG_TABLE = [HEADER, *OTHERS[:80], ["Quokka", "", "40 EUR"], ["Wombat", "40 EUR", ""], *OTHERS[80:]]
GRID = ("GRID", (0, 0), (-1, -1), 0.5, "black")


def piped(row):
    return f"| {' | '.join(row)} |"


def html(rows):
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<h1>Prices</h1><table>{body}</table>".encode()


TABLES = {
    "prices.html": html,
    "prices.md": lambda rows: "\n".join(["# Prices", piped(rows[0]), "|-|-|-|", *map(piped, rows[1:])]).encode(),
    "html-inside.md": lambda rows: html(rows).replace(b"<h1>Prices</h1>", b"# Prices\n\n"),
    "prices.docx": office.document,
    "prices.xlsx": office.workbook,
    "prices.pptx": office.slides,
    "ruled.pdf": lambda rows: pdfs.report(rows, GRID),
    "unruled.pdf": pdfs.report,
    "tight.pdf": lambda rows: pdfs.report(
        rows, *((f"{side}PADDING", (0, 0), (-1, -1), 2) for side in ("LEFT", "RIGHT"))
    ),
    "right-aligned.pdf": lambda rows: pdfs.report(rows, ("ALIGN", (1, 1), (-1, -1), "RIGHT")),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_row_deep_in_a_table_keeps_its_empty_cells_header_and_heading(base, name):
    lines = lines_of(only_passage(base, name, TABLES[name](LONG_TABLE), "quokka"))

    assert [lines[0].removeprefix("# "), lines[1]] == ["Prices", piped(HEADER)]
    assert {"| Quokka |  | 40 EUR |", "| Wombat | 40 EUR |  |"} <= set(lines)
    assert piped(OTHERS[0]) not in lines


GROUPED = [["Plan", "Fee", ""], ["", "Setup", "Monthly"], ["Basic", "1", "2"], ["", "3", "4"]]
MERGES = [((0, 0), (1, 0)), ((0, 1), (0, 2)), ((2, 0), (3, 0))]
MERGED = {
    "merged.html": b"""<h1>Prices</h1><table><tr><th rowspan=2>Plan<th colspan=2>Fee<tr><th>Setup<th>Monthly
        <tr><td rowspan=2>Basic<td>1<td>2<tr><td>3<td>4</table>""",
    "merged.docx": office.document(GROUPED, MERGES),
    "merged.xlsx": office.workbook(GROUPED, MERGES),
    "merged.pptx": office.slides(GROUPED, MERGES),
    "merged.pdf": pdfs.report(GROUPED, GRID, *(("SPAN", first[::-1], last[::-1]) for first, last in MERGES)),
}


@pytest.mark.parametrize("name", MERGED)
def test_a_merged_cell_counts_for_each_row_and_column_that_it_covers(base, name):
    assert lines_of(only_passage(base, name, MERGED[name], "basic")) == [
        "Prices",
        "| Plan | Fee | Fee |",
        "| Plan | Setup | Monthly |",
        "| Basic | 1 | 2 |",
        "| Basic | 3 | 4 |",
    ]


@pytest.mark.parametrize("style", [[GRID], [], [("VALIGN", (0, 0), (-1, -1), "TOP")]], ids=["ruled", "bottom", "top"])
def test_a_pdf_cell_of_several_lines_stays_one_cell(base, style):
    rows = [HEADER, ["Basic", "waived for\ncharities", "5 EUR"], ["Pro", "9 EUR", "billed once\na year"]]

    lines = lines_of(only_passage(base, "wrapped.pdf", pdfs.report(rows, *style), "basic"))

    assert lines[2:] == ["| Basic | waived for charities | 5 EUR |", "| Pro | 9 EUR | billed once a year |"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_csv_row_is_never_split(base, separator):
    rows = [[f"gadget{size}", 'Hold "reset", then wait.\n\n' * size + f"Enter R{size}X."] for size in range(1, 100, 9)]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([["question", "answer"], *rows])
    base.upload("faq.csv", text.getvalue().encode())

    for row in rows:
        (passage,) = base.search(row[0])
        header, *found = csv.reader(io.StringIO(passage["text"]), delimiter=separator)
        assert header == ["question", "answer"]
        assert row in found


def test_a_quoted_cell_may_follow_a_space(base):
    row = 'gadget, "' + "Hold the button.\n" * 100 + '", done'

    assert row in only_passage(base, "typed.csv", f"name, steps, state\n{row}\n".encode(), "gadget")


SENTENCES = ["Claims are paid within the month."] * 60 + ["A quokka is not covered."]


def word_sections():
    file = docx.Document()
    for level, heading in [(1, "Policy"), (2, "Travel"), (2, "Pets")]:
        file.add_heading(heading, level)
    for sentence in SENTENCES:
        file.add_paragraph(sentence)
    return office.saved(file)


SECTIONS = {
    "policy.md": "\n\n".join(["# Policy", "## Travel", "## Pets", *SENTENCES]).encode(),
    "policy.html": "<p>".join(["<h1>Policy</h1><h2>Travel</h2><h2>Pets</h2>", *SENTENCES]).encode(),
    "policy.docx": word_sections(),
    "policy.pdf": pdfs.by_hand(
        pdfs.showing(
            "30 TL /F 20 Tf (Policy) Tj /F 14 Tf (Travel) ' (Pets) ' /F 10 Tf 10 TL T*"
            + "".join(f"({sentence}) '" for sentence in SENTENCES)
        )
    ),
}


@pytest.mark.parametrize("name", SECTIONS)
def test_the_end_of_a_long_section_comes_under_its_headings(base, name):
    lines = lines_of(only_passage(base, name, SECTIONS[name], "quokka"))

    assert [line.lstrip("# ") for line in lines[:3]] == ["Policy", "Pets", SENTENCES[0]]


def test_html_keeps_what_its_markup_means(base):
    page = b"""<table><tr><td><h1>Offer</h1><ol start=3><li><p>Now <s>50</s> 40<li>10<sup>6</sup> calls</ol>
        <pre>a\n  b</pre><td>Menu</table>"""

    lines = lines_of(only_passage(base, "layout.html", page, "offer"))

    assert lines == ["Offer", "3. Now ~~50~~ 40", "4. 10^6 calls", "a", "  b", "Menu"]
