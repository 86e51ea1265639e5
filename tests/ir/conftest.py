import pytest

from mo_rnn.ir.inspect import profile


@pytest.fixture
def few_calls(monkeypatch):
    """`--profile` makes no more calls than it must."""
    monkeypatch.setattr(profile, "_MODEL_SECONDS", 0)
    monkeypatch.setattr(profile, "_BODY_SECONDS", 0)
