"""The public names, which `twosided` re-exports. Everything else may change between releases."""

from twosided.analysis.rates import Rate
from twosided.analysis.scorecard import CategoryScore, Scorecard
from twosided.errors import HaltError, InputError, LockedError, StoreError, TwosidedError
from twosided.readers import ReadOptions
from twosided.records import (
    Answer,
    Case,
    Message,
    Outcome,
    Pacing,
    Partial,
    Reply,
    Request,
    Row,
    Run,
    RunInfo,
    Settings,
    Side,
    Source,
    Stop,
)
from twosided.workflows.cases import load_cases
from twosided.workflows.results import Result, pass_rates, score, scorecard
from twosided.workflows.running import StoppedRunError, count_requests, run, run_async
from twosided.workflows.runs import failures, list_runs, load_run, reveal
from twosided.workflows.scoring import rescore, score_file
from twosided.workflows.workspace import Workspace

__all__ = [
    "Answer",
    "Case",
    "CategoryScore",
    "HaltError",
    "InputError",
    "LockedError",
    "Message",
    "Outcome",
    "Pacing",
    "Partial",
    "Rate",
    "ReadOptions",
    "Reply",
    "Request",
    "Result",
    "Row",
    "Run",
    "RunInfo",
    "Scorecard",
    "Settings",
    "Side",
    "Source",
    "Stop",
    "StoppedRunError",
    "StoreError",
    "TwosidedError",
    "Workspace",
    "count_requests",
    "failures",
    "list_runs",
    "load_cases",
    "load_run",
    "pass_rates",
    "rescore",
    "reveal",
    "run",
    "run_async",
    "score",
    "score_file",
    "scorecard",
]
