"""The notebook regression: numerical summaries of results, and their comparison with references."""
