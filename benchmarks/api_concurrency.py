"""Wall time of one job with 1 and with 16 requests in flight, at a second for each reply.

python -m benchmarks.api_concurrency
"""

import argparse
import tempfile
import time

from lito_icl import LITO, OpenAIBackend
from tests.chat_server import ChatServer
from tests.tables import mixed_table


def run(concurrency, rows, latency):
    X, y = mixed_table(common=500, rare=40)
    with ChatServer(latency=latency) as server, tempfile.TemporaryDirectory() as cache:
        backend = OpenAIBackend(base_url=server.url, concurrency=concurrency, cache_dir=cache)
        sampler = LITO(backend, sampling_strategy={"churn": 40 + rows}, progress=False)
        start = time.perf_counter()
        sampler.fit_resample(X, y)
        return time.perf_counter() - start, len(server.requests)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=5500)
    options = parser.parse_args()
    run(1, 5, latency=0)  # so that neither side pays for imports
    seconds = {}
    for concurrency in (1, 16):
        seconds[concurrency], requests = run(concurrency, options.rows, latency=1)
        print(f"{concurrency:2} in flight: {requests} requests, {seconds[concurrency]:.1f} s")
    print(f"{seconds[1] / seconds[16]:.1f} times as fast")


if __name__ == "__main__":
    main()
