"""One HTML file from which a paper's methods and results can be written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from html import escape

import numpy as np
from plotly.offline import get_plotlyjs

from dugong_core import __version__
from dugong_core.data import Votes, coverage
from dugong_core.engine.reports import SourceInfo
from dugong_core.evaluation import markup, summary
from dugong_core.evaluation.comparison import Comparison
from dugong_core.evaluation.methods import END_MODEL
from dugong_core.evaluation.metrics import DRAWS, Estimate
from dugong_core.evaluation.plots import plots
from dugong_core.evaluation.summary import Rows
from dugong_core.evaluation.thresholds import Suggestion
from dugong_core.exchange.exports.manifest import versions
from dugong_core.model import LabelModel
from dugong_core.recordings import Recording
from dugong_core.wording import count

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2a33; max-width: 70rem; margin: 2rem auto;
  padding: 0 1rem; }
h2 { margin-top: 2.2rem; border-bottom: 2px solid #0b7285; }
.caution { background: #fff6dd; padding: .5rem .8rem; border-radius: .3rem; }
.note { color: #52626c; font-size: .9em; }
.plots { display: grid; grid-template-columns: repeat(3, minmax(0, 1fr)); break-inside: avoid; }
"""
_PRIOR_TITLES = {
    "prevalence": "Share of time",
    "episode": "Mean episode",
    "shortest": "Shortest episode",
    "affected": "Share of recordings affected",
}
_ESTIMATED = ("prevalence", "episode", "affected")


@dataclass(frozen=True)
class Study:
    """What the methods section needs to know of the whole project.

    `end_model` holds its training settings, and is empty where there is none.
    """

    recordings: Sequence[Recording]
    sources: Sequence[SourceInfo]
    votes: Votes
    model: LabelModel
    dev_patients: int
    test_patients: int
    end_model: Mapping[str, object]


def report(
    study: Study, comparison: Comparison, suggestion: Suggestion | None, columns: Sequence[str]
) -> str:
    """Return the page, with Plotly inside it and results by each of the metadata `columns`."""
    title = f"Evaluation of labels for {', '.join(comparison.classes[1:])}"
    body = [
        f"<h1>{escape(title)}</h1>",
        _text(f"Written by Dugong {__version__} on {date.today():%Y-%m-%d}.", "note"),
        _text(summary.scope(comparison)),
        *(_text(caution.partition("\n")[0], "caution") for caution in comparison.cautions),
        *_results(comparison, columns),
        *(_threshold(suggestion) if suggestion else ()),
        "<h2>Methods</h2>",
        *_methods(study, comparison),
    ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f"<title>{escape(title)}</title>"
        f"<style>{_STYLE}{markup.TABLE_STYLE}</style><script>{get_plotlyjs()}</script></head>\n"
        "<body>" + "\n".join(body) + "</body></html>\n"
    )


def _results(comparison: Comparison, columns: Sequence[str]) -> Iterator[str]:
    for level, result in comparison.levels.items():
        yield f"<h2>{level.capitalize()}</h2>"
        yield _text(summary.verdict(result, level))
        yield _text(summary.too_few(result, level), "caution")
        yield markup.table(summary.score_rows(result), compared=True)
        sizes = f"{result.positives:,} positive and {result.negatives:,} negative cases."
        yield _text(f"{sizes} {summary.how_to_read(comparison, level)}", "note")
        drawn = (
            figure.update_layout(template="plotly_white").to_html(
                full_html=False, include_plotlyjs=False, config={"displaylogo": False}
            )
            for figure in plots(result)
        )
        yield f'<div class="plots">{"".join(drawn)}</div>'
        if level == "frames":
            yield "<h3>Confusion matrix, in frames</h3>"
            rows: Rows = [["", *(f"{comparison.subject}: {name}" for name in comparison.classes)]]
            for name, cells in zip(comparison.classes, comparison.confusion, strict=True):
                rows.append([f"Truly {name}", *(f"{cell:,}" for cell in cells)])
            yield markup.table(rows)
        for column in columns:
            yield f"<h3>{comparison.subject} by {escape(column)}</h3>"
            groups = [
                group if group.patients > 1 else group._replace(value="(one patient)")
                for group in comparison.by_column(column, level)
            ]
            yield markup.table(summary.group_rows(column, groups))


def _threshold(suggestion: Suggestion) -> Iterator[str]:
    yield "<h2>Threshold</h2>"
    yield _text(summary.suggested(suggestion))
    yield _text(summary.too_low(suggestion), "caution")


