"""Several questions' exports as one download."""

import secrets
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

from dugong_core.exchange.exports import ExportOptions
from dugong_core.progress import Progress, silent
from dugong_core.project.exchange import BUNDLE, Exported
from dugong_core.project.project import Project


def prepare_all(
    project: Project, options: Mapping[Project, ExportOptions], progress: Progress = silent
) -> tuple[Path, dict[Project, Exported]]:
    """Export each question into a folder of its name, and zip them, in place of the last download.

    Return the zip, and what was written for each question.
    """
    downloads = project.cache / project.own_name("export-all")
    shutil.rmtree(downloads, ignore_errors=True)
    folder = downloads / secrets.token_hex(4)
    done = {
        each: each.exchange.export(
            folder / "labels" / each.settings.folder_name, own, progress=progress
        )
        for each, own in options.items()
    }
    files = [exported.folder / file for exported in done.values() for file in exported.files]
    with zipfile.ZipFile(folder / BUNDLE, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
        for at, file in enumerate(files):
            progress("Packing the files", at, len(files))
            bundle.write(file, file.relative_to(folder / "labels"))
    return folder / BUNDLE, done
