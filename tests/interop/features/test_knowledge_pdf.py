"""A sound PDF is read whatever its fonts, and the pages that cannot be read are named."""

from io import BytesIO

import pytest
from PIL import Image
from pypdf import PdfWriter
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from support.passages import lines_of, only_passage
from support.pdfs import by_hand, composite_font, showing, stream

TEXTS = {
    "GB1": "十九天内可以退款",
    "CNS1": "十九天內可以退款",
    "Japan1": "返金は十九日以内です",
    "Korea1": "환불은 십구일 이내",
}


@pytest.mark.parametrize(
    ("cmap", "collection", "codec"),
    [
        ("UniGB-UCS2-H", "GB1", "utf-16-be"),
        ("UniGB-UTF16-V", "GB1", "utf-16-be"),
        ("GB-EUC-H", "GB1", "gb2312"),
        ("GBK2K-H", "GB1", "gb18030"),
        ("ETenms-B5-H", "CNS1", "big5"),
        ("90ms-RKSJ-V", "Japan1", "cp932"),
        ("EUC-H", "Japan1", "euc_jp"),
        ("KSCms-UHC-H", "Korea1", "cp949"),
    ],
)
def test_a_font_with_a_predefined_cmap_is_read(base, cmap, collection, codec):
    text = TEXTS[collection]
    content = by_hand(showing(f"<{text.encode(codec).hex()}> Tj"), font=composite_font(cmap, collection))

    assert only_passage(base, "terms.pdf", content, text) == text


WIDTHS = f"/FirstChar 0/LastChar 255/Widths[{'500 ' * 256}]"
TEX_FONTS = {
    "outlines": f"<</Type/Font/Subtype/Type1/BaseFont/CMR10{WIDTHS}/Encoding<</Differences[12/fi 14/ffi]>>>>",
    "bitmaps": f"""<</Type/Font/Subtype/Type3/FontMatrix[.001 0 0 .001 0 0]/FontBBox[0 0 500 700]{WIDTHS}/CharProcs<<>>
        /Encoding<</Differences[0{"".join(f"/a{code}" for code in range(128))}]>>>>""",
}


@pytest.mark.parametrize("font", TEX_FONTS)
def test_texs_ligatures_gaps_and_broken_words_are_read_as_words(base, font):
    content = by_hand(
        showing(r"[(The)-333(o\016ce)-333(cer-)] TJ 0 -12 Td [(ti\014es)-333(it)] TJ"), font=TEX_FONTS[font]
    )

    assert only_passage(base, "paper.pdf", content, "certifies") == "The office certifies it"


@pytest.mark.parametrize(
    ("operators", "text"),
    [
        (r"[(caf\302) 444 (e)] TJ", "café"),
        ("2 Tc (Spaced title) Tj", "Spaced title"),
        ("(Bold) Tj 0.3 0 Td (Bold) Tj", "Bold"),
        ("3 Tr (Recognized text) Tj", "Recognized text"),
        ("0 1 -1 0 99 99 Tm (Turned text) Tj", "Turned text"),
        ("(Total 10) Tj /F 7 Tf 4 Ts (6) Tj", "Total 10^6"),
        ("(Long odds, long-) Tj 0 -12 Td (term) Tj", "Long odds, long-term"),
        ("/Span <</ActualText (Acme)>> BDC (*) Tj EMC", "Acme"),
    ],
)
def test_typeset_text_is_read_as_it_looks(base, operators, text):
    assert only_passage(base, "typeset.pdf", by_hand(showing(operators)), text) == text


def test_hebrew_is_put_in_reading_order(base):
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[97/uni05D9/uni05D5/uni05DD]>>>>"
    day = "\u05d9\u05d5\u05dd"

    assert only_passage(base, "hebrew.pdf", by_hand(showing("(19 cba) Tj"), font=font), day) == f"{day} 19"


def test_columns_are_read_one_after_the_other(base):
    left, right = ([f"{side} line {number}" for number in range(12)] for side in ("Left", "Right"))
    columns = ("".join(f"({line}) ' " for line in column) for column in (left, right))

    content = by_hand(showing("12 TL " + "250 144 Td ".join(columns)))

    assert lines_of(only_passage(base, "columns.pdf", content, "line")) == left + right


def test_a_forms_values_are_read_beside_their_labels(base):
    canvas = Canvas(None)
    for y, label in [(700, "Applicant"), (650, "Agreed"), (600, "Country"), (550, "Size"), (500, "PIN")]:
        canvas.drawString(50, y, label)
    form = canvas.acroForm
    form.textfield(name="name", x=150, y=695, height=20)
    form.checkbox(name="box1", tooltip="terms", checked=True, x=150, y=645)
    form.choice(name="country", value="nz", options=[("Peru", "pe"), ("New Zealand", "nz")], x=150, y=595, height=20)
    form.radio(name="size", value="small", selected=False, x=150, y=545)
    form.radio(name="size", value="large", selected=True, x=200, y=545)
    form.textfield(name="pin", value="4711", fieldFlags="password", x=150, y=495, height=20)
    canvas.showPage()
    writer, output = PdfWriter(clone_from=BytesIO(canvas.getpdfdata())), BytesIO()
    writer.update_page_form_field_values(writer.pages[0], {"name": "Zoë, €5"})
    writer.write(output)

    assert lines_of(only_passage(base, "form.pdf", output.getvalue(), "applicant")) == [
        "Applicant [name: Zoë, €5]",
        "Agreed [terms: checked]",
        "Country [country: New Zealand]",
        "Size [size: large]",
        "PIN",
    ]


@pytest.mark.parametrize(
    "bad",
    [
        None,
        "null",
        stream("not what the filter says it is, by any means", "/Filter/FlateDecode"),
        stream("#!? " * 20),
        showing("<010203> Tj"),
    ],
    ids=["lost-page", "lost-content", "corrupt-stream", "nonsense", "unknown-glyphs"],
)
def test_a_bad_page_is_named_and_the_others_are_read(base, bad):
    document = base.upload("torn.pdf", by_hand(showing("(Umbrellas) Tj"), bad, showing("(Lockers) Tj")))

    assert document["unread_pages"] == [2]
    assert base.documents() == [document]
    assert [len(base.search(word)) for word in ("umbrellas", "lockers")] == [1, 1]


def test_scanned_pages_are_named_but_blank_and_illustrated_ones_are_not(base):
    canvas = Canvas(None)
    for has_image, text_height in [(False, 700), (True, None), (False, None), (True, 20), (True, 500)]:
        if has_image:
            canvas.drawImage(ImageReader(Image.linear_gradient("L")), 0, 0, 595, 842)
        if text_height:
            canvas.drawString(50, text_height, "Some words")
        canvas.showPage()

    assert base.upload("mixed.pdf", canvas.getpdfdata())["unread_pages"] == [2, 4]
