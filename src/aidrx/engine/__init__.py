"""The one engine. It owns the clock, the buffers, the link, the beams and all accounting."""
