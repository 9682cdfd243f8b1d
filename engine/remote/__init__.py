"""Chat models behind an OpenAI-compatible endpoint. Loads no torch."""
