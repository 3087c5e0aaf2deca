# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs in the guest: requests a URL again and again while a command runs, and prints the counts as JSON."""
import json
import subprocess
import sys
import time
import urllib.request

url, script = sys.argv[1:]
answered, failures = 0, []
with subprocess.Popen(["sh", "-ec", script], stdout=sys.stderr) as command:
    while command.poll() is None:
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                body = response.read()
            answered += body == b"welcome\n"
            if body != b"welcome\n":
                failures.append(repr(body))
        except OSError as error:
            failures.append(repr(error))
        time.sleep(0.02)
print(json.dumps({"status": command.returncode, "answered": answered, "failures": failures}))
