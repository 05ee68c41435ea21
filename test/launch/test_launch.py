import pytest

from test.launch.run import FILES, launch_test, obstacle


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_launch(path):
    if reason := obstacle():
        pytest.skip(reason)
    assert launch_test(path) == 0
