import ast
import os
import subprocess
import sys
from pathlib import Path

LOOPS = """
from models.core.compiled import compiled

@compiled
def share(part, whole=2.0):
    return part / whole

@compiled
def shares(parts):
    return sum([share(part) for part in parts])
"""
SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import loops, models.core.runs
assert "numba" not in sys.modules

calls = [lambda: loops.shares(np.arange(4.0)), lambda: loops.share(1.0, whole=0.0)] * 4
with ThreadPoolExecutor(8) as pool:
    assert list(pool.map(lambda call: call(), calls)) == [3, np.inf] * 4
print(sum(loops.shares._fast.stats.cache_hits.values()))
"""


def test_loops_load_numba_late_call_each_other_from_any_thread_and_are_cached(tmp_path):
    (tmp_path / "loops.py").write_text(LOOPS)
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-W", "error", tmp_path / "script.py"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    for cache_hits in "01":
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert done.stdout.strip() == cache_hits, done.stderr


def test_no_loop_asks_isfinite_which_may_be_true_of_nan_there():
    root = Path(__file__).parents[3]
    loops = [
        node
        for package in ("agent", "models", "replay", "wearwatch")
        for path in (root / package).rglob("*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if "compiled" in map(ast.unparse, getattr(node, "decorator_list", ()))
    ]
    assert loops and [loop.name for loop in loops if "isfinite" in ast.unparse(loop)] == []
