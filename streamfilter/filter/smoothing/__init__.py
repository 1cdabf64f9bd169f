"""Verdicts and estimates in the light of later rows."""
