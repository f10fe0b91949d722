"""The file in which a project's end models leave it, with their ONNX graphs."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from dugong_core.digests import digest
from dugong_core.errors import DugongError
from dugong_core.progress import Progress, silent
from dugong_core.project.project import Project
from dugong_core.workers import TaskFailure, run_tasks


@dataclass(frozen=True)
class ModelCopy:
    """A copy is made only when it is asked for, since each graph takes seconds.

    Attributes:
        models: The project's own files, by their questions' folder names, or "" for a lone one.
        path: Where `make` puts the copy. It changes whenever a model does.
    """

    models: Mapping[str, Path]
    path: Path

    @classmethod
    def of(cls, *questions: Project, named: bool = False) -> Self:
        """Take these questions' latest models. Of several, those with none are left out.

        Args:
            named: Keep even a lone model under its question's name, as each of several is.
        """
        models, ids = {}, []
        for each in questions:
            if trained := each.training.trained:
                name = each.settings.folder_name if named or len(questions) > 1 else ""
                models[name] = each.training.model_path
                ids += [name, trained.id]
        if not models:
            raise DugongError("This project has no end model yet. Train one first.")
        folder = questions[0].cache / "end_model" / "copies" / digest("/".join(models))
        return cls(models, folder / f"{digest('/'.join(ids))}.dugong")

    def save(self, path: Path) -> None:
        """Write the copy from this process, in which no network may be running meanwhile."""
        _write(self.models, path)

    def without_graphs(self) -> io.BytesIO:
        """Return a file that Dugong can run, at once."""
        path = self.path.with_name("without graphs")
        _write(self.models, path, with_onnx=False)
        return io.BytesIO(path.read_bytes())

    def make(self, progress: Progress = silent) -> Path:
        """Have a worker write the copy to `path`, unless it is there. Training may go on."""
        if not self.path.exists():
            for older in self.path.parent.glob("[0-9a-f]*.dugong"):
                older.unlink(missing_ok=True)
            task, step = partial(_write, self.models), "Preparing the model's file"
            [(_, outcome)] = run_tasks(task, [self.path], step=step, progress=progress)
            if isinstance(outcome, TaskFailure):
                raise DugongError(f"The model's file could not be written. {outcome.message}")
        return self.path


def _write(models: Mapping[str, Path], path: Path, *, with_onnx: bool = True) -> None:
    from dugong_core.end_model import EndModel
    from dugong_core.end_model.model_file import write_models

    loaded = {name: EndModel.load(own, "cpu") for name, own in models.items()}
    write_models(path, loaded, with_onnx=with_onnx)
