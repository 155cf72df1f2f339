"""Find the runs, submissions and critics' outputs at the paths that `publish` is given."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from roboproctor.errors import BadInput
from roboproctor.exam.runs import archive
from roboproctor.viewer.site import Site

log = logging.getLogger(__name__)


def find_sources(paths: Iterable[Path]) -> Iterator[tuple[str, Path, str]]:
    """Yield the name, folder and kind of each thing to publish. Equal names get a number.

    A submission counts only where it is named itself. A folder that strangers add to could also come to hold
    a run folder, whose task file would be run.
    """
    seen, names, paths = set(), Counter[str](), list(paths)
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 (It does not raise for a name that is too long.)
            raise BadInput(f"{path} does not exist.")
        site = Site.opened(path)
        folders = site.folders()
        if "." not in folders and (files := [f for f in archive.submissions_in(path) if f not in paths]):
            advice = f"Name each of its submissions, as in `{archive.publish_command(path)}`."
            if not folders:
                raise BadInput(f"{path} is not searched for submissions. {advice}")
            log.warning(
                "Left out %s%s. %s", files[0], f" and {len(files) - 1} more" * bool(files[1:]), advice
            )
        if not folders:
            raise BadInput(
                f"{path} is not a run, a submission or a critic's output, and holds none. Give the folder or "
                "file that -o named."
            )
        for inner, kind in folders.items():
            if (folder := site.require_no_links_out(site.root / inner).resolve()) not in seen:
                seen.add(folder)
                names[name := path.name if inner == "." else inner] += 1
                yield name + f" ({names[name]})" * (names[name] > 1), folder, kind
