"""The page and figures that show what a fitted model has learned."""