def _methods(study: Study, comparison: Comparison) -> Iterator[str]:
    recordings = study.recordings
    patients = len({recording.group for recording in recordings})
    kinds = " and ".join(sorted({recording.kind for recording in recordings}))
    yield "<h3>Data</h3>"
    yield _text(
        f"The project held {count(len(recordings), 'recording')} ({kinds}) of "
        f"{count(patients, 'patient')}, with {count(study.votes.frames, 'frame')}; the median "
        f"recording had {np.median(study.votes.lengths):,.0f}. The classes were "
        f"{', '.join(comparison.classes)}. {_split(study)}"
    )
    if study.votes.names:
        yield from _label_model(study)
    if END_MODEL in comparison.predictions:
        settings = "; ".join(f"{name} = {value}" for name, value in study.end_model.items())
        weak = "the label model's probabilities and " if study.votes.names else ""
        yield "<h3>End model</h3>"
        yield _text(
            f"A network was trained on {weak}the dev patients' expert labels, without the test "
            f"patients. Its settings: {settings}. Its model card describes the network."
        )
    if study.votes.names:
        yield "<h3>Baselines</h3>"
        yield _text(
            "The baselines used the same votes, with votes on spans copied onto their frames. "
            "Majority vote gave ties and frames without votes to the commonest class. Data "
            "programming weighted each source by its estimated accuracy, treating sources and "
            "frames as independent. The best single source was picked by F1 on the scored labels, "
            "with its abstentions read as background."
        )
    yield "<h3>Statistics</h3>"
    yield _text(
        "For baselines and end models, a recording was positive if any frame was. "
        "No prediction that was scored was overruled by an expert label. Intervals are percentiles "
        f"of {DRAWS:,} bootstrap samples of patients, and differences are paired within samples."
    )
    software = ", ".join(f"{name} {version}" for name, version in versions().items())
    yield _text(f"Software: {software}.", "note")


def _label_model(study: Study) -> Iterator[str]:
    model = study.model
    yield "<h3>Sources</h3>"
    yield markup.table(_source_rows(study))
    yield _text(
        "Sensitivity and specificity here are the label model's estimates, not measurements. "
        "Where they are assumed, they rest more on the belief that the source is good than on "
        "checks by other sources. Coverage is the share of frames on which a source votes.",
        "note",
    )
    yield "<h3>Label model</h3>"
    estimator = {"moments": "the method of moments", "sgd": "gradient descent"}[model.estimator]
    yield _text(
        f"Votes were combined with Dugong {__version__}, which follows “Multi-Resolution Weak "
        "Supervision for Sequential Data” (NeurIPS 2019). The sources' accuracies were estimated "
        f"from their agreement, by {estimator}. Probabilities were inferred over each whole "
        "recording, and each frame was given its likeliest class."
    )
    yield markup.table(_prior_rows(model))
    pairs = [f"{pair.first} and {pair.second}" for pair in model.dependencies_]
    yield _text(f"Sources that err together: {'; '.join(pairs) or 'none found or declared'}.")
    yield from (_text(notice.message, "caution") for notice in model.notices_)


def _split(study: Study) -> str:
    if not study.dev_patients + study.test_patients:
        return "No expert labels were used."
    return (
        f"Expert labels were split by patient: those of {count(study.dev_patients, 'dev patient')} "
        f"were learned from, while the votes and labels of "
        f"{count(study.test_patients, 'test patient')} were kept out of every fit."
    )


def _source_rows(study: Study) -> Rows:
    described = {source.name: source for source in study.sources}
    headings = ("Source", "Rule", "Votes on", "Coverage", "Sensitivity", "Specificity", "Basis")
    rows: Rows = [[*headings]]
    for fitted, covered in zip(study.model.sources_, coverage(study.votes), strict=True):
        source = described[fitted.name]
        rows.append(
            [
                fitted.name,
                source.doc.partition("\n\n")[0],
                f"{source.resolution}s",
                f"{covered:.0%}",
                Estimate(fitted.sensitivity, *fitted.sensitivity_interval),
                Estimate(fitted.specificity, *fitted.specificity_interval),
                "assumed" if fitted.assumed else "checked",
            ]
        )
    return rows


def _prior_rows(model: LabelModel) -> Rows:
    stated, used = model.prior.to_dict(), model.prior_.to_dict()
    origin = "the user's pattern table" if "patterns" in stated else "the votes"
    rows: Rows = [["Prior", "Value", "From"]]
    for name, value in used.items():
        numbers = ", ".join(f"{v:.3g}" if isinstance(v, float) else str(v) for v in np.ravel(value))
        by_user = any(key.rsplit("_")[0] == name.rsplit("_")[0] for key in stated)
        title = _PRIOR_TITLES.get(name.partition("_")[0], name.partition("_")[0].capitalize())
        unit = f", in {name.partition('_')[2]}" if "_" in name else ""
        otherwise = origin if name.startswith(_ESTIMATED) else "the default"
        rows.append([title + unit, numbers, "the user" if by_user else otherwise])
    return rows


def _text(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>' if text else ""
