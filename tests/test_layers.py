import re
import subprocess
import sys
from pathlib import Path

import cascadegate

LAYERS = [
    ["cli"],
    ["server"],
    ["analysis"],
    ["cascade"],
    ["store", "telemetry"],
    ["gates", "backends"],
    ["protocols"],
    ["learning", "budget", "config"],
]
DEPTH = {package: depth for depth, packages in enumerate(LAYERS) for package in packages}


def test_imports_run_one_way():
    root = Path(cascadegate.__file__).parent
    imports = {
        (path.relative_to(root).parts[0], imported)
        for path in root.glob("*/**/*.py")
        for imported in re.findall(r"from cascadegate\.(\w+)", path.read_text())
    }
    assert not [(a, b) for a, b in imports if a != b and b in DEPTH and DEPTH[b] <= DEPTH[a]]


def test_serving_remote_backends_imports_no_model_library():
    heavy = {"mistralrs", "onnxruntime", "tokenizers", "huggingface_hub", "scipy", "alembic", "jinja2", "cryptography"}
    script = "import sys, cascadegate.cli, cascadegate.server.supervisor; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not heavy & set(loaded.split())
