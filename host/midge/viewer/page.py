"""The page as one text that fetches nothing but, when live, its own snapshots."""

import base64
import hashlib
import json
from importlib import resources
from typing import Any


def page(snapshots: list[dict[str, Any]] | None) -> bytes:
    """With None, the page asks its server for snapshots."""
    html, style, script = (
        resources.files("midge.viewer").joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    data = json.dumps(snapshots, separators=(",", ":")).replace("<", "\\u003c")  # so no name can close the script tag
    policy += "; connect-src 'self'" if snapshots is None else ""
    return html.format(policy=policy, style=style, script=script, data=data).encode()
