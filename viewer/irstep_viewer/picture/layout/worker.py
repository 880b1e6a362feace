"""The layout process. It reads a graph in DOT from each line, and answers with the x of each node.

It ends when its input closes, so it never outlives its parent by more than the time limit.
"""

import faulthandler
import signal
import sys


def serve(time_limit: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    from pygraphviz import AGraph

    for line in sys.stdin:
        # Graphviz holds the interpreter's lock, and this is the one watchdog that does not need it.
        faulthandler.dump_traceback_later(time_limit, exit=True)
        graph = AGraph(string=line)
        plain = graph.draw(format="plain", prog="dot")
        graph.close()
        faulthandler.cancel_dump_traceback_later()
        rows = (row.split(None, 3) for row in plain.decode().splitlines() if row.startswith("node "))
        print(*(f"{name}={x}" for _, name, x, _ in rows), flush=True)


if __name__ == "__main__":
    serve(float(sys.argv[1]))
