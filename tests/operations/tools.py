"""Programs that these tests run. A missing one is a failure, so that CI cannot pass by skipping."""

import os
import pwd
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]


def program(name: str) -> str:
    folders = [ROOT / ".tools/compose/bin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    assert found, f"{name} is missing: run .ci/install-operations-tools"
    return found


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def unprivileged() -> dict[str, Any]:
    """The options that make a subprocess run as someone other than root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextmanager
def unprivileged_folder() -> Iterator[Path]:
    """pytest's own temporary folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="cascadegate-test-") as folder:
        if user := unprivileged():
            os.chown(folder, user["user"], user["group"])
        yield Path(folder)
