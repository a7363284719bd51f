"""`lito clear-cache`: forget the replies that the OpenAI backend keeps."""

__lazy_modules__ = ["lito_icl"]

import typer

from lito_icl import OpenAIBackend
from lito_icl.cli.options import CacheDir


def clear_cache(cache_dir: CacheDir = None) -> None:
    """Delete the cached replies of the OpenAI backend. The next run pays for them again."""
    typer.echo(f"Deleted {OpenAIBackend(cache_dir=cache_dir).clear_cache():,} cached replies.")
