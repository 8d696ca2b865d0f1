"""Word, Excel and PowerPoint files are read as a person sees them."""

import datetime

import docx
import openpyxl
import pptx
import pytest
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from support import office
from support.passages import lines_of, only_passage

W = nsdecls("w")


def run(text, tag="t"):
    return f'<w:r><w:{tag} xml:space="preserve">{text}</w:{tag}></w:r>'


def word_file(*paragraphs):
    file = docx.Document()
    for index, paragraph in enumerate(paragraphs):
        file.element.body.insert(index, parse_xml(f"<w:p {W}>{paragraph}</w:p>"))
    return file


def test_word_is_read_with_changes_accepted_and_without_comments_or_hidden_text(base):
    change = 'w:id="1" w:author="Editor"'
    file = word_file(
        f"{run('Refunds take ')}<w:del {change}>{run('thirty', 'delText')}</w:del>"
        f"<w:ins {change}>{run('nineteen')}</w:ins><w:moveFrom {change}>{run('moved')}</w:moveFrom>{run(' days.')}"
    )
    file.paragraphs[0].add_run("Never say so.").font.hidden = True
    file.add_comment(file.paragraphs[0].runs[0], "Is this legal?", author="")

    assert only_passage(base, "draft.docx", office.saved(file), "refunds") == "Refunds take nineteen days."


def test_words_footnotes_text_boxes_lists_and_page_header_are_read(base):
    box = f"<v:textbox><w:txbxContent><w:p>{run('Call first.')}</w:p></w:txbxContent></v:textbox>"
    file = word_file(
        f'{run("Refunds are free.")}<w:r><w:footnoteReference w:id="2"/></w:r>',
        f'<w:r><w:pict><v:shape xmlns:v="urn:schemas-microsoft-com:vml">{box}</v:shape></w:pict></w:r>',
    )
    notes = f'<w:footnotes {W}><w:footnote w:id="2"><w:p>{run("Not abroad.")}</w:p></w:footnote></w:footnotes>'
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, notes.encode(), file.part.package)
    file.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    for step in ("Pack it.", "Post it."):
        file.add_paragraph(step, style="List Number")
    file.sections[0].header.paragraphs[0].text = "Valid from March"

    assert lines_of(only_passage(base, "terms.docx", office.saved(file), "refunds")) == [
        "Valid from March",
        "Refunds are free. [Not abroad.]",
        "Call first.",
        "1. Pack it.",
        "2. Post it.",
    ]


def test_slides_are_read_with_their_notes_and_grouped_boxes_unless_hidden(base):
    file = pptx.Presentation()
    shown, untitled, hidden = (file.slides.add_slide(file.slide_layouts[layout]) for layout in (5, 6, 5))
    shown.shapes.title.text = "Roadmap"
    shown.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text_frame.text = "Launch in May"
    shown.notes_slide.notes_text_frame.text = "June at the latest"
    untitled.shapes.add_textbox(0, 0, 9, 9).text_frame.text = "Any questions?"
    hidden.shapes.title.text = "Layoffs"
    hidden.element.set("show", "0")

    lines = lines_of(only_passage(base, "talk.pptx", office.saved(file), "roadmap"))

    assert lines == ["Roadmap", "Launch in May", "June at the latest", "Slide 2", "Any questions?"]


SHOWN = [
    (datetime.date(2026, 3, 2), "mm-dd-yy", "2026-03-02"),
    (datetime.date(2026, 3, 2), "d mmm yyyy", "2 Mar 2026"),
    (datetime.datetime(2026, 3, 2, 14, 5), "yyyy-mm-dd hh:mm", "2026-03-02 14:05"),
    (datetime.time(9, 30), "h:mm", "9:30"),
    (datetime.timedelta(hours=30), "[h]:mm", "30:00"),
    (0.075, "0.0%", "7.5%"),
    (1234.5, '#,##0.00 "€"', "1,234.50 €"),
    (123, "00000", "00123"),
    (1.1 * 3, "General", "3.3"),
    (4006381333931, "General", "4006381333931"),
    (True, "General", "TRUE"),
    ("=B7*2", "General", "=B7*2"),
]


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_sheets_values_are_read_as_their_cells_show_them(base, from_1904):
    file = openpyxl.Workbook()
    if from_1904:
        file.epoch = CALENDAR_MAC_1904
    file.active.append(["Kind", "Value"])
    for value, number_format, _ in SHOWN:
        file.active.append(["sample", value])
        file.active.cell(file.active.max_row, 2).number_format = number_format

    lines = lines_of(only_passage(base, "values.xlsx", office.saved(file), "sample"))

    assert lines[2:] == [f"| sample | {shown} |" for _, _, shown in SHOWN]


def test_every_visible_sheet_is_read_however_far_apart_its_cells_are(base):
    file = openpyxl.Workbook()
    file.active["A1"] = "Stock"
    far = file.create_sheet("Far")
    far["A1"], far["XFD1"], far["A1048576"], far["XFD1048576"] = "Item", "Count", "Teapot", 12
    hidden = file.create_sheet("Salaries")
    hidden["A1"], hidden.sheet_state = "Secret", "hidden"

    lines = lines_of(only_passage(base, "sparse.xlsx", office.saved(file), "stock"))

    assert lines == ["Sheet", "Stock", "Far", "| Item | Count |", "| Teapot | 12 |"]


@pytest.mark.parametrize("filtered", [False, True])
def test_hidden_rows_and_columns_stay_out_unless_a_group_or_a_filter_hid_them(base, filtered):
    file = openpyxl.Workbook()
    sheet = file.active
    sheet.title = "R&D"
    for row in (["Item", "Cost", "Price"], ["Teapot", 7, 12], ["Kettle", 8, 20], ["Cup", 1, 3]):
        sheet.append(row)
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[3].hidden = True
    sheet.row_dimensions.group(4, hidden=True)
    if filtered:
        sheet.auto_filter.ref = "A1:C4"
        sheet.auto_filter.add_filter_column(0, ["Teapot"])

    lines = lines_of(only_passage(base, "prices.xlsx", office.saved(file), "teapot"))

    assert lines[1:] == ["| Item | Price |", "| Teapot | 12 |", *["| Kettle | 20 |"] * filtered, "| Cup | 3 |"]


def test_each_table_of_a_sheet_has_its_own_header(base):
    bolts = [[f"Bolt {size}", "A1", size] for size in range(100)]
    towns = [[f"Town {days}", days] for days in range(100)]
    first = [["Stock"], ["Exported:", "Monday"], [], ["Item", "Shelf", "Count"], *bolts, [], ["Teapot", "B9", 12]]
    base.upload("stock.xlsx", office.workbook([*first, [], ["Place", "Days"], *towns, ["Perth", 9]]))

    (teapot,), (perth,) = base.search("teapot"), base.search("perth")

    assert lines_of(teapot["text"])[1] == "| Item | Shelf | Count |"
    assert lines_of(perth["text"])[1] == "| Place | Days |"
