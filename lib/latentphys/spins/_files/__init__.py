"""The steps of `load_samples`. Each step takes the one plausible reading, or raises an error that lists them.

`readers` turns a file into named arrays, and `columns` splits a table into its sites and its other columns.
`selection` chooses the arrays of configurations, `controls` their control parameter, and `layout` their axes.
"""
