"""Outcomes as text, JSON, Markdown, LaTeX and figures. Nothing here judges."""
