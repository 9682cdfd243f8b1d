"""Canvases, backbones, adapters and the denoising loop."""
