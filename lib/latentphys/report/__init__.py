"""The results of a notebook: figures, tables and claims, each displayed, saved and recorded."""

from latentphys.report._display import show_saved_files, show_table
from latentphys.report._report import Report
from latentphys.report._scorecard import group_claims, save_scorecard

__all__ = ["Report", "group_claims", "save_scorecard", "show_saved_files", "show_table"]
