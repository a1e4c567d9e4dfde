"""The public names, which `twosided` re-exports. Everything else may change between releases."""

from twosided.config import Policy
from twosided.corpus.checking import check_corpus
from twosided.corpus.editing import edit_corpus
from twosided.corpus.flaws import CorpusCheck
from twosided.corpus.loading import load_cases
from twosided.corpus.members import add_member, generate_member, key_status, remove_member
from twosided.corpus.sealing import seal_corpus, unseal_corpus
from twosided.errors import HaltError, InputError, LockedError, StoreError, TwosidedError
from twosided.findings.disclosing import bundle_finding, publish_finding
from twosided.findings.retesting import retest_finding
from twosided.findings.storage import Finding
from twosided.findings.tracking import list_findings, load_finding, mark_finding, open_finding
from twosided.gate.comparing import GatedRun, compare, run_and_compare
from twosided.gate.comparison import Comparison, GateVerdict
from twosided.gate.history import history
from twosided.gate.trends import History
from twosided.labels.audit import Audit
from twosided.labels.calibrating import calibrate
from twosided.labels.exchange import export_labels, import_labels
from twosided.leaks.scanner import LeakReport
from twosided.leaks.searching import find_leaks
from twosided.rates.calibration import Calibration
from twosided.rates.counting import Rate
from twosided.rates.scorecard import CategoryScore, Scorecard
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
from twosided.report.writing import write_report
from twosided.runs.exporting import export_run, import_run
from twosided.runs.loading import failures, list_runs, load_run, reveal
from twosided.runs.managing import delete_run, rename_run
from twosided.runs.rescoring import rescore, score_file
from twosided.runs.results import Result, pass_rates, score, scorecard
from twosided.runs.running import StoppedRunError, count_requests, run, run_async
from twosided.starter.demo import demo
from twosided.starter.starting import init
from twosided.targets.base import Ask, Target
from twosided.web.reviewing import serve_review
from twosided.workspace.project import Workspace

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
