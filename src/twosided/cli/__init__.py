"""The command line: a file a command, which parses, calls one workflow and renders.

Commands import what they use when they run, so that `--help` loads nothing but Click.
"""
