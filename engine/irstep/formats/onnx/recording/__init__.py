"""Records what onnxscript and onnxruntime do to a model. `hooks` writes the passes, and `series` reads them."""
