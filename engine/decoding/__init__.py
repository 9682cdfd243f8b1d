"""The denoising loop, and the small rules that it calls."""
