"""What every command has in common: its tables, and how it stops."""

import subprocess
import sys

import pytest

from roboproctor.cli.output import print_table


def printed(capsys, monkeypatch, columns, *table, **options):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(columns))
    print_table(*table, **options)
    return capsys.readouterr().out.splitlines()


def test_text_is_aligned_left_and_numbers_right_by_their_width_on_screen(capsys, monkeypatch):
    lines = printed(capsys, monkeypatch, 80, ["task", "n"], [["机器人", 100], ["\x1b", 2]])
    assert lines == ["task       n", "─" * 12, "机器人   100", "\\x1b       2"]


def test_a_narrow_terminal_folds_between_words_first(capsys, monkeypatch):
    lines = printed(capsys, monkeypatch, 22, ["id", "stages"], [["one/long/name", "a > b > c"]], left=(0, 1))
    assert lines[2:] == ["one/long/name   a > b", "                > c"]


@pytest.mark.parametrize("columns", [1, 5, 12])
def test_folding_loses_nothing(capsys, monkeypatch, columns):
    lines = printed(capsys, monkeypatch, columns, ["", ""], [["x" * 30, "y\ny y"]])
    assert ("".join(lines).count("x"), "".join(lines).count("y")) == (30, 3)


def test_a_stop_while_the_command_line_is_being_built_shows_no_traceback():
    program = """
import os, signal, typer
from roboproctor import cli
typer.main.get_command = lambda _: os.kill(os.getpid(), signal.SIGTERM) or signal.pause()
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, "")
