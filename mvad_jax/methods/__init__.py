"""The methods as pure functions: initial weights, losses, scores and attributions."""
