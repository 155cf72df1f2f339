"""Start a worker in a suite's environment: `python boot.py FD SOURCE [FOLDER]`.

That environment has no roboproctor. Putting our site-packages on its path would undo its pins,
so the package alone is loaded, from where this file lies.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location("roboproctor", Path(__file__).parents[2] / "__init__.py")
    assert spec and spec.loader
    sys.modules["roboproctor"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("roboproctor.exam.worker.fork_server").main(int(sys.argv[1]), *sys.argv[2:])
