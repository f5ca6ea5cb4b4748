"""Gitea and GitHub behind one Protocol. Adapters read freely, and only build effects."""
