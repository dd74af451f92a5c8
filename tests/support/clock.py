"""A date and an hour of the test's choosing, for the programs that it starts."""

import os
import time


def clock_at(moment, folder):
    """The environment of programs whose clock shows this moment now, and runs on from there."""
    shift = f"import time\nreal = time.time\ntime.time = lambda: real() + {moment - time.time()}\n"
    (folder / "sitecustomize.py").write_text(shift)
    return {"PYTHONPATH": os.pathsep.join([str(folder), *os.environ.get("PYTHONPATH", "").split(os.pathsep)])}
