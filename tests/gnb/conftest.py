import pytest


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save
