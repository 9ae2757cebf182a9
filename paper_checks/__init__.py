"""The thesis's claims, each checked by computation: `python -m paper_checks`."""
