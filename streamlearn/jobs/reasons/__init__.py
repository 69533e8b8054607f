"""Why a row got its prediction: `predict --explain`."""
