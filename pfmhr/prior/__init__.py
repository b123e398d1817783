"""The frozen pose prior and its Pose Geometry Score (PGS), on onnxruntime."""
