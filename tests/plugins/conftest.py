import textwrap

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes a plugin's source into the test's folder."""

    def write_file(name, source):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        return path

    return write_file
