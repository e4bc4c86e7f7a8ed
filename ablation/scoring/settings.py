"""How frame scores become events, and how events are scored."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from ablation.settings import Section

Metric = Literal["psds1", "psds2", "psds1_exact", "psds2_exact", "collar_f1", "intersection_f1", "segment_f1"]
METRIC_NAMES: tuple[str, ...] = get_args(Metric)


def _odd(length: int) -> int:
    if length % 2 == 0:
        raise ValueError(f"a median filter needs an odd length, such as {length - 1} or {length + 1}")
    return length


FilterLength = Annotated[int, Field(ge=1, le=9999), AfterValidator(_odd)]
Threshold = Annotated[float, Field(ge=0, le=1)]
Criterion = Annotated[float, Field(gt=0, le=1)]


class Decoding(Section):
    """Post-processing: from a network's scores to events."""

    weak_masking: bool = True
    """Cap each frame score at the clip score of its class."""
    median: FilterLength = 7
    """The median filter's length in output frames. It is odd, and 1 means no filter."""
    class_medians: dict[str, FilterLength] = Field(default_factory=dict)
    """Lengths for single classes. DESED's are ignored on another corpus."""
    threshold: Threshold = 0.5
    """A frame is active when its score is strictly above this. PSDS does not use it."""
    class_thresholds: dict[str, Threshold] = Field(default_factory=dict)
    """Thresholds for single classes. DESED's are ignored on another corpus."""


class Scenario(Section):
    """The parameters of a polyphonic sound detection score. The defaults are those of PSDS1."""

    dtc: Criterion = 0.7
    """The share of a detection that reference events of its class must cover."""
    gtc: Criterion = 0.7
    """The share of a reference event that such detections must cover."""
    cttc: Criterion = 0.3
    """The share of a false positive that another class must cover to count as a cross-trigger."""
    alpha_ct: float = Field(default=0.0, ge=0, le=1)
    """The weight of cross-triggers in the effective false-positive rate."""
    alpha_st: float = Field(default=1.0, ge=0)
    """The weight of the standard deviation over classes."""
    max_efpr: float = Field(default=100.0, gt=0)
    """The highest effective false-positive rate, per hour."""


class SecondScenario(Scenario):
    """A scenario with the defaults of PSDS2, which stay in force when only some keys are given."""

    dtc: Criterion = 0.1
    """The share of a detection that reference events of its class must cover."""
    gtc: Criterion = 0.1
    """The share of a reference event that such detections must cover."""
    alpha_ct: float = Field(default=0.5, ge=0, le=1)
    """The weight of cross-triggers in the effective false-positive rate."""


class Collar(Section):
    """When a detection matches a reference event."""

    seconds: float = Field(default=0.2, gt=0)
    """The tolerance of the onset, and the least tolerance of the offset."""
    share: float = Field(default=0.2, ge=0, le=1)
    """The tolerance of the offset, as a share of the reference event's length."""


class Intersection(Section):
    """The criteria of intersection F1, as in a PSDS scenario."""

    dtc: Criterion = 0.5
    gtc: Criterion = 0.5


class Segment(Section):
    seconds: float = Field(default=1.0, ge=0.001)
    """The length of a segment."""


class Metrics(Section):
    psds1: Scenario = Field(default_factory=Scenario)
    psds2: SecondScenario = Field(default_factory=SecondScenario)
    collar: Collar = Field(default_factory=Collar)
    intersection: Intersection = Field(default_factory=Intersection)
    segment: Segment = Field(default_factory=Segment)

    @property
    def scenarios(self) -> dict[str, Scenario]:
        return {"psds1": self.psds1, "psds2": self.psds2}


class Evaluation(Section):
    """How trained networks are scored. Changing it trains nothing."""

    checkpoint: Literal["best", "last"] = "best"
    """The epoch with the best validation score, or the last one."""
    decoding: Decoding = Field(default_factory=Decoding)
    metrics: Metrics = Field(default_factory=Metrics)
