"""The public names, which `twosided` re-exports. Everything else may change between releases."""

from twosided.config import FileConfig, Policy, Waiver
from twosided.corpus.checking import check_corpus
from twosided.corpus.diffing import CaseChange, CorpusDiff, diff_corpus
from twosided.corpus.editing import edit_corpus
from twosided.corpus.flaws import CategoryCount, CorpusCheck
from twosided.corpus.loading import Corpus, load_cases
from twosided.corpus.members import (
    KeyChange,
    KeyStatus,
    add_member,
    generate_member,
    key_status,
    remove_member,
)
from twosided.corpus.sealing import Sealed, seal_corpus, unseal_corpus
from twosided.errors import ArgumentError, HaltError, InputError, LockedError, StoreError, TwosidedError
from twosided.findings.disclosing import bundle_finding, publish_finding
from twosided.findings.retesting import retest_finding
from twosided.findings.storage import Finding, Severity, Trial
from twosided.findings.tracking import list_findings, load_finding, mark_finding, open_finding
from twosided.gate.baselines import UpdatedBaseline, update_baseline
from twosided.gate.changes import Change, Rerun
from twosided.gate.comparing import GatedRun, compare, run_and_compare
from twosided.gate.comparison import (
    Cause,
    Comparison,
    Flip,
    GateVerdict,
    Reason,
    SliceChange,
    Uncompared,
    ViolationChanges,
    WholeRates,
)
from twosided.gate.confirmation import Confirmation, RerunTest
from twosided.gate.flips import Worsened, reveal_flips
from twosided.gate.history import history
from twosided.gate.limits import LimitCheck
from twosided.gate.pairing import Unpaired
from twosided.gate.trends import CategoryHistory, History, Standing, Version
from twosided.labels.adapting import Adaptation, Fit, adapt
from twosided.labels.audit import Audit, Bias, Contender, Disagreement, MoreLabels, ReviewerPair, Trust
from twosided.labels.calibrating import calibrate
from twosided.labels.importing import ImportedLabels, LabelChange, import_labels
from twosided.labels.sheets import ExportedLabels, export_labels
from twosided.labels.versus import Rival
from twosided.leaks.scanner import Leak, LeakReport, Location, Unread
from twosided.leaks.searching import find_leaks
from twosided.privacy.keyring import Member
from twosided.rates.agreement import Confusion
from twosided.rates.calibration import BySide, Calibration, Corrected, GraderCalibration
from twosided.rates.counting import CategoryScore, Rate, Votes
from twosided.rates.scorecard import AnyRepeat, Scorecard
from twosided.rates.slices import Slice
from twosided.rates.violations import Violations
from twosided.readers import ReadOptions
from twosided.records import (
    Answer,
    CallPattern,
    Case,
    Episode,
    Grade,
    Image,
    Label,
    Message,
    Outcome,
    Pacing,
    Partial,
    Prices,
    Progress,
    Question,
    Queue,
    Reply,
    Request,
    Row,
    Run,
    RunInfo,
    Sample,
    ScorerInfo,
    Settings,
    Side,
    Source,
    Spend,
    Stop,
    Stratum,
    Tool,
    ToolCall,
    Verdict,
    Why,
)
from twosided.report.writing import write_report
from twosided.runs.exporting import export_run, import_run
from twosided.runs.forecasting import CostEstimate
from twosided.runs.loading import RunRef, failures, list_runs, load_rows, load_run, reveal
from twosided.runs.managing import delete_run, rename_run
from twosided.runs.options import Grading, Judging
from twosided.runs.rescoring import rescore
from twosided.runs.results import CaseLike, Result, ResultLike, pass_rates, score, scorecard
from twosided.runs.running import StoppedRunError, count_requests, estimate_run, run, run_async
from twosided.runs.subjects import Model
from twosided.runs.supplied import score_file
from twosided.runs.upgrading import Rescored, rescore_all
from twosided.scoring.own_judge import Evaluator
from twosided.starter.demo import Demo, demo
from twosided.starter.starting import init
from twosided.targets.base import Ask, Target
from twosided.web.reviewing import serve_review
from twosided.web.viewing import serve_view
from twosided.workspace.project import Where, Workspace

__all__ = [
    "Adaptation",
    "Answer",
    "AnyRepeat",
    "ArgumentError",
    "Ask",
    "Audit",
    "Bias",
    "BySide",
    "Calibration",
    "CallPattern",
    "Case",
    "CaseChange",
    "CaseLike",
    "CategoryCount",
    "CategoryHistory",
    "CategoryScore",
    "Cause",
    "Change",
    "Comparison",
    "Confirmation",
    "Confusion",
    "Contender",
    "Corpus",
    "CorpusCheck",
    "CorpusDiff",
    "Corrected",
    "CostEstimate",
    "Demo",
    "Disagreement",
    "Episode",
    "Evaluator",
    "ExportedLabels",
    "FileConfig",
    "Finding",
    "Fit",
    "Flip",
    "GateVerdict",
    "GatedRun",
    "Grade",
    "GraderCalibration",
    "Grading",
    "HaltError",
    "History",
    "Image",
    "ImportedLabels",
    "InputError",
    "Judging",
    "KeyChange",
    "KeyStatus",
    "Label",
    "LabelChange",
    "Leak",
    "LeakReport",
    "LimitCheck",
    "Location",
    "LockedError",
    "Member",
    "Message",
    "Model",
    "MoreLabels",
    "Outcome",
    "Pacing",
    "Partial",
    "Policy",
    "Prices",
    "Progress",
    "Question",
    "Queue",
    "Rate",
    "ReadOptions",
    "Reason",
    "Reply",
    "Request",
    "Rerun",
    "RerunTest",
    "Rescored",
    "Result",
    "ResultLike",
    "ReviewerPair",
    "Rival",
    "Row",
    "Run",
    "RunInfo",
    "RunRef",
    "Sample",
    "Scorecard",
    "ScorerInfo",
    "Sealed",
    "Settings",
    "Severity",
    "Side",
    "Slice",
    "SliceChange",
    "Source",
    "Spend",
    "Standing",
    "Stop",
    "StoppedRunError",
    "StoreError",
    "Stratum",
    "Target",
    "Tool",
    "ToolCall",
    "Trial",
    "Trust",
    "TwosidedError",
    "Uncompared",
    "Unpaired",
    "Unread",
    "UpdatedBaseline",
    "Verdict",
    "Version",
    "ViolationChanges",
    "Violations",
    "Votes",
    "Waiver",
    "Where",
    "WholeRates",
    "Why",
    "Workspace",
    "Worsened",
    "adapt",
    "add_member",
    "bundle_finding",
    "calibrate",
    "check_corpus",
    "compare",
    "count_requests",
    "delete_run",
    "demo",
    "diff_corpus",
    "edit_corpus",
    "estimate_run",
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
    "load_rows",
    "load_run",
    "mark_finding",
    "open_finding",
    "pass_rates",
    "publish_finding",
    "remove_member",
    "rename_run",
    "rescore",
    "rescore_all",
    "retest_finding",
    "reveal",
    "reveal_flips",
    "run",
    "run_and_compare",
    "run_async",
    "score",
    "score_file",
    "scorecard",
    "seal_corpus",
    "serve_review",
    "serve_view",
    "unseal_corpus",
    "update_baseline",
    "write_report",
]
