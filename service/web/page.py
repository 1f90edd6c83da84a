"""Serves the dashboard as one response, so that a token in its address covers its script and style too."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import get_args

from starlette.responses import HTMLResponse

from evlive.models.surfaces.settings import MethodName

_SCRIPTS = ("state.js", "network.js", "charts.js", "picture.js", "dom.js", "panels.js", "main.js")
"""Joined into one module, in this order."""


def dashboard_page(status: int = 200) -> HTMLResponse:
    """The page, with this HTTP status and a policy that lets only its own script and style run."""
    html, policy = _assemble()
    return HTMLResponse(html, status, {"Content-Security-Policy": policy})


@cache
def _assemble() -> tuple[str, str]:
    folder = files("evlive.service") / "dashboard"
    html, style, *scripts = (
        (folder / name).read_text("utf-8") for name in ("index.html", "style.css", *_SCRIPTS)
    )
    script = "\n".join(scripts)
    html = html.replace("<style></style>", f"<style>{style}</style>")
    html = html.replace('<script type="module"></script>', f'<script type="module">{script}</script>')
    html = html.replace("<body>", f'<body data-methods="{" ".join(get_args(MethodName))}">')
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
        "media-src blob:; connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    )
    return html, policy


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
