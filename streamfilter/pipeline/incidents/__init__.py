"""Incidents: runs of flagged readings, as a person would count them."""
