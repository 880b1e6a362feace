"""The `.pt2` files of `torch.export.save`. Only the graph's JSON is ever decoded: no weight, and no pickle."""
