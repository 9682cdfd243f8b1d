"""What runs behind the pages: the engine, its queue, and studies' generation."""
