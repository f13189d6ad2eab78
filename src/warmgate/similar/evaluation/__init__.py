"""Scores the tiers on labelled pairs of questions."""
