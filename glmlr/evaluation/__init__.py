"""How well a Fit predicts: metrics, calibration and validation."""
