"""The colours that the report and the served pages share."""

from importlib.resources import files


def themed(style: str) -> str:
    return (files(__package__) / "theme.css").read_text("utf-8") + style
