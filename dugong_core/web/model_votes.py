"""Adding an uploaded end model as a source."""

import tempfile
from pathlib import Path

from streamlit.typing import UploadedFile

from dugong_core.exchange.imports.votes import VotePlan
from dugong_core.progress import Progress
from dugong_core.project import Project
from dugong_core.web.widgets import derived


def model_plan(project: Project, file: UploadedFile) -> VotePlan | None:
    """Run the model in the background, with a bar, and return its plan once it is ready."""

    def run(progress: Progress) -> VotePlan:
        project.cache.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=project.cache) as folder:
            path = Path(folder, Path(file.name).name)
            path.write_bytes(file.getvalue())
            return project.importing.plan_model_votes(path, progress)

    key = file.file_id, project.recordings, project.settings.classes
    return derived(project, "model votes", key, run)
