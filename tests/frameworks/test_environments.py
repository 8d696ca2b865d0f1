"""A framework's script runs in its own environment, behind the guard."""

from environments import run_script

# It raises the audit event by hand, so nothing is looked up even if the guard is missing.
SCRIPT = """
import importlib.util, sys
print([name for name in ("fasta2a", "crewai", "pytest") if importlib.util.find_spec(name)])
try:
    sys.audit("socket.getaddrinfo", "elsewhere.invalid", 443, 0, 0, 0)
except OSError:
    print("refused")
"""


def test_a_script_sees_only_its_own_framework_and_only_loopback(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    assert run_script("fasta2a", script).splitlines() == ["['fasta2a']", "refused"]
