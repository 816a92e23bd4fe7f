"""Seeded random graphs, on which Ingot must agree with ONNX Runtime.

graph.py      What a graph is, and its ONNX.
reference.py  The right answers, and how far rounding may move them.
generator.py  Draws sizes, tensors and nodes.
patterns.py   What graphs are made of.
checking.py   Runs one through Ingot, and reduces it if it fails.
__main__.py   Checks a range of seeds, for scripts/test-random-graphs.
"""
