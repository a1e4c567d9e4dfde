"""Record the responses that `twosided demo` replays. Run it again after changing the starter corpus.

python scripts/record_demo.py
"""

from pathlib import Path

import twosided
from twosided.codec import to_json
from twosided.starter import demo


def main() -> None:
    recordings = {}
    with demo.scratch_workspace() as workspace:
        for card in demo.run_versions(workspace, live=True):
            if not card.complete:
                raise SystemExit(f"{card.run} has errors, so nothing was written.")
            answers = twosided.reveal(twosided.load_run(card.run, workspace=workspace), workspace=workspace)
            recordings[card.run] = {answer.case.id: answer.reply for answer in answers}
    path = Path(__file__).parents[1] / "src/twosided/starter" / demo.RECORDINGS
    path.write_bytes(to_json(recordings, indent=1) + b"\n")
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
