import pytest

from tests.support.lab import Lab


# Playwright runs an event loop on this thread, which must be gone before other tests run.
@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as started:
        yield started
