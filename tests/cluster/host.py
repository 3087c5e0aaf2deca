# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands on the host, and waiting."""
import contextlib
import os
import shlex
import socket
import subprocess
import time
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
CLUSTER = os.environ.setdefault("KEELET_CLUSTER", "tests")
AGENT = os.environ.get("KEELET_AGENT") or "keelet"

# Generous, because emulation on a busy host is slow. No test waits this long unless it is failing.
PATIENCE = int(os.environ.get("KEELET_PATIENCE") or 150)


class CommandError(Exception):
    pass


def run(*argv, stdin="", check=True, timeout=PATIENCE, **settings):
    """Returns the standard output. Keywords go into the environment."""
    argv = [str(a) for a in argv]
    result = subprocess.run(argv, input=stdin, text=True, errors="replace", capture_output=True, timeout=timeout,
                            env=os.environ | settings)
    if check and result.returncode != 0:
        raise CommandError(f"{' '.join(argv)}: status {result.returncode}: {result.stdout}{result.stderr}")
    return result.stdout


def succeeds(*argv, **settings):
    try:
        run(*argv, **settings)
    except CommandError:
        return False
    return True


@contextlib.contextmanager
def running(*argv, **options):
    """Yields a process, and kills it afterwards."""
    with subprocess.Popen([str(a) for a in argv], **{"stdin": subprocess.DEVNULL} | options) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def cluster_file(name):
    return Path(cluster("directory").strip(), name)


def cluster(*argv, **settings):
    return run(TOP / "tools/cluster", *argv, timeout=600, **settings)


def use_cluster():
    """Points kubectl at the running control plane."""
    os.environ.update(setting.split("=", 1) for setting in shlex.split(cluster("env"))[1:])


def wait_for(what, probe, patience=PATIENCE):
    """Returns the first true value of probe(). Until then, what it looks for may well be missing."""
    __tracebackhide__ = True
    deadline = time.monotonic() + patience
    while True:
        try:
            last = probe()
            if last:
                return last
        except (LookupError, CommandError) as error:
            last = error
        assert time.monotonic() < deadline, f"timed out waiting for {what}; last saw {last!r}"
        time.sleep(0.5)
