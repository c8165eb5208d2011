from types import SimpleNamespace

import pytest

from glmlr.cli import main


@pytest.fixture
def run(scratch, capsys):
    """Run a command in a folder that holds data/, and require its exit status."""

    def run(*args, status=0):
        with pytest.raises(SystemExit) as ended:
            main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err)

    return run
