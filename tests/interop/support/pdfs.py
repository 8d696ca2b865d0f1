"""PDFs as two widely used libraries write them, and some written object by object."""

from io import BytesIO

from PIL import Image
from pypdf import PdfWriter
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

EMBEDDED_FONT = "Vera"
pdfmetrics.registerFont(TTFont(EMBEDDED_FONT, "Vera.ttf"))


def pdf(*pages, font="Helvetica"):
    canvas = Canvas(None)
    for page in pages:
        text = canvas.beginText(50, 750)
        text.setFont(font, 10)
        text.textLines(page)
        canvas.drawText(text)
        canvas.showPage()
    return canvas.getpdfdata()


def scanned():
    canvas = Canvas(None)
    canvas.drawImage(ImageReader(Image.linear_gradient("L")), 50, 400)
    return canvas.getpdfdata()


def report(rows, *style):
    """A table under a heading, over as many pages as it takes."""
    output, styles = BytesIO(), getSampleStyleSheet()
    parts = [Paragraph("Prices", styles["Heading1"]), Table(rows, style=style)]
    SimpleDocTemplate(output).build(parts)
    return output.getvalue()


def stream(data, entries=""):
    return f"<</Length {len(data)}{entries}>>\nstream\n{data}\nendstream"


def showing(operators):
    return stream(f"BT /F 10 Tf 50 700 Td {operators} ET")


def by_hand(*contents, font="<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"):
    """A page for each content stream, with `font` as /F. A page whose content is None is listed but missing."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(contents)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(contents)}/Kids[{kids}]>>", font]
    for content in contents:
        page = f"/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects) + 2} 0 R/Resources<</Font<</F 3 0 R>>>>"
        objects += [f"<</Type/Page{page}>>", content] if content else ["null", "null"]
    text, table = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{text}{table}trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF".encode()


def composite_font(cmap, collection):
    """One that is not embedded, and has no map to Unicode."""
    descriptor = "<</Type/FontDescriptor/FontName/Song/Flags 6>>"
    system = f"<</Registry(Adobe)/Ordering({collection})/Supplement 2>>"
    glyphs = f"<</Type/Font/Subtype/CIDFontType0/BaseFont/Song/CIDSystemInfo{system}/FontDescriptor{descriptor}>>"
    return f"<</Type/Font/Subtype/Type0/BaseFont/Song/Encoding/{cmap}/DescendantFonts[{glyphs}]>>"


def encrypted(document, algorithm, user_password=""):
    """With no user password it opens without asking, as a PDF that only forbids editing does."""
    writer, output = PdfWriter(clone_from=BytesIO(document)), BytesIO()
    writer.encrypt(user_password, owner_password="the owner's", algorithm=algorithm)
    writer.write(output)
    return output.getvalue()
