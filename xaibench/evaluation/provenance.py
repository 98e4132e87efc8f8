"""The code that made a Result."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

LIBRARIES = ("numpy", "pandas", "scikit-learn", "numba")


@cache
def versions() -> dict[str, str]:
    python = ".".join(platform.python_version_tuple()[:2])
    found = {"python": python, "xaibench": version("xaibench")}
    return found | {name: version(name) for name in LIBRARIES}


@cache
def source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:12]
