"""The HTML and the style sheet around the report's sections. The page fetches and runs nothing."""

import html
from collections.abc import Mapping, Sequence

from logitlab.report.document import Element, as_html

_STYLE = """
body { margin: 0 auto; padding: 1.5rem 1rem 3rem; max-width: 62rem; color: #1c1c1c;
  background: #fff; font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; line-height: 1.2; margin: 0 }
h2 { font-size: 1.2rem; margin: 2.2rem 0 .6rem; border-bottom: 1px solid #ddd; break-after: avoid }
p { margin: .6rem 0 }
small, figcaption, header p { color: #555 }
small, figcaption { font-size: .85rem }
pre { background: #f4f6f8; padding: .7rem 1rem; white-space: pre-wrap; font-size: .85rem }
#verdict p:first-child { font-size: 1.2rem; font-weight: 600 }
#cautions > div { border-left: 4px solid #d55e00; background: #fdf3ec; padding: .2rem 1rem }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(8.5rem, 1fr)); gap: .7rem;
  margin: 1rem 0 }
.tiles div { background: #eef4f9; border-radius: .4rem; padding: .6rem .9rem; break-inside: avoid }
.tiles strong { display: block; font-size: 1.7rem; line-height: 1.3; color: #005a8e }
.grid { display: flex; flex-wrap: wrap; justify-content: center; align-items: center;
  margin: 0 -.6rem }
.grid > div { box-sizing: border-box; width: 50%; padding: .4rem .6rem; break-inside: avoid }
.across-3 > div { width: 33.3% }
figure { margin: .4rem 0; text-align: center; break-inside: avoid }
img { max-width: 100% }
table { border-collapse: collapse; width: 100%; margin: .6rem 0; font-size: .9rem;
  font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; text-align: right; border-bottom: 1px solid #eee;
  overflow-wrap: normal; vertical-align: top }
th { border-color: #999; vertical-align: bottom }
td { white-space: nowrap }
td[style] { white-space: normal; overflow-wrap: break-word; max-width: 20rem }
tr { break-inside: avoid }
.bar { width: 35%; vertical-align: middle }
.bar div { height: .8rem; background: #0072b2 }
@media screen and (max-width: 46rem) {
  .grid > div { width: 100% }
  th, td { padding: .2rem .3rem }
  table, .tiles small { font-size: .74rem }
  .tiles div { padding: .5rem }
  td[style] { max-width: 9rem }
  .bar { width: 15% }
}
@media print {
  html { font-size: 12px; print-color-adjust: exact }
  body { font-size: 1rem; padding: 0; max-width: none }
  .grid { margin: 0 }
  td { white-space: normal }
}
"""


def around(title: str, subtitle: str, sections: Mapping[str, Sequence[Element]]) -> str:
    """A section with nothing in it is left out."""
    heading = html.escape(title)
    body = "".join(
        f'<section id="{name.lower().replace(" ", "-")}"><h2>{name}</h2>\n'
        f"{as_html(elements)}</section>\n"
        for name, elements in sections.items()
        if elements
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n"
        f'<link rel="icon" href="data:,"><title>{heading}</title><style>{_STYLE}</style></head>\n'
        f"<body><header><h1>{heading}</h1>{as_html([subtitle])}</header>\n"
        f"<main>{body}</main></body></html>\n"
    )
