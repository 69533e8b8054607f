"""Turns annotated Python functions into cached machine code.

Start at `kernel`. Its first call asks `loader` for machine code, which `cache` may hold under the kernel's
`fingerprint`. Only if it doesn't is `compiler` imported, and Numba with it.
"""
