"""The quick form of the campaign in bench/campaign.py."""

import subprocess
import sys

import pytest

import campaign
from faults import FAULTS
from faults.voyage import Voyage
from rig import put


@pytest.mark.parametrize("fault", FAULTS)
def test_no_roi_is_lost_or_doubled(fault):
    command = [*campaign.into_namespace(), sys.executable, campaign.__file__, "--quick", fault]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == campaign.NOT_RUN:
        pytest.skip(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_audit_sees_a_missing_a_mislabelled_and_an_extra_row(tmp_path):
    with Voyage(tmp_path, quick=True) as voyage:
        voyage.write(3)[0].unlink()
        put(voyage.put(voyage.next_path(), "snow"))
        put(voyage.next_path())
        voyage.start()
        voyage.caught_up()
        assert voyage.audit() == (4, 2, 1)
