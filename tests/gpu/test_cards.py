import json
import os
import subprocess
import sys

SCRIPT = """
import json, os, sys
import isn_dask as isn
from isn_dask.blocks import devices

os.environ["AT_IMPORT"] = os.environ["CUDA_VISIBLE_DEVICES"]  # what CUDA would start with

if __name__ == "__main__":
    devices.visible = lambda: devices.Cards(2)  # only the count is made up
    with isn.cluster(workers=3, threads=1) as client:
        names = "AT_IMPORT", "CUDA_VISIBLE_DEVICES", "CUPY_GPU_MEMORY_LIMIT"
        seen = client.run(lambda: [os.getenv(name) for name in names])
        print(json.dumps([sorted(seen.values()), os.environ["CUDA_VISIBLE_DEVICES"]]))
"""


def test_workers_share_the_cards_and_have_theirs_before_the_script_is_imported(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    env = {k: v for k, v in os.environ.items() if k != "CUPY_GPU_MEMORY_LIMIT"}
    env["CUDA_VISIBLE_DEVICES"] = "4,6"
    done = subprocess.run([sys.executable, script], env=env, stdout=subprocess.PIPE, check=True)
    workers, own = json.loads(done.stdout)
    assert workers == [["4", "4", "40%"], ["4", "4", "40%"], ["6", "6", None]]
    assert own == "4,6"
