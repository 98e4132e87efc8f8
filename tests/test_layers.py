import re
from pathlib import Path

import pytest

import xaibench

LAYERS = ["rules", "data", "models", "evaluation", "bands", "catalog", "reports", "plugin"]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    files = list((Path(xaibench.__file__).parent / layer).glob("*.py"))
    source = "".join(path.read_text("utf-8") for path in files)
    imported = set(re.findall(r"from xaibench\.(\w+)", source))
    assert imported
    assert imported <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert ("import pytest" in source) == (layer == "plugin")
