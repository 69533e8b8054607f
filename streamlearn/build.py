"""The release, and what tells two installs of it apart, such as two commits of a clone."""

import functools

__version__ = "0.2.0"


@functools.cache
def build_id() -> str:
    """The version and a digest of the package's source, such as `0.1.0+3fa94c1e07b2`, wherever it is installed."""
    import hashlib
    from pathlib import Path

    package = Path(__file__).parent
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        name = path.relative_to(package)
        # Editors and notebooks leave hidden files, which no import reaches.
        if not any(part.startswith(".") for part in name.parts):
            source = path.read_bytes()
            digest.update(f"{name} {len(source)} ".encode() + source)
    return f"{__version__}+{digest.hexdigest()[:12]}"
