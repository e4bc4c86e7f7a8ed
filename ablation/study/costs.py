"""Builds each variant's network once, to count its cost and to catch what cannot work."""

from dataclasses import asdict, dataclass
from pathlib import Path

from ablation.errors import InputError
from ablation.files import digest, read_json, write_json
from ablation.runs.provenance import code_digest, versions
from ablation.runs.sources import Sources, install_sources
from ablation.study.study import Variant

PROCESS_BYTES = 1_000_000_000
COPIES_OF_A_MAP = 8  # that a plain block keeps for its gradient


@dataclass(frozen=True)
class VariantCost:
    parameters: int
    macs: int
    output_frames: int
    map_values: int
    """Per clip, over all blocks."""

    def memory_bytes(self, clips: int) -> int:
        """A generous estimate of training's peak."""
        return PROCESS_BYTES + 4 * (COPIES_OF_A_MAP * self.map_values * clips + 10 * self.parameters)


def cost_of(variant: Variant, classes: int, sources: Sources, cache: Path | None) -> VariantCost:
    """With a cache, a variant that was built before needs no torch."""
    model, features = variant.settings.model, variant.settings.features
    code = code_digest("models/"), versions()["torch"]
    key = digest([model.model_dump(mode="json"), features.frames, features.mels, classes, sources, code])
    if cache and (cache / key).exists():
        return VariantCost(**read_json(cache / key))

    from ablation.models.cost import cost

    install_sources(sources)
    try:
        counted = cost(model, frames=features.frames, mels=features.mels, classes=classes)
    except InputError as error:
        raise variant.fault(error) from None
    values = sum(shape.size for shape in counted.maps)
    result = VariantCost(counted.parameters, counted.macs, counted.output_frames, values)
    if cache:
        write_json(cache / key, asdict(result))
    return result
