"""The script that a child process starts with: `python child.py record|replay JOB RESULT [IMPORT_FOLDER...]`.

The program's environment need not have trueup, and must not see the packages that are installed beside trueup. So this
script makes trueup alone importable, by its path.
"""

import gc
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType


def main() -> int:
    package = Path(__file__).resolve().parents[1]
    if Path(sys.path[0]).resolve() == package / "tracing":
        del sys.path[0]
    installed = find_spec("trueup") if sys.version_info >= (3, 11) else None
    if installed is None or Path(installed.origin or "").resolve().parent != package:
        sys.modules["trueup"] = ModuleType("trueup")
        sys.modules["trueup"].__path__ = [str(package)]

    from trueup.tracing import log

    verb, job, result, *import_folders = sys.argv[1:]
    sys.path += import_folders
    if verb == "record":
        from trueup.tracing.record.program import record

        return record(next(log.records(Path(job))), Path(result))

    from trueup.tracing.record.patching import Patches
    from trueup.tracing.record.places import Places
    from trueup.tracing.record.restoring import Restorer
    from trueup.tracing.replay.schedule import serve

    # The program's own classes and modules may use removed names in replay too.
    Restorer(Patches(), Places(lambda source: None), lambda event: None).install()
    serve(next(log.records(Path(job))), Path(result))
    # The answers are written. Searching the libraries for garbage at the exit would take half a second.
    gc.freeze()
    return 0


if __name__ == "__main__":
    sys.exit(main())
