"""Files as people save them give their passage, and one that cannot be read is refused with the cause."""

import io
import json
import zipfile

import pytest

from harness.management import ApiError
from support import office
from support.pdfs import EMBEDDED_FONT, encrypted, pdf, scanned

QUESTION = "When does the cafe close?"
FACT = "The café closes at six, and a crème brûlée costs €4."
TEXT = f"Staff handbook\n\nVisitors sign in at the desk.\n\n{FACT}\n"
MARKDOWN = f"---\ntitle: Handbook\n---\n# Food\n\n- {FACT}\n- See [the menu](menu.md).\n"
HTML = f"""<!DOCTYPE html><html><head><title>Handbook</title><style>.banner {{ color: teal }}</style></head>
<body><script>trackVisitor("<p>");</script><!-- unpublished --><h1>Food</h1><p>{FACT}<p>Enjoy.</body></html>"""
CSV = f'Place,Notes\nLobby,Visitors sign in\nGround floor,"{FACT}"\n'
PDF = pdf("Visitors sign in at the desk.", FACT)

SAVED_AS = {
    "utf-8": lambda text: text.encode(),
    "utf-8-bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: f"\ufeff{text}".replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "windows-1252-crlf": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}
TEXTS = {"notes.txt": TEXT, "notes.md": MARKDOWN, "notes.html": HTML, "notes.csv": CSV}
READABLE = {
    **{f"{way}-{name}": save(text) for name, text in TEXTS.items() for way, save in SAVED_AS.items()},
    "entities.htm": b"<p>The <b>caf&eacute;</b> closes at\n six, and a cr&#232;me br&ucirc;l&#xe9;e costs &euro;4.",
    "windows.html": f'<meta charset="windows-1252"><p>{FACT}'.encode("cp1252"),
    "table.html": f"<table><tr><td>Ground floor<td>{FACT}</table>".encode(),
    "NO-EXTENSION": TEXT.encode(),
    "Übersicht 2026.TXT": TEXT.encode(),
    "stale-charset.html": f'<meta charset="iso-8859-15"><p>{FACT}'.encode(),
    "latin-9.txt": TEXT.encode("iso8859_15"),
    "latin-9.csv": CSV.encode("iso8859_15"),
    "declared.html": f'<meta charset="macintosh"><p>{FACT}'.encode("mac_roman"),
    "http-equiv.html": f'<meta http-equiv=Content-Type content="text/html; charset=mac"><p>{FACT}'.encode("mac_roman"),
    "letter.docx": office.document([[FACT]]),
    "sheet.xlsx": office.workbook([[FACT]]),
    "talk.pptx": office.slides([[FACT]]),
    "two-pages.pdf": PDF,
    "embedded-font.pdf": pdf(FACT, font=EMBEDDED_FONT),
    "really-a-pdf.txt": PDF,
    **{f"owner-password-{cipher}.pdf": encrypted(PDF, cipher) for cipher in ("RC4-128", "AES-128", "AES-256")},
}


def zipped(padding_mib=0):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("notes.xml", FACT)
        with archive.open("padding.xml", "w") as padding:
            padding.writelines([b" " * (1 << 20)] * padding_mib)
    return output.getvalue()


# How a file starts in Office's old formats, and in the new ones when it has a password.
OLD_OFFICE_FILE = bytes.fromhex("d0cf11e0a1b11ae1").ljust(512, b"\0")
UNREADABLE = {
    "empty.txt": (b"", "empty"),
    "blank.csv": (b"\xef\xbb\xbf;;\r\n;;\r\n", "no text"),
    "only-a-script.html": (b"<script>render()</script><div id=app></div>", "no text"),
    "binary.txt": (zipped(), "not text"),
    "utf-16-without-a-mark.txt": (TEXT.encode("utf-16-le"), "save it again as UTF-8"),
    "scanned.pdf": (scanned(), "OCR"),
    "cut-short.pdf": (PDF[: len(PDF) // 2], "damaged"),
    "login-page.pdf": (b"<html>Please log in.</html>", "damaged"),
    "locked-rc4.pdf": (encrypted(PDF, "RC4-128", "secret"), "password"),
    "locked-aes.pdf": (encrypted(PDF, "AES-256", "secret"), "password"),
    "letter.odt": (zipped(), "not supported"),
    "letter.doc": (OLD_OFFICE_FILE, "save it as .docx"),
    "prices.XLS": (OLD_OFFICE_FILE, "save it as .xlsx"),
    "talk.ppt": (OLD_OFFICE_FILE, "save it as .pptx"),
    **{f"locked.{kind}": (OLD_OFFICE_FILE, "no password") for kind in ("docx", "xlsx", "pptx")},
    **{f"not-office.{kind}": (zipped(), "damaged") for kind in ("docx", "xlsx", "pptx")},
    "cut-short.docx": (READABLE["letter.docx"][:5000], "damaged"),
    "bomb.xlsx": (zipped(padding_mib=257), "256 MiB"),
    "vast-merged-cells.html": (
        f"<table><tr>{'<td>a' * 1000}{f'<tr><td>b<td colspan=999>{FACT * 40}' * 40}".encode(),
        "32 MiB",
    ),
}


def refusal(base, name, content):
    with pytest.raises(ApiError) as refused:
        base.upload(name, content)
    assert (base.documents(), base.chunks()) == ([], 0)
    return refused.value.status, json.loads(refused.value.body)


@pytest.mark.parametrize("name", READABLE)
def test_a_file_gives_its_passage(base, name):
    document = base.upload(name, READABLE[name])

    (passage,) = base.search(QUESTION)

    assert (passage["document_id"], passage["document"]) == (document["id"], name)
    assert document["unread_pages"] == []
    assert FACT in passage["text"]
    assert not {"\ufeff", "\r"} & set(passage["text"])


def test_only_what_a_browser_shows_of_html_is_kept(base):
    base.upload("page.html", HTML.encode())

    (passage,) = base.search(QUESTION)

    assert passage["text"].split() == f"Food {FACT} Enjoy.".split()


def test_a_word_with_a_ligature_is_found_by_its_letters(base):
    base.upload("typeset.pdf", pdf("Ask for a certi\ufb01cate.", font=EMBEDDED_FONT))

    assert [passage["document"] for passage in base.search("certificates")] == ["typeset.pdf"]


def test_the_last_word_of_a_page_does_not_run_into_the_next(base):
    base.upload("pages.pdf", pdf("Bring an umbrella", "Lockers are free"))

    assert [len(base.search(word)) for word in ("umbrella", "lockers")] == [1, 1]


@pytest.mark.parametrize(
    ("separator", "above"),
    [
        (",", ""),
        (";", "sep=;\r\n"),
        ("\t", ""),
        (";", "Price list;;\r\n;;\r\n"),
        (",", "Price list\r\nExported on Monday, March 2, by Ann, Sales\r\n\r\n"),
        (",", "Exported:,2026-03-02,\r\n"),
    ],
    ids=["commas", "semicolons", "tabs", "title-row", "title-with-commas", "date-row"],
)
def test_a_row_deep_in_a_table_comes_whole_and_under_its_header(base, separator, above):
    header, wanted = separator.join(["Item", "Shelf", "Price"]), separator.join(["Theodolite", "B9", "949.00"])
    rows = [separator.join([f"Bolt M{size}", "A1", "0.10"]) for size in range(300)]
    base.upload(
        "prices.csv",
        (above + "\r\n".join([header, *rows[:200], wanted, *rows[200:]])).encode(),
        "application/vnd.ms-excel",
    )

    (passage,) = base.search("Where is the theodolite?")

    assert {header, wanted} <= set(passage["text"].splitlines())
    assert rows[0] not in passage["text"]


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_is_refused_with_the_cause_and_leaves_nothing(base, name):
    content, cause = UNREADABLE[name]

    status, problem = refusal(base, name, content)

    assert (status, problem["code"]) == (400, "unreadable_file")
    assert cause in problem["detail"]


def test_the_size_limit_is_20_mib(base):
    status, problem = refusal(base, "large.txt", b"a" * ((20 << 20) + 1))

    assert status == 413
    assert "20 MiB" in problem["detail"]
