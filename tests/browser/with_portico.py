"""Run a command beside a fresh Portico, which it finds in PORTICO_URL. The books are audited afterwards."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.portico import running_portico

settings = {
    "PORTICO_ADD_FUNDS_URL": "https://billing.example.com/top-up",
    # Every service name leads to the tests' own servers.
    "A2A_CLIENT_HOST": "127.0.0.1",
}
# This tests a console that has been built, without building the binary again.
if console := os.environ.get("PORTICO_CONSOLE_DIR"):
    settings["PORTICO_CONSOLE_DIR"] = console

with tempfile.TemporaryFile("w+") as log, tempfile.TemporaryDirectory(prefix="portico-browser-") as directory:
    # Under root, a coding agent runs as another user, who must reach its workspace.
    Path(directory).chmod(0o711)
    config = Path(directory, "config.yaml")
    config.write_text("{}")
    settings |= {"PORTICO_CONFIG": str(config), "PORTICO_WORKSPACES_DIR": f"{directory}/workspaces"}
    status = 1
    try:
        with running_portico(log, **settings) as portico:
            env = {
                **os.environ,
                "PORTICO_URL": portico.url,
                "PORTICO_ADMIN_TOKEN": portico.platform.token or "",
                "PORTICO_CONFIG": str(config),
            }
            status = subprocess.run(sys.argv[1:], env=env).returncode
    finally:
        if status != 0:
            log.seek(0)
            print("The end of Portico's log:\n", *log.readlines()[-30:], sep="", file=sys.stderr)
sys.exit(status)
