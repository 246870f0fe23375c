"""`in_world.py REQUEST` runs commands in virtual time with no ROS, and prints what came of each."""

import json
import subprocess
import sys
import time

from fibril_sim_py.core.plan import RuntimeSettings
from fibril_sim_py.stack.virtual_time import VirtualTime

results = []
for command, seed, runtime in json.loads(sys.argv[1]):
    run = VirtualTime(seed, RuntimeSettings(**runtime))
    start_s = time.monotonic()
    ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    results.append(
        {
            "status": ended.returncode,
            "output": ended.stdout,
            "time_s": time.monotonic() - start_s,
            "reasons": run.not_repeatable(),
            "refusals": run.refusals(),
        }
    )
    run.close()
print(json.dumps(results))
