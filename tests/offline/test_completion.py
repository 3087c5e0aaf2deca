# SPDX-License-Identifier: GPL-2.0-or-later
"""Completion, by typing into the real shells; and that it and the man page know what --help knows."""
import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "tools/completion"
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source {SCRIPTS}/keelctl"),
    "zsh": (["zsh", "-f", "-i"], f"bindkey -e; fpath=({SCRIPTS} $fpath); autoload compinit; compinit -u -D"),
}
TYPED = {
    "doc": "doctor",
    "doctor --kube": "doctor --kubeconfig",
    "logs --prev": "logs --previous",
    "get runt": "get runtimeclasses",
    "describe po": "describe pods",
    "status -o ": "status -o json",
    "replay 1 --ranking=ku": "replay 1 --ranking=kubelet",
    "check web": "check web.yaml",
    "delete -f web": "delete -f web.yaml",
    "doctor --config=web": "doctor --config=web.yaml",
    "status web": "status web",
}


@pytest.fixture
def build(request):
    return Path(request.config.getoption("build")).resolve()


def output(build, *argv):
    return subprocess.run([build / "keelctl", *argv], check=True, text=True, capture_output=True).stdout


def test_completion_and_the_man_page_follow_the_help(build):
    help_text = output(build, "--help")
    commands = re.findall(r"^  ([a-z-]+) ", help_text.split("Options:")[0], re.M)
    assert "doctor" in commands
    assert [line.split(":")[0] for line in output(build, "__complete", "").splitlines()] == commands

    offered = {option for command in commands for option in output(build, "__complete", command, "-").split()}
    assert set(re.findall(r"--[a-z-]+", help_text)) <= offered

    page = (build / "docs/man/keelctl.1").read_text().replace("\\-", "-")
    assert [command for command in commands if not re.search(rf"^\\fB.*(keelctl |\\fB){command}\b", page, re.M)] == []


def read_until(terminal, pattern):
    seen = ""
    while not (match := re.search(pattern, seen)):
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096).decode()
    return match


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key(build, tmp_path, shell):
    argv, setup = SHELLS[shell]
    (tmp_path / "web.yaml").touch()
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(tmp_path)
        os.execvpe(argv[0], argv, {"PATH": f"{build}:/usr/bin:/bin", "TERM": "xterm", "PS1": "ready> "})
    try:
        read_until(terminal, "ready> ")
        os.write(terminal, f'{setup}; show() {{ shift; echo "[$((6 * 7)) $*]"; }}; show\n'.encode())
        read_until(terminal, r"(?s)\[42 \].*ready> ")
        for typed, expected in TYPED.items():
            # Ctrl-A goes to the start of the line, so that it is shown and not run.
            os.write(terminal, f"keelctl {typed}\t\x01show \n".encode())
            assert read_until(terminal, r"(?s)\[42 (.*?)\].*ready> ").group(1) == expected
    finally:
        os.close(terminal)
        os.waitpid(pid, 0)
