"""Public test mail, which is kept outside the project under its own licences."""

import os
from pathlib import Path

import pytest

PUBLIC_MAIL = Path(os.environ.get("PUBLIC_MAIL", Path(__file__).parents[3] / "shared" / "mail"))

needs_public_mail = pytest.mark.skipif(not PUBLIC_MAIL.is_dir(), reason="the public test mail is absent")
