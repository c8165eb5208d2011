"""What a Fit says about effects: limits, tests, contrasts and diagnostics."""
