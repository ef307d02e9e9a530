"""An HTML page that needs no other file, and may run no script."""

from gtree.viz.canvas import escape

_STYLE = """
body { font: 16px/1.5 sans-serif; color: #1f2328; margin: auto; max-width: 62em; padding: 1em }
figure { margin: 1.5em 0; overflow-x: auto }
figcaption, small { color: #59636e }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #d1d9e0; padding: 0.25em 0.8em; text-align: right }
td { white-space: nowrap }
th:first-child, td:first-child { text-align: left }
"""


def page(title: str, body: str) -> str:
    """Return a whole HTML page. ``title`` is plain text, and ``body`` is HTML."""
    return (
        '<!doctype html>\n<html>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<body>\n{body}</body>\n</html>\n"
    )
