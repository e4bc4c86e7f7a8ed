"""The same metrics from psds_eval and sed_eval. Clips and classes go by number, so no name can confuse them."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from ablation.data.labels import Events
from ablation.scoring.ragged import Floats
from ablation.scoring.settings import Intersection, Metrics, Scenario


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def psds(tables: Sequence[Events], truth: Events, durations: Floats, scenario: Scenario) -> tuple[float, Floats]:
    """PSDS, and the area under the curve of each class with reference events. psds_eval needs two such classes."""
    with _quietly():
        judge = _judge(truth, durations, scenario.dtc, scenario.gtc, scenario.cttc)
        for table in tables:
            judge.add_operating_point(_frame(table))
        value = judge.psds(scenario.alpha_ct, scenario.alpha_st, scenario.max_efpr).value
        curves = judge.psd_roc_curves(scenario.alpha_ct)[2]
    widths = np.diff(np.minimum(curves.xp, scenario.max_efpr), append=scenario.max_efpr)
    return float(value), curves.yp @ widths / scenario.max_efpr


def intersection_f1(table: Events, truth: Events, durations: Floats, criteria: Intersection) -> Floats:
    """Per class with reference events. psds_eval's NaN for a class without a true positive becomes 0."""
    with _quietly():
        by_class = _judge(truth, durations, criteria.dtc, criteria.gtc, 1.0).compute_macro_f_score(_frame(table))[1]
    return np.nan_to_num(np.array(list(by_class.values()), np.float64))


def collar_and_segment_f1(table: Events, truth: Events, metrics: Metrics) -> tuple[Floats, Floats]:
    """Per class with reference events. sed_eval's NaN for a class that is never detected becomes 0."""
    names = [_name(label) for label in np.unique(truth.label)]
    clips: dict[str, tuple[list[Any], list[Any]]] = {}
    for side, events in enumerate((truth, table.take(np.isin(table.label, truth.label)))):
        for row in _frame(events).to_dict("records"):
            clips.setdefault(row["filename"], ([], []))[side].append(row)
    with _quietly():
        from sed_eval.sound_event import EventBasedMetrics, SegmentBasedMetrics

        judges = (
            EventBasedMetrics(names, t_collar=metrics.collar.seconds, percentage_of_length=metrics.collar.share),
            SegmentBasedMetrics(names, time_resolution=metrics.segment.seconds),
        )
        for judge in judges:
            for true, found in clips.values():
                judge.evaluate(true, found)
        collar, segment = ([judge.class_wise_f_measure(name)["f_measure"] for name in names] for judge in judges)
    return np.nan_to_num(collar), np.nan_to_num(segment)


def _judge(truth: Events, durations: Floats, dtc: float, gtc: float, cttc: float) -> Any:
    from psds_eval import PSDSEval

    metadata = pd.DataFrame({"filename": [_name(clip) for clip in range(len(durations))], "duration": durations})
    return PSDSEval(dtc, gtc, cttc, ground_truth=_frame(truth), metadata=metadata)


def _frame(events: Events) -> pd.DataFrame:
    clips, labels = (pd.Series(list(map(_name, ids.tolist())), dtype=object) for ids in (events.clip, events.label))
    return pd.DataFrame({"filename": clips, "onset": events.onset, "offset": events.offset, "event_label": labels})


def _name(number: int) -> str:
    """Names that sort as their numbers do."""
    return f"a{number:08}"
