"""The thesis's figures, and four more: `python -m figures`."""
