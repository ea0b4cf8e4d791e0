"""Write a text, a sheet and a slide in the formats from before 2007, with LibreOffice."""

import subprocess
import tempfile
from pathlib import Path

SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "text", "table", "drawing")
)
LINES = ["<text:p>Crème of quince</text:p>", "<text:p>Груша</text:p>"]
CELLS = "".join(f"<table:table-cell>{line}</table:table-cell>" for line in LINES)
BOX = f"<drawing:frame><drawing:text-box>{''.join(LINES)}</drawing:text-box></drawing:frame>"
RUBY = "<text:ruby-base>東京</text:ruby-base><text:ruby-text>とうきょう</text:ruby-text>"
BODIES = {
    "doc": ("text", "".join(LINES) + f"<text:p>春の<text:ruby>{RUBY}</text:ruby>で</text:p>"),
    "xls": ("spreadsheet", f"<table:table><table:table-row>{CELLS}</table:table-row></table:table>"),
    "ppt": ("presentation", f"<drawing:page>{BOX}</drawing:page>"),
}

with tempfile.TemporaryDirectory() as work:
    for ending, (kind, body) in BODIES.items():
        source = Path(work, f"report.fod{kind[0]}")
        source.write_text(
            f'<?xml version="1.0" encoding="UTF-8"?><office:document {SPACES} '
            f'office:mimetype="application/vnd.oasis.opendocument.{kind}">'
            f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document>"
        )
        subprocess.run(
            ["soffice", "--headless", "--convert-to", ending, "--outdir", Path(__file__).parent, source],
            check=True,
        )
