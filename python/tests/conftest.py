import os
import tempfile
from collections.abc import Iterator

import pytest

import tilery


def pytest_sessionstart(session: pytest.Session) -> None:
    if os.environ.get("TILERY_DEVICE", "").startswith("cuda") and tilery.device_count() == 0:
        pytest.exit("there is no GPU", returncode=77)


@pytest.fixture(scope="session", autouse=True)
def _own_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TILERY_CACHE_DIR"] = folder
        yield
