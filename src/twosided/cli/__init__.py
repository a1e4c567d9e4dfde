"""The command line: one file for each command, which parses, makes one call and prints.

Commands import what they use when they run, so that `--help` loads nothing but Click.
"""
