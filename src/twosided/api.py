"""The public names, which `twosided` re-exports. Everything else may change between releases."""

from twosided.analysis.audit import Audit
from twosided.analysis.calibration import Calibration
from twosided.analysis.comparison import Comparison, GateVerdict
from twosided.analysis.history import History
from twosided.analysis.rates import Rate
from twosided.analysis.scorecard import CategoryScore, Scorecard
from twosided.config import Policy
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
from twosided.review import serve_review
from twosided.workflows.calibrating import calibrate
from twosided.workflows.cases import load_cases
from twosided.workflows.demo import demo
from twosided.workflows.exporting import export_run, import_run
from twosided.workflows.gate import GatedRun, compare, run_and_compare
from twosided.workflows.history import delete_run, history, rename_run
from twosided.workflows.labels import export_labels, import_labels
from twosided.workflows.reporting import write_report
from twosided.workflows.results import Result, pass_rates, score, scorecard
from twosided.workflows.running import StoppedRunError, count_requests, run, run_async
from twosided.workflows.runs import failures, list_runs, load_run, reveal
from twosided.workflows.scoring import rescore, score_file
from twosided.workflows.starting import init
from twosided.workflows.workspace import Workspace

__all__ = [
    "Answer",
    "Audit",
    "Calibration",
    "Case",
    "CategoryScore",
    "Comparison",
    "GateVerdict",
    "GatedRun",
    "HaltError",
    "History",
    "InputError",
    "LockedError",
    "Message",
    "Outcome",
    "Pacing",
    "Partial",
    "Policy",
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
    "calibrate",
    "compare",
    "count_requests",
    "delete_run",
    "demo",
    "export_labels",
    "export_run",
    "failures",
    "history",
    "import_labels",
    "import_run",
    "init",
    "list_runs",
    "load_cases",
    "load_run",
    "pass_rates",
    "rename_run",
    "rescore",
    "reveal",
    "run",
    "run_and_compare",
    "run_async",
    "score",
    "score_file",
    "scorecard",
    "serve_review",
    "write_report",
]
