"""Every setting, declared once. The commands' options, the estimators' parameters and a model file's checks follow.

Nothing here imports NumPy, so `--help` is instant.
"""
