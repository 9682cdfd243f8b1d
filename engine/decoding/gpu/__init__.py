"""The forward pass that a GPU runs: fixed shapes, no hooks, and one attention call a layer."""
