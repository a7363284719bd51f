from tests.files.conftest import clean, quick

__all__ = ["clean", "quick"]
