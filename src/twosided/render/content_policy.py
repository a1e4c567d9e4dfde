"""The Content-Security-Policy of a page that holds its own style and script, and loads nothing."""

import base64
import hashlib


def content_policy(style: str, script: str | None, *further: str) -> str:
    """Allows exactly these two texts, so that even markup that escaped escaping could do nothing."""
    rules = ["default-src 'none'", "base-uri 'none'", "form-action 'none'", f"style-src {_source(style)}"]
    if script:
        rules.append(f"script-src {_source(script)}")
    return "; ".join([*rules, *further])


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
