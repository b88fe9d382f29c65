"""Injects each fault into a real daemon process, and counts the ROIs that were lost or doubled.

Usage: python bench/campaign.py [--quick] [FAULT ...]

The ROIs are simulated squares of colour, and the model tells colours apart, so every label can be checked. Full disks
and the share are real mounts in a namespace of the campaign's own, which needs `unshare`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from faults import FAULTS
from faults.voyage import IN_NAMESPACE, NotRunError, Voyage

NOT_RUN = 77


def into_namespace():
    """The words that run a command in a new namespace. None are needed inside one, and none may be possible."""
    words = ["unshare", "--map-root-user", "--mount", "env", f"{IN_NAMESPACE}=1"]
    if IN_NAMESPACE in os.environ or subprocess.call(f"{' '.join(words)} true 2>/dev/null", shell=True):
        return []
    return words


def run(name, quick):
    """True if it was survived, and None if it could not be tried."""
    with tempfile.TemporaryDirectory() as folder, Voyage(Path(folder), quick) as voyage:
        try:
            remark = FAULTS[name](voyage) or ""
            files, lost, doubled = voyage.audit()
        except NotRunError as error:
            print(f"{name:22} not run: {error}")
            return None
        except Exception:
            print(f"{name:22} FAILED\n{traceback.format_exc()}\n{voyage.log()[-3000:]}")
            return False
    print(f"{name:22} {files:9,} {lost:5,} {doubled:8,} {max(voyage.recoveries_s):8.1f}  {remark}", flush=True)
    return not lost and not doubled


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"Any of: {', '.join(FAULTS)}")
    parser.add_argument("--quick", action="store_true", help="Fewer files and kills, and shorter time limits.")
    options = parser.parse_args()
    if unknown := set(options.faults) - FAULTS.keys():
        parser.error(f"There is no fault {min(unknown)}.")
    if words := into_namespace():
        os.execvp(words[0], [*words, *sys.orig_argv])
    print(f"{'fault':22} {'files':>9} {'lost':>5} {'doubled':>8} {'recovery s':>8}")
    outcomes = [run(name, options.quick) for name in options.faults or FAULTS]
    sys.exit(1 if False in outcomes else NOT_RUN if None in outcomes else 0)


if __name__ == "__main__":
    main()
