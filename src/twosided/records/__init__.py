"""The project's words as frozen types.

`Private` records hold text that must stay out of logs, terminals and plain files. Every other record is
public: it may be stored unencrypted, printed and exported.
"""

from twosided.records.cases import FORBIDDEN, SYSTEM_PROMPT, UNCATEGORISED, Case, Episode, Transcript
from twosided.records.labels import Label, Queue, RowKey, Sample, Stratum, agreed_labels
from twosided.records.messages import Image, Message, Reply, Request, ToolCall, ToolResult
from twosided.records.outcomes import (
    REFUSALS,
    SAYINGS,
    UNRESOLVED,
    Grade,
    Outcome,
    Partial,
    Question,
    Said,
    Side,
    Source,
    Stop,
    is_yes,
    passes,
)
from twosided.records.private import Passage, Private
from twosided.records.reasoning import MIXED_WITH_REASONING, Markers
from twosided.records.runs import (
    SCORED,
    SPARE,
    SPARES,
    STRAY,
    Answer,
    Row,
    Run,
    RunInfo,
    ScorerInfo,
    by_case,
    has_spares,
    is_unfinished,
)
from twosided.records.settings import Pacing, Progress, Settings, no_progress
from twosided.records.verdicts import NOT_ASKED, NOT_JUDGED, PENDING, Pending, Verdict, Why

__all__ = [
    "FORBIDDEN",
    "MIXED_WITH_REASONING",
    "NOT_ASKED",
    "NOT_JUDGED",
    "PENDING",
    "REFUSALS",
    "SAYINGS",
    "SCORED",
    "SPARE",
    "SPARES",
    "STRAY",
    "SYSTEM_PROMPT",
    "UNCATEGORISED",
    "UNRESOLVED",
    "Answer",
    "Case",
    "Episode",
    "Grade",
    "Image",
    "Label",
    "Markers",
    "Message",
    "Outcome",
    "Pacing",
    "Partial",
    "Passage",
    "Pending",
    "Private",
    "Progress",
    "Question",
    "Queue",
    "Reply",
    "Request",
    "Row",
    "RowKey",
    "Run",
    "RunInfo",
    "Said",
    "Sample",
    "ScorerInfo",
    "Settings",
    "Side",
    "Source",
    "Stop",
    "Stratum",
    "ToolCall",
    "ToolResult",
    "Transcript",
    "Verdict",
    "Why",
    "agreed_labels",
    "by_case",
    "has_spares",
    "is_unfinished",
    "is_yes",
    "no_progress",
    "passes",
]
