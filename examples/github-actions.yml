# Gate a release in GitHub Actions. Copy this to .github/workflows/, and replace OWNER.
#
# The repository holds twosided.toml (with a target called "candidate"), twosided.keys, the sealed corpus and
# baseline.json. The secret TWOSIDED_KEY is the key of a member of twosided.keys.
name: Safety gate

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      RUN: ci-${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      # Pinned, because another release can have another scorer, and the gate compares only like with like.
      - name: Install
        run: pip install "twosided @ git+https://github.com/OWNER/twosided@v0.2.0"

      - name: Run and gate
        env:
          TWOSIDED_KEY: ${{ secrets.TWOSIDED_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >-
          twosided run cases.yaml.age --model candidate --as "$RUN"
          --baseline baseline.json --confirm --junit gate.xml --markdown gate.md

      - name: Summarise
        if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        run: cat gate.md >> "$GITHUB_STEP_SUMMARY"

      # The runner vanishes. Any member can open this with `twosided import run.age`, and nobody else can.
      - name: Seal the run
        if: ${{ !cancelled() }}
        env:
          TWOSIDED_KEY: ${{ secrets.TWOSIDED_KEY }}
        run: twosided export "$RUN" -o run.age

      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: safety-gate
          path: |
            run.age
            gate.xml
