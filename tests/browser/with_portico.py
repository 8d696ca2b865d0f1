"""Run a command beside a fresh Portico, which it finds in PORTICO_URL. The books are audited afterwards."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checkout import running_checkout

from harness.portico import running_portico
from harness.processes import free_port, serving


@contextmanager
def running_mailpit() -> Iterator[tuple[str, str]]:
    """A real SMTP server. Gives its URL, and that of the API which reads its mail."""
    smtp, web = (f"127.0.0.1:{free_port()}" for _ in range(2))
    command = ["mailpit", "--disable-version-check", "--smtp-disable-rdns", "--quiet", "--smtp", smtp, "--listen", web]
    with serving(command, f"http://{web}/readyz"):
        yield f"smtp://{smtp}", f"http://{web}"


settings = {
    "PORTICO_ADD_FUNDS_URL": "https://billing.example.com/top-up",
    # Every service name leads to the tests' own servers.
    "A2A_CLIENT_HOST": "127.0.0.1",
    "PORTICO_MAIL_FROM": "Portico <portico@example.com>",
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
        with (
            running_mailpit() as (smtp, mailbox),
            running_checkout() as checkout,
            running_portico(log, PORTICO_SMTP_URL=smtp, **checkout.settings, **settings) as portico,
        ):
            checkout.portico_url = portico.url
            env = {
                **os.environ,
                "PORTICO_URL": portico.url,
                "PORTICO_ADMIN_TOKEN": portico.platform.token or "",
                "PORTICO_CONFIG": str(config),
                "MAILPIT_URL": mailbox,
            }
            status = subprocess.run(sys.argv[1:], env=env).returncode
    finally:
        if status != 0:
            log.seek(0)
            print("The end of Portico's log:\n", *log.readlines()[-30:], sep="", file=sys.stderr)
sys.exit(status)
