"""Solves a quick run's first stage on a Ray cluster of its own, and kills one worker part-way.

As a script: `local_cluster.py OUT MARKER`. Ray listens on every interface, so run it in a network
namespace that has only loopback.
"""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

from ray._private.node import Node
from ray.cluster_utils import Cluster

from training.cli import RunOptions
from training.settings import QUICK


def dying_once(work, marker):
    def job(scenes):
        if scenes.start == 2 * QUICK.shard and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return work(scenes)

    return job


def main(out, marker):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Even with the dashboard and statistics off, this process asks cloud metadata services.
    assert hasattr(Node, "start_api_server")
    Node.start_api_server = lambda *_, **__: None
    node = {"num_cpus": 2, "object_store_memory": 10**8, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    with RunOptions(out=out, quick=True, ray=cluster.address).opened() as run:
        spread = run.spread
        run.spread = lambda work, jobs: spread(dying_once(work, marker), jobs)
        run.solves()
    cluster.shutdown()


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "this needs its own network"
    main(*map(Path, sys.argv[1:]))
