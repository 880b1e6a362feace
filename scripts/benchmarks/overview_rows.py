"""The rows for the overview."""

import json
import sys
import time
from collections.abc import Iterator
from statistics import median_low

from benchmarks.inputs import ROOT, SCRATCH, unpacked
from benchmarks.measure import IRSTEP, PEERS_PYTHON, RUNS, BenchmarkRow, answer_of, met, within

_SMALL_CANVAS = 750, 490
"""What the panels leave of a window of 1366 by 768 pixels."""


def rows() -> Iterator[BenchmarkRow]:
    for name in ("adamw_8k.mlir", "train_100k.mlir"):
        runs = [answer_of(sys.executable, "-m", __name__, unpacked(name)) for _ in range(RUNS)]
        found = {key: median_low(run[key] for run in runs) for key in runs[0]}
        boxes, pixels = found["boxes"], found["pixels"]
        yield BenchmarkRow(f"Boxes in the overview, {name}", str(boxes), target="at most 30", met=met(boxes <= 30))
        yield BenchmarkRow("Its smallest text at 1366×768", f"{pixels:.1f} px", target="9 px", met=met(pixels >= 9))
        yield within("Finding its layers and placing them", found["first"], 0.3)
        yield within("Opening its slowest layer", max(run["open"] for run in runs), 0.1)
    script = ROOT / "tests" / "engine" / "analysis" / "jax_training_steps.py"
    for name, theirs in answer_of(PEERS_PYTHON, script, SCRATCH).items():
        layers = answer_of(IRSTEP, "info", SCRATCH / name, "--layers", "--json")["layers"]
        ours = sum(layer["flops"] for layer in layers)
        error = ours / theirs - 1
        figures = f"{ours:,}", f"JAX {theirs:,.0f}", f"{error:+.1%}"
        yield BenchmarkRow(f"FLOPs of a training step, {name}", *figures, "within 10%", met(abs(error) <= 0.1))


def _probe(path: str) -> dict[str, float]:
    """Time the first scene without costs, as the window shows a large graph, and then each box of two levels."""
    import irstep
    from irstep_viewer.collector import tune_for_batch_work
    from irstep_viewer.picture.content.nesting import Folding
    from irstep_viewer.picture.incremental import run_to_end
    from irstep_viewer.picture.metrics import SMALL
    from irstep_viewer.picture.overview.choices import LayerChoices, LayerFold
    from irstep_viewer.picture.scene import Scene
    from irstep_viewer.picture.views import ViewContext, ViewKind, ViewRequest

    tune_for_batch_work()
    context = ViewContext(irstep.load(path))

    def built(choices: LayerChoices) -> tuple[Scene, float]:
        start = time.process_time()
        scene = run_to_end(context.view(ViewRequest(kind=ViewKind.OVERVIEW, folding=Folding(layers=choices))).build(0))
        assert isinstance(scene, Scene)
        return scene, time.process_time() - start

    _, first = built(LayerChoices(has_costs=False))
    top, _ = built(choices := LayerChoices())
    scene, times = top, []
    for _ in range(2):
        keys = [node.fold.key for node in scene.nodes if isinstance(node.fold, LayerFold)]
        times += [built(choices.with_open([key]))[1] for key in keys]
        scene, _ = built(choices := choices.with_open(keys))
    scale = min(_SMALL_CANVAS[0] / top.width, _SMALL_CANVAS[1] / top.height, 1)
    return {"boxes": len(top.nodes), "pixels": SMALL.size * scale, "first": first, "open": max(times)}


if __name__ == "__main__":
    print(json.dumps(_probe(sys.argv[1])))
