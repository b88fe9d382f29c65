"""What Plankwatch is measured against. Weights are random, which does not change a network's speed."""
