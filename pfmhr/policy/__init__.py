"""Policy files in BeyondMimic's and mjlab's ONNX export format, and what such policies observe."""
