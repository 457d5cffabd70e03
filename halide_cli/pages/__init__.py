"""The one frame, table, figure style and output folder that all pages use."""
