from mailward.adapters.providers.testing import running, until

__all__ = ["running", "until"]
