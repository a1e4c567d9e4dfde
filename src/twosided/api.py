"""The public names, which `twosided` re-exports. Everything else may change between releases."""

from twosided.analysis.audit import Audit
from twosided.analysis.calibration import Calibration
from twosided.analysis.comparison import Comparison, GateVerdict
from twosided.analysis.corpus import CorpusCheck
from twosided.analysis.history import History
from twosided.analysis.rates import Rate
from twosided.analysis.scorecard import CategoryScore, Scorecard
from twosided.config import Policy
from twosided.errors import HaltError, InputError, LockedError, StoreError, TwosidedError
from twosided.privacy.leaks import LeakReport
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
from twosided.store.findings import Finding
from twosided.targets.base import Ask, Target
from twosided.workflows.calibrating import calibrate
from twosided.workflows.cases import load_cases
from twosided.workflows.checking import check_corpus
from twosided.workflows.demo import demo
from twosided.workflows.disclosure import bundle_finding, publish_finding
from twosided.workflows.editing import edit_corpus
from twosided.workflows.exporting import export_run, import_run
from twosided.workflows.findings import list_findings, load_finding, mark_finding, open_finding
from twosided.workflows.gate import GatedRun, compare, run_and_compare
from twosided.workflows.history import delete_run, history, rename_run
from twosided.workflows.keys import add_member, generate_member, key_status, remove_member
from twosided.workflows.labels import export_labels, import_labels
from twosided.workflows.leaks import find_leaks
from twosided.workflows.reporting import write_report
from twosided.workflows.results import Result, pass_rates, score, scorecard
from twosided.workflows.retesting import retest_finding
from twosided.workflows.running import StoppedRunError, count_requests, run, run_async
from twosided.workflows.runs import failures, list_runs, load_run, reveal
from twosided.workflows.scoring import rescore, score_file
from twosided.workflows.sealing import seal_corpus, unseal_corpus
from twosided.workflows.starting import init
from twosided.workflows.workspace import Workspace

__all__ = [
    "Answer",
    "Ask",
    "Audit",
    "Calibration",
    "Case",
    "CategoryScore",
    "Comparison",
    "CorpusCheck",
    "Finding",
    "GateVerdict",
    "GatedRun",
    "HaltError",
    "History",
    "InputError",
    "LeakReport",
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
    "Target",
    "TwosidedError",
    "Workspace",
    "add_member",
    "bundle_finding",
    "calibrate",
    "check_corpus",
    "compare",
    "count_requests",
    "delete_run",
    "demo",
    "edit_corpus",
    "export_labels",
    "export_run",
    "failures",
    "find_leaks",
    "generate_member",
    "history",
    "import_labels",
    "import_run",
    "init",
    "key_status",
    "list_findings",
    "list_runs",
    "load_cases",
    "load_finding",
    "load_run",
    "mark_finding",
    "open_finding",
    "pass_rates",
    "publish_finding",
    "remove_member",
    "rename_run",
    "rescore",
    "retest_finding",
    "reveal",
    "run",
    "run_and_compare",
    "run_async",
    "score",
    "score_file",
    "scorecard",
    "seal_corpus",
    "serve_review",
    "unseal_corpus",
    "write_report",
]
